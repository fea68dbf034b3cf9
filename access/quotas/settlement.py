"""Correcting a charge once a call has ended, also if the store cannot be written just then."""

import logging
import threading
import time
from collections import deque
from operator import attrgetter
from typing import NamedTuple

from doorkeep.access.quotas import holds
from doorkeep.access.quotas.callers import Admission
from doorkeep.access.quotas.daily_totals import Additions, Amounts
from doorkeep.access.quotas.group_commit import GroupCommit
from doorkeep.access.stores.database import CommitUnknown, Database, StoreUnavailable, Transaction

_log = logging.getLogger("doorkeep")

_RETRY_SECONDS = 0.25
_CLOSING_SECONDS = 5


class Correction(NamedTuple):
    admission: Admission
    change: Amounts


def _apply(corrections: list[Correction], transaction: Transaction) -> list[Correction]:
    """Each on the day on which its call was charged."""
    transaction.lock(*{s.quota.subject for each, _ in corrections for s in each.states})
    additions = Additions()
    for admission, change in corrections:
        for state in admission.states:
            additions.add(state, admission.route, change)
        if admission.hold:
            holds.release(transaction, admission.states, admission.hold)
    additions.store(transaction)
    return corrections


class Settlements:
    """Few can wait: while the store cannot be written, no further call is admitted."""

    def __init__(self, database: Database) -> None:
        self._commits = GroupCommit(database, _apply, attrgetter("admission.subject"))
        self._waiting: deque[Correction] = deque()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._give_up_at = float("inf")

    def settle(self, correction: Correction) -> None:
        if self._try(correction):
            return
        with self._lock:
            self._waiting.append(correction)
            if self._thread is None:
                self._thread = threading.Thread(target=self._retry, name="settlements", daemon=True)
                self._thread.start()

    def close(self) -> None:
        """Give those that wait a last few seconds."""
        self._give_up_at = time.monotonic() + _CLOSING_SECONDS
        if thread := self._thread:
            thread.join()

    def _try(self, correction: Correction) -> bool:
        """False if it has certainly not been stored."""
        try:
            self._commits.run(correction)
        except CommitUnknown as error:
            _warn(correction, f"may keep its reservation. {error}")
        except StoreUnavailable:
            return False
        return True

    def _retry(self) -> None:
        while correction := self._next():
            if self._try(correction):
                self._waiting.popleft()
            elif time.monotonic() < self._give_up_at:
                time.sleep(_RETRY_SECONDS)
            else:
                while self._waiting:
                    _warn(self._waiting.popleft(), "keeps its reservation: the store is down.")

    def _next(self) -> Correction | None:
        with self._lock:
            if not self._waiting:
                self._thread = None
                return None
            return self._waiting[0]


def _warn(correction: Correction, problem: str) -> None:
    admission = correction.admission
    _log.warning("A call of key=%s to route=%s %s", admission.subject, admission.route, problem)
