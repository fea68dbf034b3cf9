"""A request's first line and headers, from httptools' callbacks to a WSGI environ."""

import re
from functools import lru_cache
from wsgiref.types import WSGIEnvironment

from httptools import HttpRequestParser

from doorkeep.errors import RequestError

_PROTOCOLS = {"1.1": "HTTP/1.1", "1.0": "HTTP/1.0"}
_ABSOLUTE_TARGET = re.compile(r"(?i)https?://([^/?]*)/?(.*)")


def malformed() -> RequestError:
    """The parser's own messages may quote the request, so they are not passed on."""
    return RequestError("invalid_request", "the request is not valid HTTP/1.1")


def target_too_long(limit: int) -> RequestError:
    return RequestError("target_too_long", f"the request target must be at most {limit} bytes")


class RequestHead:
    # httptools looks for each of these, and an absent one costs it an exception.
    on_message_begin = on_headers_complete = on_body = on_message_complete = None
    on_chunk_header = on_chunk_complete = None

    def __init__(self, environ: WSGIEnvironment) -> None:
        self._environ = environ
        self._target = b""

    def on_url(self, piece: bytes) -> None:
        self._target += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        if key := _environ_key(name):
            environ, text = self._environ, value.rstrip(b" \t").decode("latin-1")
            if key not in environ:
                environ[key] = text
            elif key == "HTTP_HOST":
                raise malformed()
            else:
                environ[key] += f",{text}"

    def complete(self, parser: HttpRequestParser, target_bytes: int) -> int | None:
        """Fill in the rest of the environ. Returns the body's length, or None if it is chunked."""
        environ, target = self._environ, self._target.decode("latin-1")
        environ["REQUEST_METHOD"] = parser.get_method().decode()
        if (protocol := _PROTOCOLS.get(parser.get_http_version())) is None:
            raise malformed()
        environ["SERVER_PROTOCOL"] = protocol
        if len(target) > target_bytes:
            raise target_too_long(target_bytes)
        if target[0] != "/" and (absolute := _ABSOLUTE_TARGET.fullmatch(target)):
            # RFC 9112, 3.2: this name overrides Host, which HTTP/1.1 must send all the same.
            if "HTTP_HOST" in environ or protocol == "HTTP/1.0":
                environ["HTTP_HOST"] = absolute[1]
            target = f"/{absolute[2]}"
        environ["RAW_URI"] = target
        environ["PATH_INFO"], _, environ["QUERY_STRING"] = target.partition("?")
        return _body_length(environ)


def _body_length(environ: WSGIEnvironment) -> int | None:
    if "HTTP_TRANSFER_ENCODING" in environ:
        is_chunked = environ["HTTP_TRANSFER_ENCODING"].lower() == "chunked"
        if not is_chunked or environ["SERVER_PROTOCOL"] == "HTTP/1.0":
            raise malformed()
        return None
    if "CONTENT_LENGTH" not in environ:
        return 0
    # The parser bounds the number but not its leading zeros, and `int` refuses a long text.
    environ["CONTENT_LENGTH"] = digits = environ["CONTENT_LENGTH"].lstrip("0") or "0"
    return int(digits)


@lru_cache(maxsize=256)
def _environ_key(name: bytes) -> str | None:
    if b"_" in name:  # X_Forwarded_For would pass a proxy and then read as X-Forwarded-For
        return None
    key = name.decode("latin-1").upper().replace("-", "_")
    return key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
