"""A server's reply, as httptools finds it in the bytes that arrive."""

from collections.abc import Mapping
from typing import NamedTuple

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

# httptools has no limits. This one is on headers, trailers and whatever else is not the body.
_MAX_BYTES_WITHOUT_BODY = 256 * 1024


class ReplyHead(NamedTuple):
    status_code: int
    # By their names in lower case.
    headers: Mapping[str, str]


class Reply:
    # httptools looks for each of these, and an absent one costs it an exception.
    on_url = on_status = on_chunk_header = on_chunk_complete = None

    head: ReplyHead | None = None
    body_bytes = 0
    is_complete = False
    is_broken = False
    # Whether the connection can carry another call once this one is complete.
    keeps_connection = False

    def __init__(self) -> None:
        # What has arrived of the body, and has not been taken.
        self.pieces: list[bytes] = []
        self._headers: dict[str, str] = {}
        self._bytes_without_body = 0
        self._parser = HttpResponseParser(self)

    def feed(self, data: bytes) -> None:
        """Empty data is the end of the connection."""
        if not data:
            is_chunked = "chunked" in self._headers.get("transfer-encoding", "").lower()
            has_no_length = not (is_chunked or "content-length" in self._headers)
            self.is_complete = self.head is not None and has_no_length
            self.is_broken = not self.is_complete
            return
        self._bytes_without_body += len(data)
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            self.is_broken, self.keeps_connection = not self.is_complete, False
        self.is_broken |= self._bytes_without_body > _MAX_BYTES_WITHOUT_BODY

    def on_message_begin(self) -> None:
        if self.is_complete:
            raise HttpParserError("a reply to no request")
        self._headers.clear()

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self.head = ReplyHead(status, self._headers)
            self.keeps_connection = self._parser.should_keep_alive()

    def on_body(self, piece: bytes) -> None:
        self.pieces.append(piece)
        self.body_bytes += len(piece)
        self._bytes_without_body = 0

    def on_message_complete(self) -> None:
        self.is_complete = self.head is not None

    def close(self) -> None:
        """The parser refers back to this, which would leave both to the garbage collector."""
        self.__dict__.pop("_parser", None)
