"""A checksum after a backup's last page, which SQLite ignores.

SQLite's own check finds a broken structure, but not a changed digit in a limit or a count.
"""

import mmap
import zlib
from contextlib import suppress
from pathlib import Path

# Part of the stored format.
_MARK = b"doorkeep backup seal"
_TRAILER_BYTES = 512
# The header counts the file's changes. A backup that was used as a database has no valid checksum.
_CHANGE_COUNTER = slice(24, 28)


def append(path: Path) -> None:
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0) as pages:
            trailer = _trailer_of(pages, len(pages))
        file.seek(0, 2)
        file.write(trailer)


def is_sealed(path: Path) -> bool:
    """Whether it is a backup that has not been used as a database since."""
    with suppress(OSError, ValueError), _mapped(path) as data:  # no file, or an empty one
        return _has_trailer(data)
    return False


def is_broken(path: Path) -> bool:
    """False also for a whole database that has no checksum."""
    size = path.stat().st_size
    if size % _TRAILER_BYTES or not size:  # pages are multiples of 512 bytes
        return bool(size)
    with _mapped(path) as data:
        length = size - _TRAILER_BYTES
        return _has_trailer(data) and data[length:] != _trailer_of(data, length)


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _has_trailer(data: mmap.mmap) -> bool:
    return data[-_TRAILER_BYTES:].startswith(_MARK + data[_CHANGE_COUNTER])


def _trailer_of(data: mmap.mmap, length: int) -> bytes:
    with memoryview(data) as view:
        checksum = zlib.crc32(view[:length]).to_bytes(4)
    return (_MARK + data[_CHANGE_COUNTER] + checksum).ljust(_TRAILER_BYTES, b"\0")
