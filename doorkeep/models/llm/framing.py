"""Cutting a stream of bytes into events.

The bytes are split before they are decoded: a read can end inside a character, and text may hold
U+2028, which `str.splitlines` takes for a line break.
"""


class Framing:
    """One event to a line, as in newline-delimited JSON."""

    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, piece: bytes) -> list[bytes]:
        """The events that `piece` completes. An empty piece is the end of the stream."""
        piece = piece or b"\n\n"
        self._partial += piece
        if b"\n" not in piece:
            return []
        *lines, self._partial = self._partial.split(b"\n")
        return self._events([bytes(line.removesuffix(b"\r")) for line in lines])

    def _events(self, lines: list[bytes]) -> list[bytes]:
        return [line for line in lines if line]


class ServerSentEvents(Framing):
    """An event is its `data:` lines, up to a blank line. Its JSON names its type as well."""

    def __init__(self) -> None:
        super().__init__()
        self._data: list[bytes] = []

    def _events(self, lines: list[bytes]) -> list[bytes]:
        events = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif not line:
                events.append(b"\n".join(self._data).strip())
                self._data.clear()
        return super()._events(events)
