"""What developers do for themselves: apply, see their status, rotate and revoke."""

from collections.abc import Callable

from doorkeep.access.keys import applicants, applications, decisions
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.applications import Application
from doorkeep.access.quotas import ledger, policies
from doorkeep.access.quotas.admission import (
    Admission,
    Caller,
    charge_all,
    not_approved,
    reject_caller,
    unauthorized,
)
from doorkeep.access.quotas.rules import QuotaState
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.config.service import Config

_Finder = Callable[[Transaction, str], Application | None]


class SelfService:
    def __init__(self, database: Database, config: Config) -> None:
        self._database = database
        self._config = config

    def admit_applicant(self, peer: str) -> Admission:
        """Charge the POST. Only an application that gets stored counts as one."""
        posts = policies.of_peer_posts(self._config, peer)
        stored = policies.of_peer_applications(self._config, peer)
        return Admission(self._database.write(lambda each: charge_all(each, [posts], [stored])))

    def apply(self, peer: str, applicant: Applicant) -> tuple[Application, str]:
        """The stored application and its key."""

        def work(transaction: Transaction) -> tuple[Application, str]:
            quota = policies.of_peer_applications(self._config, peer)
            if error := charge_all(transaction, [quota]):
                raise error
            application = decisions.draft(self._config.access, transaction.now())
            applicants.insert(transaction, application.request_id, applicant)
            return application, applications.insert(transaction, application, "applied")

        return self._database.write(work, durable=True)

    def is_approved(self, key: str) -> bool:
        def work(transaction: Transaction) -> bool:
            found = applications.find_by_key(transaction, key)
            return found is not None and found.status_at(transaction.now()) == "approved"

        return self._database.read(work)

    def state(self, key: str) -> tuple[Application, Applicant, QuotaState]:
        def work(transaction: Transaction) -> tuple[Application, Applicant, QuotaState]:
            application = _existing(applications.find_by_key(transaction, key))
            applicant = applicants.find(transaction, application.request_id)
            (state,) = ledger.read_states(transaction, [policies.of_key(application)])
            return application, applicant, state

        return self._database.write(work)

    def admit_to_rotate(self, caller: Caller) -> Admission:
        return self._admit_holder(caller, applications.find_by_key, ("approved",))

    def admit_to_revoke(self, caller: Caller) -> Admission:
        """Ending a key must work whatever has been spent, and whoever has rotated it."""
        revocable = ("pending", "approved", "denied", "expired")
        return self._admit_holder(caller, _find_by_any_secret, revocable)

    def rotate(self, key: str) -> str:
        def work(transaction: Transaction) -> str:
            request_id = _existing(applications.find_by_key(transaction, key)).request_id
            transaction.lock(request_id)
            # Read again under the lock: of two parallel rotations, only one holds the key.
            application = _existing(applications.find_by_key(transaction, key))
            if (status := application.status_at(transaction.now())) != "approved":
                raise not_approved(status)
            if spent := charge_all(transaction, [policies.of_rotations(self._config, request_id)]):
                raise spent
            days = self._config.access.replaced_key_days
            return applications.replace_key(transaction, request_id, "rotated", days)

        return self._database.write(work, durable=True)

    def revoke(self, request_id: str) -> None:
        def work(transaction: Transaction) -> None:
            application = applications.lock(transaction, request_id)
            decisions.set_status(transaction, application, "revoked", "by the key's holder")

        self._database.write(work, durable=True)

    def _admit_holder(self, caller: Caller, find: _Finder, statuses: tuple[str, ...]) -> Admission:
        def work(transaction: Transaction) -> Admission:
            found = find(transaction, caller.key) if caller.kind == "key" else None
            if found is None:
                return reject_caller(transaction, self._config, caller.peer, unauthorized())
            status, subject = found.status_at(transaction.now()), found.request_id
            if status in statuses:
                return Admission(subject=subject)
            return reject_caller(
                transaction, self._config, caller.peer, not_approved(status), subject
            )

        return self._database.write(work)


def _find_by_any_secret(transaction: Transaction, key: str) -> Application | None:
    current = applications.find_by_key(transaction, key)
    return current or applications.find_by_replaced_key(transaction, key)


def _existing(application: Application | None) -> Application:
    if application is None:
        raise unauthorized()
    return application
