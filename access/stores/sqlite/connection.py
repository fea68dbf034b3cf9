"""One SQLite connection: its settings, what is run on it, and what its errors mean."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from doorkeep.access.clock import Clock
from doorkeep.access.stores.database import BATCH_ROWS, Batch, Transaction

T = TypeVar("T")

# Small pages, because every admission appends two whole pages to the write-ahead log.
_PAGE_BYTES = 1024
_MAX_LOG_BYTES = 16 * 2**20


class SqliteConnection(sqlite3.Connection):
    now: Clock

    def lock(self, *subjects: str) -> None:
        """A write transaction already holds the whole file."""

    def stream(self, sql: str, parameters: Sequence[Any] = (), /) -> Iterator[Batch]:
        return iter(partial(self.execute(sql, parameters).fetchmany, BATCH_ROWS), [])

    def replace_rows(self, table: str, batches: Iterable[Batch]) -> None:
        self.execute(f"DELETE FROM {table}")
        for rows in batches:
            self.executemany(f"INSERT INTO {table} VALUES (?{', ?' * (len(rows[0]) - 1)})", rows)


class _LogInUse(sqlite3.OperationalError):
    """A checkpoint tells of a lock in its result, where other statements raise."""

    sqlite_errorcode = sqlite3.SQLITE_BUSY


def connect(
    path: Path, clock: Clock, *, durable: bool, exclusive: bool, automatic_checkpoints: bool
) -> SqliteConnection:
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode=rw",
        uri=True,
        timeout=0,
        isolation_level=None,
        check_same_thread=False,
        factory=SqliteConnection,
    )
    connection.now = clock
    settings = {
        "locking_mode": "EXCLUSIVE" if exclusive else "NORMAL",
        "page_size": _PAGE_BYTES,
        "synchronous": "FULL" if durable else "NORMAL",
        "fullfsync": "ON",  # macOS does not flush to the disk without it
        "secure_delete": "ON",
        "journal_size_limit": _MAX_LOG_BYTES,
        "wal_autocheckpoint": 4000 if automatic_checkpoints else 0,
    }
    try:
        for name, value in settings.items():
            connection.execute(f"PRAGMA {name} = {value}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def transact(connection: SqliteConnection, begin: str, work: Callable[[SqliteConnection], T]) -> T:
    connection.execute(begin)
    try:
        result = work(connection)
        connection.execute("COMMIT")
    except BaseException:
        connection.rollback()
        raise
    return result


def run_pragma(
    connection: SqliteConnection, pragma: str, then: Callable[[SqliteConnection], T]
) -> T:
    connection.execute(pragma).fetchall()
    return then(connection)


def restart_long_log(connection: Transaction) -> None:
    """Under constant writes the log never starts over by itself; this holds writers briefly."""
    _, pages, _ = connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    if pages * _PAGE_BYTES > _MAX_LOG_BYTES / 2:
        _checkpoint(connection, "RESTART")


def empty_log(connection: Transaction) -> None:
    if not _checkpoint(connection, "TRUNCATE"):
        raise _LogInUse("another program keeps reading its log. Run this again")


def _checkpoint(connection: Transaction, mode: str) -> bool:
    connection.execute("PRAGMA busy_timeout = 50")
    try:
        return not connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchall()[0][0]
    finally:
        connection.execute("PRAGMA busy_timeout = 0")


def is_damage(error: sqlite3.Error) -> bool:
    """Whether the file's content is at fault, rather than a lock, a permission or the disk."""
    # Python reports text that is not UTF-8 with no code.
    faults = (0, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return _code(error) in faults


def _code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_busy(error: sqlite3.Error) -> bool:
    return _code(error) == sqlite3.SQLITE_BUSY
