"""Upkeep beside a running service, so that the store does not grow with traffic."""

import itertools
import logging
import threading
from collections.abc import Iterable

from doorkeep.access.clock import DAY, MIDNIGHT_GRACE
from doorkeep.access.keys import applications
from doorkeep.access.quotas import clock_steps
from doorkeep.access.stores.database import Database, StoreUnavailable, Transaction

_log = logging.getLogger("doorkeep")

_MAINTAIN_SECONDS = 1.0
_ROUNDS_PER_PRUNE = 5
# Admissions wait while rows are deleted, so that is done a little at a time.
_ROWS_AT_ONCE = 1000


def record_routes(database: Database, names: Iterable[str]) -> None:
    def work(transaction: Transaction) -> None:
        for name in sorted(names):
            transaction.execute("INSERT INTO routes VALUES (?) ON CONFLICT DO NOTHING", (name,))

    database.write(work)


def prune(database: Database) -> None:
    """Forget whatever no quota can depend on any more, and correct the rest by the clock."""
    now = database.read(lambda transaction: transaction.now())
    ended = (now - MIDNIGHT_GRACE) // DAY - 1
    for table, column, bound in (
        ("hits", "expires_at", now),
        ("idempotency_keys", "expires_at", now),
        ("holds", "expires_at", now),
        ("tallies", "day", ended),
        ("budget_alerts", "last_day", ended),
    ):
        while _delete_some(database, table, column, bound) == _ROWS_AT_ONCE:
            pass
    applications.record_outdated(database)
    clock_steps.correct(database, now)


def _delete_some(database: Database, table: str, column: str, bound: int) -> int:
    # The search scans the table, so it is done without the write lock.
    search = f"SELECT subject, {column} FROM {table} WHERE {column} <= ? LIMIT {_ROWS_AT_ONCE}"
    stale = database.read(lambda transaction: transaction.execute(search, (bound,)).fetchall())

    def delete(transaction: Transaction) -> None:
        for latest in dict(sorted(stale)).items():
            transaction.execute(f"DELETE FROM {table} WHERE subject = ? AND {column} <= ?", latest)

    if stale:
        database.write(delete)
    return len(stale)


class Housekeeper:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="housekeeper", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _run(self) -> None:
        for round_number in itertools.count():
            if self._stopped.wait(_MAINTAIN_SECONDS):
                return
            try:
                self._database.maintain()
                if round_number % _ROUNDS_PER_PRUNE == 0:
                    prune(self._database)
            except StoreUnavailable as error:
                _log.debug("Housekeeping is postponed: %s", error)
