"""Reading a reply under an absolute deadline."""

import http.client
import io
import socket
import time
from typing import Any


class TimedResponse(http.client.HTTPResponse):
    def __init__(
        self, connected: socket.socket, *args: Any, deadline: float, **kwargs: Any
    ) -> None:
        super().__init__(connected, *args, **kwargs)
        self.fp = io.BufferedReader(_TimedReader(self.fp.detach(), connected, deadline))


class _TimedReader(io.RawIOBase):
    """A socket's timeout restarts with each byte; this one shrinks, so a trickle gains nothing."""

    def __init__(self, source: io.RawIOBase, connected: socket.socket, deadline: float) -> None:
        self._source = source
        self._socket = connected
        self._deadline = deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._socket.settimeout(seconds_until(self._deadline))
        return self._source.readinto(buffer)

    def close(self) -> None:
        self._source.close()
        super().close()


def seconds_until(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds
