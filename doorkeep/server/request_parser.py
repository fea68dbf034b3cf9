"""Requests as gunicorn's parser finds them. A body is read only when the app asks."""

from functools import lru_cache
from wsgiref.types import WSGIEnvironment

import gunicorn_h1c

from doorkeep.config.service import Limits
from doorkeep.errors import RequestError
from doorkeep.scheduling.waiting import stopping, timed_out
from doorkeep.server.connection import Connection, ConnectionClosed

# The parser bounds the whole request line, and we promise a bound on the target alone.
_AROUND_THE_TARGET = len("OPTIONS  HTTP/1.1")
# The parser's callback interface raises an error class of its own beside the public one.
_PARSE_ERRORS = (gunicorn_h1c.ParseError, gunicorn_h1c._protocol.ParseError)


class RequestParser:
    """One connection's requests, one at a time. Also serves as `wsgi.input`."""

    def __init__(self, connection: Connection, limits: Limits) -> None:
        self._connection = connection
        self._limits = limits
        self._body = bytearray()
        self._leftover = b""
        self._owes_continue = False
        self._failure: RequestError | None = None
        self._parser = gunicorn_h1c.H1CProtocol(
            on_body=self._body.extend,
            limit_request_line=limits.target_bytes + _AROUND_THE_TARGET,
            limit_request_fields=limits.headers,
            limit_request_field_size=limits.header_bytes + len("\r\n"),
            limit_remaining=0,  # a complete request is fed no more, so it keeps one read at most
        )

    @property
    def is_complete(self) -> bool:
        return bool(self._parser.is_complete) and self._failure is None

    @property
    def can_be_followed(self) -> bool:
        """Whether another request may come after this one, once its unread body is skipped."""
        parser = self._parser
        if self._failure or not parser.should_keep_alive or parser.http_version != (1, 1):
            return False
        is_modest = 0 < (parser.content_length or 0) <= self._limits.body_bytes
        return bool(parser.is_complete or (is_modest and not self._owes_continue))

    def await_start(self) -> None:
        """Wait for a request's first bytes."""
        self._leftover = self._leftover or self._connection.receive(unless_stopping=True)

    def read_head(self, environ: WSGIEnvironment) -> None:
        """Fill in `environ`, or raise the `RequestError` that the request gets."""
        while not self._parser.method:
            self._advance()
        parser = self._parser
        target = parser.path.decode("latin-1")
        environ["REQUEST_METHOD"] = parser.method.decode("latin-1")
        if len(target) > self._limits.target_bytes:
            raise self._fail(gunicorn_h1c.LimitRequestLine())
        environ["RAW_URI"] = target
        environ["PATH_INFO"], _, environ["QUERY_STRING"] = target.partition("?")
        environ["SERVER_PROTOCOL"] = "HTTP/1.1" if parser.http_version == (1, 1) else "HTTP/1.0"
        for name, value in parser.headers:
            if key := _environ_key(name):
                text = value.decode("latin-1")
                environ[key] = f"{environ[key]},{text}" if key in environ else text
        if parser.content_length is not None:
            environ["CONTENT_LENGTH"] = str(parser.content_length)
        self._owes_continue = environ.get("HTTP_EXPECT", "").lower() == "100-continue"

    def read(self, size: int) -> bytes:
        if self._owes_continue and not (
            self._parser.is_complete or self._connection.greenlet.caller_gone
        ):
            self._connection.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        self._owes_continue = False
        while len(self._body) < size and not self.is_complete:
            self._advance()
        data = bytes(self._body)[:size]
        del self._body[:size]
        return data

    def finish(self) -> None:
        """Skip what the app left unread, and get ready for the next request."""
        while not self.is_complete:
            self._body.clear()
            self._advance()
        self._leftover = self._parser.remaining()
        self._parser.reset()
        self._body.clear()
        if self._leftover:
            self._connection.flush()

    def _advance(self) -> None:
        if self._failure:
            raise self._failure
        try:
            data, self._leftover = (
                self._leftover or self._connection.receive(unless_stopping=True),
                b"",
            )
            self._parser.feed(data)
        except (ConnectionClosed, *_PARSE_ERRORS) as error:
            self._fail(error)

    def _fail(self, error: Exception) -> RequestError:
        """The parser's own messages quote the request, so they are not passed on."""
        limits, greenlet = self._limits, self._connection.greenlet
        if isinstance(error, ConnectionClosed):
            cut_short = RequestError("invalid_request", "the request ended before it was complete")
            self._failure = (
                cut_short
                if greenlet.caller_gone
                else stopping()
                if greenlet.stopping
                else timed_out()
            )
        elif isinstance(error, gunicorn_h1c.LimitRequestLine):
            message = f"the request target must be at most {limits.target_bytes} bytes"
            self._failure = RequestError("target_too_long", message)
        elif isinstance(error, gunicorn_h1c.LimitRequestHeaders):
            message = (
                f"send at most {limits.headers} headers of at most {limits.header_bytes} bytes"
            )
            self._failure = RequestError("headers_too_large", message)
        else:
            self._failure = RequestError("invalid_request", "the request is not valid HTTP/1.1")
        return self._failure


@lru_cache(maxsize=256)
def _environ_key(name: bytes) -> str | None:
    if b"_" in name:  # X_Forwarded_For would pass a proxy and then read as X-Forwarded-For
        return None
    key = name.decode("latin-1").upper().replace("-", "_")
    return key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
