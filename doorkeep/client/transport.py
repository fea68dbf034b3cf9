"""One connection to one service: the key, the error envelope and Retry-After."""

import re
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec
import requests

from doorkeep.client import errors
from doorkeep.client.rows import ENCODER
from doorkeep.client.spending import Spending
from doorkeep.config.urls import is_private_channel, is_web_address
from doorkeep.errors import ConfigError
from doorkeep.outbound import verifying_context
from doorkeep.replies import Error

T = TypeVar("T")
# Takes the reply's type and a body, and gives the reply and its fingerprint.
Send = Callable[[Any, dict[str, Any]], tuple[Any, str | None]]

_FINGERPRINT = "X-Model-Fingerprint"
# Unlike a 429, a 503 is charged to the key, so trying again is not free.
_MAX_RETRIES_WHEN_UNAVAILABLE = 3


class _Body:
    """requests resumes the iteration once the content is sent, and before it awaits the reply."""

    def __init__(self, content: bytes, once_sent: Callable[[], None] | None) -> None:
        self._content, self._once_sent = content, once_sent

    def __len__(self) -> int:
        return len(self._content)

    def __iter__(self) -> Iterator[bytes]:
        yield self._content
        once_sent, self._once_sent = self._once_sent, None
        if once_sent:
            once_sent()


class Transport:
    def __init__(
        self,
        url: str,
        *,
        timeout: float,
        max_wait: float,
        ca_file: str | None,
        allow_http: bool,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.url = url.rstrip("/")
        self._timeout, self._max_wait, self._sleep = timeout, max_wait, sleep
        self.spending = Spending()
        _check_address(url, allow_http)
        self._session = requests.Session()
        # Read the environment once: on each call it is slow, and ~/.netrc would replace the key.
        settings = self._session.merge_environment_settings(url, {}, None, ca_file, None)
        self._session.trust_env = False
        self._session.verify = settings["verify"]
        if url.lower().startswith("https:") and isinstance(settings["verify"], str):
            _check_authorities(settings["verify"], is_given=ca_file is not None)
        is_local = is_private_channel(url.replace("https:", "http:", 1))
        self._session.proxies = {} if is_local else dict(settings["proxies"])

    def close(self) -> None:
        self._session.close()

    def call(
        self,
        path: str,
        reply_type: type[T],
        key: str | None,
        body: Any = None,
        meanwhile: Callable[[], None] | None = None,
        fingerprint: str | None = None,
        idempotency_key: str | None = None,
    ) -> tuple[T, str | None]:
        """POST `body`, or GET if it is None. Gives the reply and its model's fingerprint.

        If `fingerprint` is given, no other model's answer is returned.
        """
        if not re.fullmatch(r"(/[A-Za-z0-9_-]+)+", path):
            raise errors.ClientError(f"{path!r} is not a route's path, such as /predict.")
        headers = _headers(key, has_body=body is not None)
        if fingerprint is not None:
            headers[_FINGERPRINT] = fingerprint
        if idempotency_key is not None:
            headers["Idempotency-Key"] = idempotency_key
        content = None if body is None else _Body(ENCODER.encode(body), meanwhile)
        waited = retries = 0
        while (response := self._send(path, headers, content)).status_code >= 300:
            error = _refusal(response)
            retries += isinstance(error, errors.Unavailable)
            waited += error.retry_after or 0
            if not _passes_soon(error, retries) or waited > self._max_wait:
                raise error
            self._sleep(error.retry_after or 0)
        answered_by = response.headers.get(_FINGERPRINT)
        if fingerprint and answered_by and answered_by != fingerprint:  # a service that cannot pin
            raise errors.ModelChanged(f"The model at {path} was replaced.", "model_changed")
        return _decode(response, reply_type), answered_by

    def _send(self, path: str, headers: dict[str, str], content: _Body | None) -> requests.Response:
        try:
            response = self._session.request(
                "GET" if content is None else "POST",
                self.url + path,
                data=content,
                headers=headers,
                timeout=self._timeout,
                allow_redirects=False,
            )
        except OSError as error:  # the base of requests' own exceptions
            raise errors.ConnectionFailed(
                f"No reply from {self.url}: {_root_cause(error)}. "
                "Check the address, and that the service is running."
            ) from error
        self.spending.note(response.headers)
        return response


def _check_authorities(path: str, *, is_given: bool) -> None:
    """Otherwise the first call would fail as if the service were down."""
    named_by = "--ca-file or ca_file" if is_given else "REQUESTS_CA_BUNDLE or CURL_CA_BUNDLE"
    try:
        verifying_context(path, named_by)
    except ConfigError as error:
        raise errors.ClientError(str(error)) from error


def _check_address(url: str, allow_http: bool) -> None:
    if not is_web_address(url) or "?" in url:
        raise errors.ClientError(
            "The address must look like https://api.example.org or http://127.0.0.1:8000, with no "
            "user name, password or query."
        )
    if not (allow_http or is_private_channel(url)):
        raise errors.ClientError(
            f"Plain HTTP to {url} would show your key and data to the network. Use https://; or, "
            "on a network that you trust, --allow-http (allow_http=True in Python)."
        )


def _headers(key: str | None, *, has_body: bool) -> dict[str, str]:
    headers = {"Content-Type": "application/json"} if has_body else {}
    if key is not None:
        if not re.fullmatch(r"[!-~]+", key):  # requests' own message would quote the key
            raise errors.ClientError("The key has a space or a stray character. Copy it again.")
        headers["Authorization"] = f"Bearer {key}"
    return headers


def _refusal(response: requests.Response) -> errors.ApiError:
    problem = _decode(response, Error).error
    seconds = response.headers.get("Retry-After", "")
    return errors.error_class(response.status_code, problem.code)(
        problem.message,
        problem.code,
        response.status_code,
        max(int(seconds), 1) if re.fullmatch(r"[0-9]{1,9}", seconds) else None,
        response.headers.get("X-Request-ID"),
    )


def _passes_soon(error: errors.ApiError, retries: int) -> bool:
    return (
        isinstance(error, errors.RateLimited | errors.Unavailable)
        and error.retry_after is not None
        and retries <= _MAX_RETRIES_WHEN_UNAVAILABLE
    )


def _decode(response: requests.Response, reply_type: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content, type=reply_type)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise errors.UnexpectedReply(
            f"{response.url} answered {response.status_code}, but not as doorkeep does. "
            "Check the address; redirects are not followed."
        ) from error


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
