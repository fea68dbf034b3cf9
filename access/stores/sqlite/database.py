"""The SQLite back end: one file in WAL mode, shared by workers and the owner's commands."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from doorkeep.access.clock import Clock, system_clock
from doorkeep.access.stores.database import (
    Database,
    NoStore,
    StoreDamaged,
    StoreInUse,
    StoreUnavailable,
    Transaction,
)
from doorkeep.access.stores.sqlite.connection import (
    SqliteConnection,
    connect,
    empty_log,
    is_busy,
    is_damage,
    restart_long_log,
    run_pragma,
    transact,
)
from doorkeep.errors import DoorkeepError
from doorkeep.files import make_private_folder
from doorkeep.scheduling.waiting import blocking, pause

T = TypeVar("T")

APPLICATION_ID = int.from_bytes(b"dkep")
# Another worker holds the lock for microseconds, so the first retries do not sleep.
_QUICK_RETRIES = 20
_MAX_RETRY_SECONDS = 0.02


class SqliteDatabase(Database):
    def __init__(
        self,
        path: Path,
        *,
        create: bool,
        wait_seconds: float,
        clock: Clock = system_clock,
        exclusive: bool = False,
    ) -> None:
        self.path = path
        self.name = str(path)
        self.files = tuple(Path(f"{path.resolve()}{end}") for end in ("", "-wal", "-shm"))
        self._exclusive = exclusive
        self._presence: SqliteConnection | None = None
        self._wait_seconds = wait_seconds
        self._clock = clock
        self._idle: dict[bool, list[SqliteConnection]] = {False: [], True: []}
        if exclusive:  # the one connection holds the whole file
            self._idle[False] = self._idle[True]
        self._automatic_checkpoints = True
        self._identity = _open_file(path, create=create)
        self._replaced = False

    def read(self, work: Callable[[Transaction], T]) -> T:
        return self._with_retries(transact, "BEGIN", work, durable=False)

    def write(self, work: Callable[[Transaction], T], *, durable: bool = False) -> T:
        if durable:
            return blocking(lambda: self._with_retries(transact, "BEGIN IMMEDIATE", work, True))
        return self._with_retries(transact, "BEGIN IMMEDIATE", work, False)

    def schema_version(self, transaction: Transaction) -> int:
        (owner,) = transaction.execute("PRAGMA application_id").fetchone()
        (tables,) = transaction.execute("SELECT count(*) FROM sqlite_master").fetchone()
        if tables and owner != APPLICATION_ID:
            raise DoorkeepError(f"{self.name} is another program's database. Check the path.")
        return int(transaction.execute("PRAGMA user_version").fetchone()[0])

    def apply_migration(self, transaction: Transaction, version: int, sql: str) -> None:
        # One statement at a time, because executescript() would commit the open transaction.
        statement = ""
        for line in sql.splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                transaction.execute(statement)
                statement = ""
        transaction.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        transaction.execute(f"PRAGMA user_version = {version:d}")

    def prepare(self) -> None:
        # Kept in the file, so it is set only once the file is known to be ours.
        self._with_retries(run_pragma, "PRAGMA journal_mode = WAL", lambda _: None, True)
        if not self._exclusive:
            # Attached to the log until `close`, which is what keeps others from being `exclusive`.
            self._with_retries(run_pragma, "PRAGMA schema_version", lambda _: None, True)
            self._presence = self._idle[True].pop()

    def leave_write_ahead_log(self) -> None:
        """For a backup: one file, which can also be read on a read-only disk."""
        self._with_retries(run_pragma, "PRAGMA journal_mode = DELETE", lambda _: None, True)

    def copy_pages_to(self, target: Database) -> bool:
        if not isinstance(target, SqliteDatabase):
            return False

        def copy(connection: SqliteConnection) -> None:
            connection.execute("PRAGMA schema_version").fetchall()  # takes the read lock
            target._with_retries(run_pragma, "SELECT 1", connection.backup, True)

        self._with_retries(transact, "BEGIN", copy, False)
        return True

    def check_pages(self) -> None:
        if self.read(lambda each: each.execute("PRAGMA quick_check(1)").fetchall()) != [("ok",)]:
            raise StoreDamaged(f"{self.name} is damaged. Restore an earlier backup.")

    def scrub(self, table: str) -> None:
        # secure_delete zeroes the pages that are freed, but not what a page split left behind.
        def rewrite(transaction: Transaction) -> None:
            transaction.execute(f"CREATE TEMP TABLE kept AS SELECT * FROM {table}")
            transaction.execute(f"DELETE FROM {table}")
            transaction.execute(f"INSERT INTO {table} SELECT * FROM kept")
            transaction.execute("DROP TABLE kept")

        self.write(rewrite)  # flushed by the checkpoint, while admissions need not wait
        self._with_retries(run_pragma, "PRAGMA wal_checkpoint(PASSIVE)", empty_log, True)

    def maintain(self) -> None:
        # Writes to a deleted or swapped file would succeed, unseen by the owner's commands.
        self._replaced = _identity(self.path) != self._identity
        self._with_retries(run_pragma, "PRAGMA wal_checkpoint(PASSIVE)", restart_long_log, True)
        if self._automatic_checkpoints:  # from here on, they are made off the request path
            self._automatic_checkpoints = False
            self._close_idle()

    def close(self) -> None:
        self._close_idle()
        if self._presence:
            self._presence.close()

    def _close_idle(self) -> None:
        for connections in self._idle.values():
            with suppress(IndexError):
                while True:
                    connections.pop().close()

    def _with_retries(
        self,
        run: Callable[[SqliteConnection, str, Callable[[SqliteConnection], T]], T],
        opening: str,
        work: Callable[[SqliteConnection], T],
        durable: bool,
    ) -> T:
        """SQLite's own busy handler would sleep on the event loop, so the waiting is done here."""
        if self._replaced:
            raise StoreUnavailable(f"{self.path} was deleted or replaced. Restart the service.")
        retries, give_up_at = 0, time.monotonic() + self._wait_seconds
        while True:
            try:
                connection = self._borrow(durable)
                try:
                    return run(connection, opening, work)
                finally:
                    self._idle[durable].append(connection)
            except sqlite3.Error as error:
                if self._exclusive and is_busy(error):
                    raise StoreInUse(self.path) from error
                if not is_busy(error) or time.monotonic() >= give_up_at:
                    kind = StoreDamaged if is_damage(error) else StoreUnavailable
                    raise kind(f"Cannot use {self.path}: {error}.") from error
            retries += 1
            pause(min(max(retries - _QUICK_RETRIES, 0) / 2000, _MAX_RETRY_SECONDS))

    def _borrow(self, durable: bool) -> SqliteConnection:
        try:
            return self._idle[durable].pop()
        except IndexError:
            return connect(
                self.path,
                self._clock,
                durable=durable or self._exclusive,
                exclusive=self._exclusive,
                automatic_checkpoints=self._automatic_checkpoints,
            )


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _open_file(path: Path, *, create: bool) -> tuple[int, int] | None:
    if create and not path.exists():
        make_private_folder(path.parent)
        try:
            # Never opens an existing file: closing it would drop this process's SQLite locks.
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except OSError as error:
            raise DoorkeepError(f"Cannot create {path}: {error.strerror}.") from error
    if path.is_dir():
        raise DoorkeepError(
            f"{path} is a folder. Name the database's file, such as access.sqlite3."
        )
    if not path.is_file():
        raise NoStore(
            f"There is no database at {path}. Check --db and --instance; "
            "`doorkeep serve` prints the right command when it starts."
        )
    return _identity(path)
