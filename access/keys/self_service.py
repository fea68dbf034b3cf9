"""What developers do for themselves: apply, see their status, rotate and revoke."""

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
    unknown_key,
)
from doorkeep.access.quotas.rules import QuotaState
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.config.service import Config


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
            application = _find(transaction, key)
            applicant = applicants.find(transaction, application.request_id)
            (state,) = ledger.read_states(transaction, [policies.of_key(application)])
            return application, applicant, state

        return self._database.write(work)

    def admit_to_rotate(self, caller: Caller) -> Admission:
        return self._admit_holder(caller, ("approved",))

    def admit_to_revoke(self, caller: Caller) -> Admission:
        """Ending a key must work whatever has been spent."""
        revocable = ("pending", "approved", "denied", "expired")
        return self._admit_holder(caller, revocable)

    def rotate(self, key: str) -> str:
        def work(transaction: Transaction) -> str:
            application = _lock(transaction, key)
            request_id = application.request_id
            if (status := application.status_at(transaction.now())) != "approved":
                raise not_approved(status)
            if spent := charge_all(transaction, [policies.of_rotations(self._config, request_id)]):
                raise spent
            return applications.replace_key(transaction, request_id, "rotated")

        return self._database.write(work, durable=True)

    def revoke(self, key: str) -> None:
        def work(transaction: Transaction) -> None:
            application = _lock(transaction, key)
            decisions.set_status(transaction, application, "revoked", "by the key's holder")

        self._database.write(work, durable=True)

    def _admit_holder(self, caller: Caller, statuses: tuple[str, ...]) -> Admission:
        def work(transaction: Transaction) -> Admission:
            found = (
                applications.find_by_key(transaction, caller.key) if caller.kind == "key" else None
            )
            if found is None:
                why, subject = unknown_key(transaction, caller.key)
                return reject_caller(transaction, self._config, caller.peer, why, subject)
            status, subject = found.status_at(transaction.now()), found.request_id
            if status in statuses:
                return Admission(subject=subject)
            return reject_caller(
                transaction, self._config, caller.peer, not_approved(status), subject
            )

        return self._database.write(work)


def _find(transaction: Transaction, key: str) -> Application:
    application = applications.find_by_key(transaction, key)
    if application is None:
        raise unknown_key(transaction, key)[0]
    return application


def _lock(transaction: Transaction, key: str) -> Application:
    transaction.lock(_find(transaction, key).request_id)
    # Read again under the lock: the key may have been replaced in the meantime.
    return _find(transaction, key)
