"""What a key's holder does alone: see its status and usage, rotate and revoke."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from doorkeep.access.clock import DAY
from doorkeep.access.keys import applicants, applications, decisions
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.applications import Application
from doorkeep.access.keys.known_keys import wait_until_known
from doorkeep.access.quotas import holds, ledger, policies, reports
from doorkeep.access.quotas.callers import Admission, Caller
from doorkeep.access.quotas.daily_totals import Amounts
from doorkeep.access.quotas.rejections import charge_all, not_approved, reject_caller, unknown_key
from doorkeep.access.quotas.screening import Screen
from doorkeep.access.quotas.states import QuotaState
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.config.service import Config

T = TypeVar("T")

HISTORY_DAYS = 366


class SelfService:
    def __init__(self, database: Database, config: Config, screen: Screen) -> None:
        self._database = database
        self._config = config
        self._screen = screen

    def find_approved(self, key: str) -> Application | None:
        def read(transaction: Transaction) -> tuple[Application | None, str | None]:
            found = applications.find_by_key(transaction, key)
            return found, found.status_at(transaction.now()) if found else None

        if not self._screen.keys.look_up(key):
            return None
        application, status = self._database.read(read)
        self._screen.keys.note(key, status)
        return application if status == "approved" else None

    def state(self, caller: Caller) -> tuple[Application, Applicant, list[QuotaState]]:
        def work(transaction: Transaction) -> tuple[Application, Applicant, list[QuotaState]]:
            application = _find(transaction, caller.key)
            applicant = applicants.find(transaction, application.request_id)
            states = ledger.read_states(transaction, policies.of_key_and_its_group(application))
            return application, applicant, holds.with_held(transaction, states)

        return self._look_up(caller, partial(self._database.write, work))

    def usage(self, caller: Caller) -> tuple[str, list[tuple[int, str, Amounts]]]:
        """The application's ID, and its totals by day and route."""

        def work(transaction: Transaction) -> tuple[str, list[tuple[int, str, Amounts]]]:
            request_id = _find(transaction, caller.key).request_id
            since = transaction.now() // DAY - HISTORY_DAYS + 1
            return request_id, reports.daily_usage(transaction, request_id, since)

        return self._look_up(caller, partial(self._database.read, work))

    def admit_to_rotate(self, caller: Caller) -> Admission:
        return self._admit_holder(caller, approved=True)

    def admit_to_revoke(self, caller: Caller) -> Admission:
        """Ending a key must work whatever has been spent."""
        return self._admit_holder(caller, approved=False)

    def rotate(self, key: str) -> str:
        def work(transaction: Transaction) -> str:
            application = _lock(transaction, key)
            request_id = application.request_id
            if (status := application.status_at(transaction.now())) != "approved":
                raise not_approved(status)
            quota = policies.of_rotations(self._config, request_id)
            if error := charge_all(transaction, [quota]).error:
                raise error
            return applications.replace_key(transaction, request_id, "rotated")

        new_key = self._database.write(work, durable=True)
        wait_until_known()
        return new_key

    def revoke(self, key: str) -> None:
        def work(transaction: Transaction) -> None:
            application = _lock(transaction, key)
            decisions.set_status(transaction, application, "revoked", "by the key's holder")

        self._database.write(work, durable=True)

    def _look_up(self, caller: Caller, ask_store: Callable[[], T]) -> T:
        if self._screen.keys.has(caller.key):
            return ask_store()
        return self._screen.in_turn(caller, ask_store, "read")

    def _admit_holder(self, caller: Caller, *, approved: bool) -> Admission:
        """Without `approved`, a key of any status but revoked is let in."""

        def work(transaction: Transaction) -> Admission:
            reject = partial(reject_caller, transaction, self._config, caller.peer)
            found = applications.find_by_key(transaction, caller.key)
            if found is None:
                return reject(*unknown_key(transaction, caller.key))
            status = found.status_at(transaction.now())
            if status == "revoked" or (approved and status != "approved"):
                return reject(not_approved(status), found.request_id)
            return Admission(subject=found.request_id)

        return self._screen.admit(caller, partial(self._database.write, work), approved=approved)


def _find(transaction: Transaction, key: str) -> Application:
    application = applications.find_by_key(transaction, key)
    if application is None:
        raise unknown_key(transaction, key)[0]
    return application


def _lock(transaction: Transaction, key: str) -> Application:
    transaction.lock(_find(transaction, key).request_id)
    # Read again under the lock: the key may have been replaced in the meantime.
    return _find(transaction, key)
