"""Output that waits for its reader. Past a limit, whole lines are dropped and counted."""

import threading
import time


class OutputBacklog:
    """One thread adds, and another peeks and removes."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept = bytearray()
        self._changed = threading.Condition()
        self._lines_dropped = 0
        self._is_mid_line = False
        self._is_line_kept = True
        self._has_ended = False

    def add(self, data: bytes) -> None:
        with self._changed:
            if self._is_mid_line:
                data = self._finish_line(data)
            if data:
                self._add_lines(data)
            self._changed.notify()

    def end(self) -> None:
        with self._changed:
            self._has_ended = True
            self._changed.notify()

    def peek(self, size: int) -> bytes:
        """The oldest bytes, once there are any; empty after the end."""
        with self._changed:
            self._changed.wait_for(lambda: self._kept or self._has_ended)
            # Up to a line's end if possible, since other programs may write to the same file.
            return bytes(self._kept[: self._kept.rfind(b"\n", 0, size) + 1 or size])

    def remove(self, size: int) -> None:
        with self._changed:
            del self._kept[:size]
            if self._lines_dropped and len(self._kept) <= self._limit // 2:
                self._kept += _notice(self._lines_dropped)
                self._lines_dropped = 0

    def _finish_line(self, data: bytes) -> bytes:
        """A line that has begun is kept or dropped whole, unless it has no end. Gives the rest."""
        ending, newline, rest = data.partition(b"\n")
        self._is_mid_line = not newline
        if self._is_line_kept and len(self._kept) > 2 * self._limit:
            self._kept += b"\n"
            self._is_line_kept = False
            self._lines_dropped += 1
        elif self._is_line_kept:
            self._kept += ending + newline
        return rest

    def _add_lines(self, data: bytes) -> None:
        self._is_mid_line = not data.endswith(b"\n")
        self._is_line_kept = not self._lines_dropped and len(self._kept) < self._limit
        if self._is_line_kept:
            self._kept += data
        else:
            self._lines_dropped += data.count(b"\n") + self._is_mid_line


def _notice(lines: int) -> bytes:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return f"{now} WARNING Dropped {lines} lines here, because nothing was reading them.\n".encode()
