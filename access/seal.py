"""A checksum after a backup's last page, which SQLite ignores.

SQLite's own check finds a broken structure, but not a changed digit in a limit or a count.
"""

import mmap
import zlib
from pathlib import Path

_MARK = b"doorkeep backup seal"
_SEAL_BYTES = 512
# The header counts the file's changes. A backup that was used as a database has no valid seal.
_CHANGE_COUNTER = slice(24, 28)


def seal(path: Path) -> None:
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0) as pages:
            trailer = _seal_of(pages, len(pages))
        file.seek(0, 2)
        file.write(trailer)


def is_broken(path: Path) -> bool:
    """False also for a whole database that bears no seal."""
    size = path.stat().st_size
    if size % _SEAL_BYTES or not size:  # pages are multiples of 512 bytes
        return bool(size)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        trailer = data[-_SEAL_BYTES:]
        applies = trailer.startswith(_MARK + data[_CHANGE_COUNTER])
        return applies and trailer != _seal_of(data, size - _SEAL_BYTES)


def _seal_of(data: mmap.mmap, length: int) -> bytes:
    with memoryview(data) as view:
        checksum = zlib.crc32(view[:length]).to_bytes(4)
    return (_MARK + data[_CHANGE_COUNTER] + checksum).ljust(_SEAL_BYTES, b"\0")
