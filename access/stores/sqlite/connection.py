"""One SQLite connection: its settings, what is run on it, and what its errors mean."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from doorkeep.access.clock import Clock
from doorkeep.access.stores.database import BATCH_ROWS, Batch
from doorkeep.access.stores.row_lists import MAX_PREPARED_STATEMENTS

T = TypeVar("T")

# Small pages, because every admission appends two whole pages to the write-ahead log.
_PAGE_BYTES = 1024
MAX_LOG_PAGES = 16_384


class SqliteConnection(sqlite3.Connection):
    now: Clock

    def lock(self, *subjects: str) -> None:
        """A write transaction already holds the whole file."""

    def limit_lock_wait(self, seconds: float) -> None:
        """`lock` never waits."""

    def lift_time_limits(self) -> None:
        """A transaction that has begun has none."""

    def stream(self, sql: str, parameters: Sequence[Any] = (), /) -> Iterator[Batch]:
        return iter(partial(self.execute(sql, parameters).fetchmany, BATCH_ROWS), [])

    def replace_rows(self, table: str, batches: Iterable[Batch]) -> None:
        self.execute(f"DELETE FROM {table}")
        for rows in batches:
            self.executemany(f"INSERT INTO {table} VALUES (?{', ?' * (len(rows[0]) - 1)})", rows)

    def transact(self, begin: str, work: Callable[["SqliteConnection"], T]) -> T:
        self.execute(begin)
        try:
            result = work(self)
            self.execute("COMMIT")
        except BaseException:
            self.rollback()
            raise
        return result


def connect(path: Path, clock: Clock, *, read_only: bool) -> SqliteConnection:
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rw'}",
        uri=True,
        timeout=0,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=MAX_PREPARED_STATEMENTS,
        factory=SqliteConnection,
    )
    connection.now = clock
    return connection


def configure(connection: SqliteConnection, *, durable: bool, exclusive: bool) -> None:
    settings = {
        "locking_mode": "EXCLUSIVE" if exclusive else "NORMAL",
        "page_size": _PAGE_BYTES,
        "synchronous": "FULL" if durable else "NORMAL",
        "fullfsync": "ON",  # macOS does not flush to the disk without it
        "secure_delete": "ON",
        "journal_size_limit": MAX_LOG_PAGES * _PAGE_BYTES,
        "wal_autocheckpoint": 0,  # see write_ahead_log.py
    }
    for name, value in settings.items():
        connection.execute(f"PRAGMA {name} = {value}")
    connection.execute("PRAGMA schema_version").fetchall()


def is_damage(error: sqlite3.Error) -> bool:
    """Whether the file's content is at fault, rather than a lock, a permission or the disk."""
    # Python reports text that is not UTF-8 with no code.
    faults = (0, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return _code(error) in faults


def _code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_busy(error: sqlite3.Error) -> bool:
    return _code(error) == sqlite3.SQLITE_BUSY
