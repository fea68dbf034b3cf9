"""The life of the write-ahead log, and every checkpoint that copies it into the database file.

Before SQLite 3.51.3, a checkpoint loses later commits if a writer starts the log over while the
checkpoint begins (https://sqlite.org/wal.html#walresetbug). Even FULL and TRUNCATE checkpoints can,
since they go ahead without the write lock when it is taken. So automatic checkpoints are off, and
ours run while a second connection holds a transaction open. That reader either uses the log, which
then cannot start over, or reads the file alone, which the checkpoint then cannot write to. The
checkpoint of the last connection to close holds the whole file, and so meets no writer.
"""

import sqlite3
import time
from contextlib import AbstractContextManager, suppress

from doorkeep.access.stores.database import StoreUnavailable
from doorkeep.access.stores.sqlite import stamps
from doorkeep.access.stores.sqlite.connection import MAX_LOG_PAGES, SqliteConnection
from doorkeep.access.stores.sqlite.file import DatabaseFile
from doorkeep.access.stores.sqlite.pool import ConnectionPool
from doorkeep.access.stores.sqlite.stamps import FileReplaced, StampRecord, Stamps, UnclaimedLog
from doorkeep.files import flush


class WriteAheadLog:
    """Its methods block, so none is for the event loop's thread."""

    def __init__(self, file: DatabaseFile, pool: ConnectionPool) -> None:
        self._file = file
        self._pool = pool
        self._presence: SqliteConnection | None = None
        self._is_open = False
        self.needs_stamp = False
        # Whether this process has committed anything that is not yet in the database file.
        self.has_new_commits = False

    def check_before_opening(self) -> None:
        """Refuse a file that the log beside it would damage. No connection may have read it yet."""
        file, recorded = self._file, self._recorded()
        # A program that opens the file read-only leaves an empty log, which belongs to any file.
        if file.has_log(even_if_empty=bool(recorded)) or file.orphaned_log.exists():
            self._keep_log_with_its_file()
        elif recorded:
            self._forget_deleted_log()

    def open(self) -> None:
        self._pool.run_pragma("journal_mode = WAL")
        self._pool.run_pragma("schema_version")  # the first read creates the log
        self._file.remember_log()
        if not self._pool.exclusive:
            # It keeps others from being `exclusive`. Being read-only, it never checkpoints.
            self._presence = self._pool.run(lambda _: self._pool.connect(read_only=True), None)
        self._is_open = self.needs_stamp = True

    def stamp_before_writing(self) -> None:
        """Or a copy of the file as it was last closed would pass for the one that has this log."""
        if self.needs_stamp and self._recorded() is None:
            with self._record(write=True) as record:
                stamps.check(self._file, record.get())
                record.set(record.get() or stamps.following(self._file.header().schema_cookie))
            self._checkpoint()
        self.needs_stamp = False

    def check(self) -> None:
        """Raise if the file is no longer the one that the log belongs to."""
        if self._is_open:
            self._keep_log_with_its_file()

    def copy_new_commits(self) -> None:
        if not (self._is_open and self.has_new_commits):
            return
        self.has_new_commits = False
        try:
            self._checkpoint()
        except StoreUnavailable:
            self.has_new_commits = True
            raise

    def empty(self) -> None:
        """Leave nothing in the log's file."""
        if not self._is_open:
            return
        self._checkpoint()
        give_up_at = time.monotonic() + self._pool.wait_seconds
        while not self._try_to_empty():
            if time.monotonic() >= give_up_at:
                raise StoreUnavailable(
                    f"Another program keeps reading {self._file.log}. Run this again."
                )
            time.sleep(0.005)

    def close(self) -> None:
        """Closes every connection. The last one anywhere checkpoints, and deletes the log."""
        if self._is_open:
            with suppress(StoreUnavailable):
                self._close_with_checkpoint()
        # Otherwise in this order, so that the last one cannot write to a file that is not ours.
        self._pool.close()
        self._close_presence()
        self._is_open = self.needs_stamp = False

    def _close_with_checkpoint(self) -> None:
        self.check()
        self.copy_new_commits()
        with self._record(write=self._file.stamps.exists()) as record:
            stamps.check(self._file, recorded := record.get())
            self._close_presence()
            self._pool.close()
            if recorded and not self._file.log.exists():
                record.set(None)

    def _close_presence(self) -> None:
        if self._presence:
            self._presence.close()

    def _keep_log_with_its_file(self) -> None:
        try:
            with self._record(write=False) as record:
                stamps.check(self._file, recorded := record.get())
        except FileReplaced:
            self._file.set_log_aside()
            raise
        if not (recorded or self._is_open) and self._file.orphaned_log.exists():
            raise UnclaimedLog(self._file)
        self._file.bring_log_back()

    def _forget_deleted_log(self) -> None:
        with self._record(write=True) as record:
            if (recorded := record.get()) and not self._file.log.exists():
                try:
                    stamps.check(self._file, recorded)
                except FileReplaced:  # a service may still use the index, for the earlier file
                    self._file.log_index.unlink(missing_ok=True)
                record.set(None)

    def _checkpoint(self) -> None:
        # The checkpoint would spend this time between our last look at the file and its writes.
        with suppress(OSError):
            flush(self._file.log)
        with self._record(write=True) as record:
            recorded = record.get() or stamps.following(self._file.header().schema_cookie)
            stamps.check(self._file, recorded)
            stamp = f"PRAGMA schema_version = {recorded.next:d}"
            self._pool.run(lambda each: each.execute(stamp).fetchall(), "BEGIN IMMEDIATE", False)
            _, pages, copied = self._copy_beside("BEGIN", "PASSIVE", recorded)
            if pages > MAX_LOG_PAGES / 2:
                # Under constant writes it starts over only if they wait for one checkpoint.
                _, pages, copied = self._copy_beside("BEGIN IMMEDIATE", "PASSIVE", recorded)
            if copied < pages:
                self.has_new_commits = True
            if self._file.header().schema_cookie == recorded.next:
                record.set(stamps.following(recorded.next))

    def _try_to_empty(self) -> bool:
        with self._record(write=True) as record:
            self._copy_beside("BEGIN IMMEDIATE", "PASSIVE", record.get())
            # If nobody has written since, the reader needs no log, and is not in the way.
            is_blocked, _, _ = self._copy_beside("BEGIN", "TRUNCATE", record.get())
        return not is_blocked

    def _copy_beside(self, begin: str, mode: str, recorded: Stamps | None) -> tuple[int, ...]:
        """Checkpoint beside an open transaction: whether blocked, pages in the log, and copied."""

        def copy() -> tuple[int, ...]:
            stamps.check(self._file, recorded)
            return self._pool.run_pragma(f"wal_checkpoint({mode})")[0]

        def copy_while_reading(reader: sqlite3.Connection) -> tuple[int, ...]:
            reader.execute("PRAGMA schema_version").fetchall()  # takes the read lock
            return copy()

        return copy() if self._pool.exclusive else self._pool.run(copy_while_reading, begin)

    def _recorded(self) -> Stamps | None:
        with self._record(write=False) as record:
            return record.get()

    def _record(self, *, write: bool) -> AbstractContextManager[StampRecord]:
        return stamps.stamp_record(self._file, self._pool.wait_seconds, write=write)
