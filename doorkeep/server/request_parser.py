"""Requests as httptools finds them. A body is read only when the app asks.

httptools has no limits, cannot pause between requests, and skips the body of one that asks for an
upgrade. So it is handed one head, or one chunked body, at a time, and never more than the limits.
"""

import io
from collections.abc import Callable
from wsgiref.types import WSGIEnvironment

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from doorkeep.config.service import Limits
from doorkeep.errors import RequestError
from doorkeep.scheduling.waiting import stopping
from doorkeep.server.connection import Connection, ConnectionClosed
from doorkeep.server.request_head import RequestHead, malformed, target_too_long

_CRLF = b"\r\n"
_AROUND_THE_TARGET = len("OPTIONS  HTTP/1.1")
_CHUNKED_HEAD = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
# All headers together may be as long as this many of the longest. Strangers can make us hold that.
_FULL_HEADER_LINES = 32
_CHUNKS_PER_TURN = 256


class RequestParser:
    """One connection's requests, one at a time. Also serves as `wsgi.input`."""

    def __init__(self, connection: Connection, limits: Limits) -> None:
        self._connection = connection
        self._limits = limits
        self._short_head_bytes = min(limits.header_bytes, limits.target_bytes)
        self._input = b""
        self._position = 0
        # What is left of the body, or of its current chunk.
        self._bytes_left = 0
        self._bytes_since_waiting = 0
        # Checks a chunked body until its end. It has no callbacks, so trailers go nowhere.
        self._chunked: HttpRequestParser | None = None
        self._chunks = 0
        self._keep_alive = False
        self._owes_continue = False
        self._failure: RequestError | None = None

    @property
    def expects_input(self) -> bool:
        """Whether the caller has sent, or may still send, more than was read."""
        return bool(self._bytes_left or self._chunked or self._failure or self._has_input())

    @property
    def can_be_followed(self) -> bool:
        """Whether another request may come after this one, once its unread body is skipped."""
        if self._failure or self._chunked or not self._keep_alive:
            return False
        left = self._bytes_left
        return not left or (left <= self._limits.body_bytes and not self._owes_continue)

    def await_start(self) -> None:
        """Wait for a request's first byte. Some clients send an empty line after a body."""
        while self._position == len(self._input) or self._input[self._position] in _CRLF:
            rest = self._input[self._position :] or self._connection.receive(unless_stopping=True)
            self._input, self._position = rest.lstrip(_CRLF), 0

    def read_head(self, environ: WSGIEnvironment) -> None:
        """Fill in `environ`, or raise the `RequestError` that the request gets."""
        head = RequestHead(environ)
        parser = HttpRequestParser(head)
        try:
            self._feed_head(parser)
            length = head.complete(parser, self._limits.target_bytes)
        except RequestError as error:
            self._failure = error
            raise
        if length is None:
            self._chunked, self._chunks = HttpRequestParser(None), 0
            self._chunked.feed_data(_CHUNKED_HEAD)
        else:
            self._bytes_left = length
        is_current = environ["SERVER_PROTOCOL"] == "HTTP/1.1"
        # The parser knows this too, but forgets it at the end of a request without a body.
        self._keep_alive = is_current and (
            "HTTP_CONNECTION" not in environ or "close" not in environ["HTTP_CONNECTION"].lower()
        )
        self._owes_continue = (
            is_current
            and "HTTP_EXPECT" in environ
            and environ["HTTP_EXPECT"].lower() == "100-continue"
        )

    def read(self, size: int) -> bytes:
        if self._failure:
            raise self._failure
        if self._owes_continue:
            self._send_continue()
        body = io.BytesIO()
        try:
            while size and (self._bytes_left or self._start_chunk()):
                size -= body.write(self._take_body(size))
        except RequestError as error:
            self._failure = error
            raise
        return body.getvalue()

    def finish(self) -> None:
        """Skip what the app left unread, and get ready for the next request."""
        while self._bytes_left:
            self._take_body(self._bytes_left)
        self._bytes_since_waiting = 0
        if self._position < len(self._input):
            self._connection.flush()

    def _feed_head(self, parser: HttpRequestParser) -> None:
        data, start = self._input, self._position
        end = data.find(b"\r\n\r\n", start, start + self._short_head_bytes) + 4
        # The usual head arrives whole, and is too small to pass any limit.
        if end > 4 and data.count(b"\n", start, end) <= self._limits.headers:
            self._position = end
            _feed(parser, data[start:end])
        else:
            limit = self._limits.target_bytes
            self._feed_line(parser, limit + _AROUND_THE_TARGET, lambda: target_too_long(limit))
            self._feed_fields(parser)

    def _feed_fields(self, parser: HttpRequestParser) -> None:
        """Headers or trailers, up to and with the empty line."""
        longest = self._limits.header_bytes
        room = longest * _FULL_HEADER_LINES
        for _ in range(self._limits.headers):
            if not (line := self._feed_line(parser, min(longest, room), self._headers_too_large)):
                return
            room -= len(line)
        self._feed_line(parser, 0, self._headers_too_large)

    def _feed_line(
        self, parser: HttpRequestParser, limit: int, too_long: Callable[[], RequestError]
    ) -> bytes:
        """Fed as it arrives, so that what is not HTTP is refused at once."""
        line = bytearray()
        while not line.endswith(b"\n"):
            if not (room := limit + len(_CRLF) - len(line)):
                raise too_long()
            self._await_input()
            start = self._position
            end = self._input.find(b"\n", start, start + room) + 1 or start + room
            line += (piece := self._input[start:end])
            self._position += len(piece)
            _feed(parser, piece)
        if not line.endswith(_CRLF):
            raise malformed()
        return bytes(line[: -len(_CRLF)])

    def _start_chunk(self) -> int:
        """Its size, or 0 at the end of the body."""
        if (parser := self._chunked) is None:
            return 0
        if self._chunks:
            self._feed_line(parser, 0, malformed)
        self._chunks += 1
        if self._chunks % _CHUNKS_PER_TURN == 0:
            self._connection.greenlet.suspend(0)
        line = self._feed_line(parser, self._limits.header_bytes, malformed)
        self._bytes_left = int(line.partition(b";")[0], 16)
        if not self._bytes_left:
            self._feed_fields(parser)
            self._chunked = None
        return self._bytes_left

    def _take_body(self, most: int) -> bytes:
        self._await_input()
        piece = self._input[self._position : self._position + min(most, self._bytes_left)]
        self._position += len(piece)
        self._bytes_left -= len(piece)
        self._bytes_since_waiting += len(piece)
        if self._chunked:
            self._chunked.feed_data(piece)
        return piece

    def _send_continue(self) -> None:
        self._owes_continue = False
        is_awaited = (self._bytes_left or self._chunked) and not self._has_input()
        if is_awaited and not self._connection.greenlet.caller_gone:
            self._connection.send(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _has_input(self) -> bool:
        return self._position < len(self._input) or self._connection.has_input

    def _await_input(self) -> None:
        if self._position == len(self._input):
            self._connection.allow_time_for(self._bytes_since_waiting)
            self._bytes_since_waiting = 0
            try:
                self._input, self._position = self._connection.receive(unless_stopping=True), 0
            except ConnectionClosed:
                raise self._incomplete() from None

    def _incomplete(self) -> RequestError:
        greenlet = self._connection.greenlet
        if greenlet.caller_gone:
            return RequestError("invalid_request", "the request ended before it was complete")
        if greenlet.stopping:
            return stopping()
        return RequestError("request_timeout", "the request did not arrive within its time limit")

    def _headers_too_large(self) -> RequestError:
        most, each = self._limits.headers, self._limits.header_bytes
        return RequestError(
            "headers_too_large",
            f"send at most {most} headers of at most {each} bytes, "
            f"and {each * _FULL_HEADER_LINES} bytes in all",
        )


def _feed(parser: HttpRequestParser, data: bytes) -> None:
    try:
        parser.feed_data(data)
    except HttpParserUpgrade:  # such as curl's to h2c. A server may ignore it and answer.
        pass
    except HttpParserError:
        raise malformed() from None
