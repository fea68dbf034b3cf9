"""JSON replies, streams and errors."""

import logging
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from http import HTTPStatus
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec
from flask import Response

from doorkeep.access.stores.database import StoreUnavailable
from doorkeep.errors import ERROR_CODES, RequestError
from doorkeep.webapp.request_log import record_request
from doorkeep.webapp.request_state import RequestState, current_request

_log = logging.getLogger("doorkeep")

_STATUS_LINES = {status.value: f"{status.value} {status.phrase}" for status in HTTPStatus}
_OWNER = re.compile(r"\b[Tt]he owner\b")


class WholeReply:
    """A WSGI callable, as a view may return. A `Response` costs 6% of a small request."""

    def __init__(self, data: bytes, content_type: str, status: int) -> None:
        self._data, self._type, self._status = data, content_type, status

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        headers = [("Content-Type", self._type), ("Content-Length", str(len(self._data)))]
        start_response(_STATUS_LINES[self._status], headers)
        return () if environ["REQUEST_METHOD"] == "HEAD" else (self._data,)


def json_reply(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> WholeReply:
    return bytes_reply(msgspec.json.encode(body), "application/json", status, headers)


def bytes_reply(
    data: bytes, content_type: str, status: int = 200, headers: Mapping[str, str] | None = None
) -> WholeReply:
    request = current_request()
    limit = request.service.config.limits.reply_bytes
    if len(data) > limit and request.model:
        limit += request.model.signature.extra_reply_bytes
    if len(data) > limit and status == 200 and request.environ["REQUEST_METHOD"] == "POST":
        raise RequestError(
            "invalid_request", f"the reply would pass {limit} bytes: ask for less at once"
        )
    request.headers["Cache-Control"] = "no-store"
    if headers:
        request.headers.update(headers)
    return WholeReply(data, content_type, status)


def stream_reply(
    pieces: Iterator[bytes], content_type: str, on_close: Callable[[], object]
) -> Response:
    """`pieces` runs after the view has returned, so it must hold on to its `RequestState`."""
    request = current_request()
    request.streaming = True
    # The second header keeps nginx from holding the pieces back.
    request.headers |= {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    response = Response(pieces, content_type=content_type)
    response.call_on_close(on_close)
    response.call_on_close(partial(record_request, request))
    return response


def error_body(request: RequestState, error: Exception) -> object:
    """For a stream that has begun, and so has no status left to give."""
    return request.format.encode_error(_for_the_caller(request, error))


def error_reply(exception: Exception) -> WholeReply:
    request = current_request()
    error = _for_the_caller(request, exception)
    headers = dict(error.headers)
    if error.retry_after is not None:
        headers["Retry-After"] = str(error.retry_after)
    if error.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if _is_pointless_to_retry(error):
        headers["X-Should-Retry"] = "false"
    return json_reply(request.format.encode_error(error), error.status, headers)


def _is_pointless_to_retry(error: RequestError) -> bool:
    """Client libraries retry a 429 within seconds, which helps only with a budget that is held."""
    is_budget = error.code in ("token_budget_exceeded", "budget_exceeded")
    is_spent = is_budget and (error.retry_after is None or error.retry_after > 60)
    return is_spent or error.code == "daily_quota_exceeded"


def _for_the_caller(request: RequestState, exception: Exception) -> RequestError:
    """What the caller is told about any exception. The code is noted for the log."""
    error = _as_request_error(request, exception)
    request.error_code = error.code
    contact = request.service.config.owner_contact
    return _with_contact(error, contact) if contact else error


def _with_contact(error: RequestError, contact: str) -> RequestError:
    """For any error whose message or documented meaning sends the caller to the owner."""
    if not _OWNER.search(f"{error.message} {ERROR_CODES[error.code].meaning}"):
        return error
    message = f"{error.message} (the owner's contact: {contact})"
    return RequestError(error.code, message, retry_after=error.retry_after, headers=error.headers)


def _as_request_error(request: RequestState, error: Exception) -> RequestError:
    if isinstance(error, RequestError):
        return error
    if isinstance(error, StoreUnavailable):
        request.service.warnings.throttled("store", f"Requests are getting 503. {error}")
        return RequestError(
            "unavailable", "the service cannot reach its store of keys", retry_after=1
        )
    # An exception's message may quote the input, so only its type and place are logged.
    frames = "".join(traceback.format_tb(error.__traceback__))
    _log.error("id=%s failed with %s:\n%s", request.id, type(error).__name__, frames.rstrip())
    return RequestError(
        "internal_error", "the service failed; its log has this reply's X-Request-ID"
    )
