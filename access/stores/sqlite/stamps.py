"""Telling whether a write-ahead log belongs to the database file beside it.

SQLite applies a log to whatever file has the right name, and so destroys a backup that was moved
or copied there. Therefore every checkpoint carries a new random stamp into the file's header, and
a second small database records, for as long as the log exists, which stamps the file may have.

The stamp is the schema cookie. A new value only makes connections read the schema again.
"""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from doorkeep.access.stores.database import StoreUnavailable, access_command
from doorkeep.access.stores.sqlite.connection import is_damage
from doorkeep.access.stores.sqlite.file import DatabaseFile

# A migration, ANALYZE or VACUUM adds 1 to the cookie for each change of the schema.
_MAX_SCHEMA_CHANGES = 256
# The one row is changed in place within one sector, which needs no journal file.
_SETTINGS = "PRAGMA page_size = 512; PRAGMA journal_mode = MEMORY; PRAGMA fullfsync = ON;"


class Stamps(NamedTuple):
    current: int
    # Recorded before any checkpoint carries it, so a crash leaves the file with one of the two.
    next: int


def following(current: int) -> Stamps:
    return Stamps(current, 2**30 + secrets.randbits(29))


class FileReplaced(StoreUnavailable):
    def __init__(self, file: DatabaseFile) -> None:
        super().__init__(
            f"{file.path} was deleted or replaced while it was in use, and its log of recent "
            "changes belongs to the earlier file. Put that file back. To go on from a backup "
            f"instead, stop the service, move away any {file.path.name} that is there now, and run "
            f"`{access_command(str(file.path))} restore BACKUP --new`."
        )


class UnclaimedLog(StoreUnavailable):
    def __init__(self, file: DatabaseFile) -> None:
        super().__init__(
            f"{file.orphaned_log} holds the recent changes of a database that was replaced. "
            f"Nothing tells whether {file.path.name} is now that database. If it is, rename the "
            f"log to {file.log.name}. If not, delete the log, which would damage it."
        )


def check(file: DatabaseFile, stamps: Stamps | None) -> None:
    """Without stamps, as beside a log that 0.1.0 left, only a file that uses no log stands out."""
    header = file.header()
    is_stamped = stamps is None or any(
        0 <= header.schema_cookie - stamp < _MAX_SCHEMA_CHANGES for stamp in stamps
    )
    if not (header.uses_log and is_stamped and file.is_at_its_path()):
        raise FileReplaced(file)


class StampRecord:
    """One transaction on the record. Its write lock also lets one process checkpoint at a time."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get(self) -> Stamps | None:
        if not self._connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            return None
        row = self._connection.execute("SELECT * FROM stamps").fetchone()
        return Stamps(*row) if row else None

    def set(self, stamps: Stamps | None) -> None:
        self._connection.execute("CREATE TABLE IF NOT EXISTS stamps (current, next)")
        self._connection.execute("DELETE FROM stamps")
        if stamps:
            self._connection.execute("INSERT INTO stamps VALUES (?, ?)", stamps)


@contextmanager
def stamp_record(file: DatabaseFile, wait_seconds: float, *, write: bool) -> Iterator[StampRecord]:
    """Blocks while another process holds it, so it is not for the event loop's thread."""
    if not file.is_at_its_path():  # the record may by now be another database's
        raise FileReplaced(file)
    try:
        if write:
            file.create_stamps()
        target = file.stamps if file.stamps.exists() else ":memory:"
        connection = sqlite3.connect(target, timeout=wait_seconds, isolation_level=None)
        with closing(connection):
            connection.executescript(f"{_SETTINGS} BEGIN {'IMMEDIATE' if write else ''}")
            yield StampRecord(connection)
            connection.commit()
    except (OSError, sqlite3.Error) as error:
        is_lost = isinstance(error, sqlite3.Error) and is_damage(error)
        advice = f" It holds no keys: delete it, unless you have just replaced {file.path.name}."
        message = f"Cannot use {file.stamps}: {error}.{advice if is_lost else ''}"
        raise StoreUnavailable(message) from error
