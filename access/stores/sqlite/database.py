"""The SQLite back end: one file in WAL mode, shared by workers and the owner's commands."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from doorkeep.access.clock import Clock, system_clock
from doorkeep.access.stores.database import Database, StoreDamaged, Transaction
from doorkeep.access.stores.sqlite.connection import SqliteConnection
from doorkeep.access.stores.sqlite.file import DatabaseFile
from doorkeep.access.stores.sqlite.pool import ConnectionPool
from doorkeep.access.stores.sqlite.stamps import FileReplaced
from doorkeep.access.stores.sqlite.write_ahead_log import WriteAheadLog
from doorkeep.errors import DoorkeepError
from doorkeep.scheduling.waiting import blocking

T = TypeVar("T")

APPLICATION_ID = int.from_bytes(b"dkep")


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
        self.name = str(path)
        self._file = DatabaseFile(path, create=create)
        self.files = self._file.all
        self._pool = ConnectionPool(self._file, clock, wait_seconds, exclusive=exclusive)
        self._log = WriteAheadLog(self._file, self._pool)
        self._is_replaced = False
        try:
            self._log.check_before_opening()
        except BaseException:
            self._file.close()
            raise

    def read(self, work: Callable[[Transaction], T]) -> T:
        if self._is_replaced:
            raise FileReplaced(self._file)
        return self._pool.run(work, "BEGIN", False)

    def write(self, work: Callable[[Transaction], T], *, durable: bool = False) -> T:
        if self._is_replaced:
            raise FileReplaced(self._file)
        if durable or self._log.needs_stamp:
            result = blocking(self._write_durably, work)
        else:
            result = self._pool.run(work, "BEGIN IMMEDIATE", False)
        self._log.has_new_commits = True
        return result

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
        self._log.open()

    def leave_write_ahead_log(self) -> None:
        self._pool.run_pragma("journal_mode = DELETE")

    def copy_pages_to(self, target: Database) -> bool:
        if not isinstance(target, SqliteDatabase):
            return False

        def copy(connection: SqliteConnection) -> None:
            connection.execute("PRAGMA schema_version").fetchall()  # takes the read lock
            target._pool.run(connection.backup, None)

        target._log.stamp_before_writing()
        self._pool.run(copy, "BEGIN", False)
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
        self._log.empty()

    def maintain(self) -> None:
        self._check_file()
        self._log.copy_new_commits()

    def close(self) -> None:
        self._log.close()
        self._file.close()

    def _write_durably(self, work: Callable[[Transaction], T]) -> T:
        self._check_file()
        self._log.stamp_before_writing()
        return self._pool.run(work, "BEGIN IMMEDIATE")

    def _check_file(self) -> None:
        """Writes to a deleted or replaced file would succeed, unseen by the owner's commands."""
        try:
            self._log.check()
        except FileReplaced:
            self._is_replaced = True
            raise
        self._is_replaced = False
