"""Standard output and error that never block, whoever writes to them.

A pipe, socket or terminal takes nothing once its reader stops, and the writer then hangs. So the
master puts a pipe of its own in that place, and always empties it. That covers `logging`, gunicorn
and native libraries, in every worker. O_NONBLOCK would also hit other programs that share the file.
"""

import os
import select
import stat
import threading
import time
from contextlib import suppress

from doorkeep.server.output_backlog import OutputBacklog

_STANDARD_DESCRIPTORS = (2, 1)
# About 8,000 requests.
_BACKLOG_BYTES = 2**20
_READ_BYTES = 65_536
_WRITE_BYTES = 4096
# Waking for each line would cost a busy service more than writing the line did.
_GATHER_SECONDS = 0.005
# At a stop, a reader that takes nothing for this long is given up on.
_STALL_SECONDS = 2


def relay_standard_streams() -> list["OutputRelay"]:
    blocking = [each for each in _STANDARD_DESCRIPTORS if _can_block(each)]
    # One relay for one file keeps the order of the lines.
    if len(blocking) == 2 and os.path.sameopenfile(*blocking):
        return [OutputRelay(*blocking)]
    return [OutputRelay(each) for each in blocking]


def _can_block(descriptor: int) -> bool:
    try:
        mode = os.fstat(descriptor).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)


class OutputRelay:
    """Passes on what is written to these descriptors, which must all be the same file."""

    def __init__(self, *descriptors: int) -> None:
        self._descriptors = descriptors
        self._backlog = OutputBacklog(_BACKLOG_BYTES)
        self._bytes_written = 0
        self._target = os.dup(descriptors[0])
        self._source, inlet = os.pipe()
        self._point_at(inlet)
        os.close(inlet)
        self._writer = threading.Thread(target=self._write, name="output-writer", daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, name="output-reader", daemon=True).start()

    def after_fork(self) -> None:
        """With this end open, a worker that outlived the master would fill the pipe and hang."""
        os.close(self._source)

    def step_aside(self) -> None:
        self._point_at(self._target)

    def close(self) -> None:
        """Wait until all is written, for as long as the reader takes any of it."""
        self.step_aside()
        written = None
        while self._writer.is_alive() and written != self._bytes_written:
            written = self._bytes_written
            self._writer.join(_STALL_SECONDS)
        if not self._writer.is_alive():
            os.close(self._target)

    def _point_at(self, file: int) -> None:
        for descriptor in self._descriptors:
            os.dup2(file, descriptor)

    def _read(self) -> None:
        while data := os.read(self._source, _READ_BYTES):
            self._backlog.add(data)
            if len(data) < _WRITE_BYTES:
                time.sleep(_GATHER_SECONDS)
        os.close(self._source)
        self._backlog.end()

    def _write(self) -> None:
        while data := self._backlog.peek(_WRITE_BYTES):
            written = len(data)
            with suppress(OSError):  # the reader has gone for good
                # Whoever started us may have made the file non-blocking.
                select.select([], [self._target], [])
                written = os.write(self._target, data)
            self._backlog.remove(written)
            self._bytes_written += written
