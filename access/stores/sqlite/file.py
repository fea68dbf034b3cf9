"""The database as files on a disk: creating them, and reading what SQLite does not report."""

import os
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from doorkeep.access.stores.database import NoStore
from doorkeep.errors import DoorkeepError
from doorkeep.files import make_private_folder

_SUFFIXES = ("wal", "shm", "stamps", "wal-orphaned", "shm-orphaned")

# Closing any descriptor of a file drops all of this process's SQLite locks on it. So each file is
# opened once, and closed when the last database on it has been.
_readers: dict[tuple[int, int], BinaryIO] = {}
_users: Counter[tuple[int, int]] = Counter()
_readers_lock = threading.Lock()


class Header(NamedTuple):
    """As the file itself has it, whatever the log holds."""

    uses_log: bool
    schema_cookie: int


class DatabaseFile:
    def __init__(self, path: Path, *, create: bool) -> None:
        self.path = path
        resolved = Path(os.path.realpath(path))
        self.all = (resolved, *(Path(f"{resolved}-{suffix}") for suffix in _SUFFIXES))
        _, self.log, self.log_index, self.stamps, self.orphaned_log, self._orphaned_index = self.all
        self._log_identity: tuple[int, int] | None = None
        try:
            if create and not path.exists():
                self._create()
            self._require_file()
            self._identity = _identity(path)
            with _readers_lock:
                if not _users[self._identity]:
                    _readers[self._identity] = path.open("rb", buffering=0)
                _users[self._identity] += 1
        except OSError as error:
            raise DoorkeepError(f"Cannot open {path}: {error.strerror}.") from error
        self._is_open = True

    def close(self) -> None:
        with _readers_lock:
            if self._is_open:
                self._is_open = False
                _users[self._identity] -= 1
                if not _users[self._identity]:
                    del _users[self._identity]
                    _readers.pop(self._identity).close()

    def is_at_its_path(self) -> bool:
        return _has_identity(self.path, self._identity)

    def has_log(self, *, even_if_empty: bool) -> bool:
        try:
            return self.log.stat().st_size > 0 or even_if_empty
        except FileNotFoundError:
            return False

    def remember_log(self) -> None:
        self._log_identity = _identity(self.log)

    def is_our_log(self, path: Path) -> bool:
        """True of any, until `remember_log`."""
        return self._log_identity is None or _has_identity(path, self._log_identity)

    def set_log_aside(self) -> None:
        """Any program that opened the file which is now at our path would apply the log to it."""
        is_first = not self.orphaned_log.exists()
        if is_first and self.path.exists() and self.is_our_log(self.log):
            _rename((self.log, self.orphaned_log), (self.log_index, self._orphaned_index))

    def bring_log_back(self) -> None:
        if self.orphaned_log.exists() and self.is_our_log(self.orphaned_log):
            _rename((self._orphaned_index, self.log_index), (self.orphaned_log, self.log))

    def header(self) -> Header:
        """See "The Database Header" in https://sqlite.org/fileformat.html."""
        with _readers_lock:
            reader = _readers[self._identity]
            reader.seek(0)
            data = reader.read(100)
        return Header(data[19:20] == b"\x02", int.from_bytes(data[40:44]))

    def create_stamps(self) -> None:
        """With the database's owner and mode, as SQLite makes its own files beside it."""
        status = self.path.stat()
        with suppress(FileExistsError):
            self.stamps.touch(mode=status.st_mode & 0o777, exist_ok=False)
            if os.name == "posix" and os.geteuid() == 0:
                os.chown(self.stamps, status.st_uid, status.st_gid)

    def _create(self) -> None:
        make_private_folder(self.path.parent)
        leftovers = self._leftovers()
        with suppress(FileExistsError):
            self.all[0].touch(mode=0o600, exist_ok=False)
            # They belong to a lost database, and a service may still have them open.
            for leftover in leftovers:
                leftover.unlink(missing_ok=True)

    def _leftovers(self) -> list[Path]:
        return [each for each in self.all[1:] if each.exists()]

    def _require_file(self) -> None:
        if self.path.is_dir():
            raise DoorkeepError(
                f"{self.path} is a folder. Name the database's file, such as access.sqlite3."
            )
        if not self.path.is_file():
            raise NoStore(
                f"There is no database at {self.path}. Check --db and --instance; "
                "`doorkeep serve` prints the right command when it starts.",
                str(self.path),
                has_leftovers=bool(self._leftovers()),
            )


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _has_identity(path: Path, identity: tuple[int, int]) -> bool:
    try:
        return _identity(path) == identity
    except OSError:
        return False


def _rename(*moves: tuple[Path, Path]) -> None:
    for source, target in moves:
        with suppress(OSError):  # another process may be doing the same
            source.replace(target)
