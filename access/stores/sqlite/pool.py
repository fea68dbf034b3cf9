"""A database's connections, and waiting for its locks without blocking the event loop."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from doorkeep.access.clock import Clock
from doorkeep.access.stores.database import StoreBusy, StoreDamaged, StoreInUse, StoreUnavailable
from doorkeep.access.stores.sqlite.connection import (
    SqliteConnection,
    configure,
    connect,
    is_busy,
    is_damage,
)
from doorkeep.access.stores.sqlite.file import DatabaseFile
from doorkeep.access.stores.sqlite.stamps import FileReplaced
from doorkeep.scheduling.waiting import pause

T = TypeVar("T")

# Another worker holds the lock for microseconds, so the first retries do not sleep.
_QUICK_RETRIES = 20
_MAX_RETRY_SECONDS = 0.02


class ConnectionPool:
    def __init__(
        self, file: DatabaseFile, clock: Clock, wait_seconds: float, *, exclusive: bool
    ) -> None:
        self.wait_seconds = wait_seconds
        self.exclusive = exclusive
        self._file = file
        self._clock = clock
        self._idle: dict[bool, list[SqliteConnection]] = {False: [], True: []}
        if exclusive:  # the one connection holds the whole file
            self._idle[False] = self._idle[True]

    def run(
        self, work: Callable[[SqliteConnection], T], begin: str | None, durable: bool = True
    ) -> T:
        """In a transaction that starts with `begin`, or in none. Repeated while it meets a lock.

        SQLite's own busy handler would sleep on the event loop, so the waiting is done here.
        """
        retries, give_up_at = 0, time.monotonic() + self.wait_seconds
        while True:
            try:
                connection = self._borrow(durable)
                try:
                    return connection.transact(begin, work) if begin else work(connection)
                finally:
                    self._idle[durable].append(connection)
            except sqlite3.Error as error:
                if self.exclusive and is_busy(error):
                    raise StoreInUse(self._file.path) from error
                if not is_busy(error) or time.monotonic() >= give_up_at:
                    kind = StoreDamaged if is_damage(error) else StoreUnavailable
                    kind = StoreBusy if is_busy(error) else kind
                    raise kind(f"Cannot use {self._file.path}: {error}.") from error
            retries += 1
            pause(min(max(retries - _QUICK_RETRIES, 0) / 2000, _MAX_RETRY_SECONDS))

    def run_pragma(self, pragma: str) -> list[tuple[int, ...]]:
        return self.run(lambda connection: connection.execute(f"PRAGMA {pragma}").fetchall(), None)

    def connect(self, *, durable: bool = False, read_only: bool = False) -> SqliteConnection:
        """One that has read the file, and so has its log open."""
        connection = connect(self._file.path, self._clock, read_only=read_only)
        try:
            # Before the first read, which would apply the log to another file at that path.
            if not (self._file.is_at_its_path() and self._file.is_our_log(self._file.log)):
                raise FileReplaced(self._file)
            configure(connection, durable=durable or self.exclusive, exclusive=self.exclusive)
        except BaseException:
            connection.close()
            raise
        return connection

    def close(self) -> None:
        for connections in self._idle.values():
            with suppress(IndexError):
                while True:
                    connections.pop().close()

    def _borrow(self, durable: bool) -> SqliteConnection:
        try:
            return self._idle[durable].pop()
        except IndexError:
            return self.connect(durable=durable)
