"""What developers do for themselves: apply, see their standing, rotate and revoke."""

from collections.abc import Callable

from doorkeep.access import allowances, applicants, applications, decisions, ledger
from doorkeep.access.admission import (
    Caller,
    Verdict,
    charge_all,
    not_approved,
    turn_away,
    unauthorized,
)
from doorkeep.access.applicants import Applicant
from doorkeep.access.applications import Application
from doorkeep.access.database import Database, Transaction
from doorkeep.access.quota import Standing
from doorkeep.config.service import Config

_Finder = Callable[[Transaction, str], Application | None]


class SelfService:
    def __init__(self, database: Database, config: Config) -> None:
        self._database = database
        self._config = config

    def admit_applicant(self, peer: str) -> Verdict:
        """Charge the POST. Only an application that gets stored counts as one."""
        posts = allowances.of_peer_posts(self._config, peer)
        stored = allowances.of_peer_applications(self._config, peer)
        return Verdict(self._database.write(lambda each: charge_all(each, [posts], [stored])))

    def apply(self, peer: str, applicant: Applicant) -> tuple[Application, str]:
        """The stored application and its key."""

        def work(transaction: Transaction) -> tuple[Application, str]:
            allowance = allowances.of_peer_applications(self._config, peer)
            if refusal := charge_all(transaction, [allowance]):
                raise refusal
            application = decisions.draft(self._config.access, transaction.now())
            applicants.insert(transaction, application.request_id, applicant)
            return application, applications.insert(transaction, application, "applied")

        return self._database.write(work, durable=True)

    def is_approved(self, key: str) -> bool:
        def work(transaction: Transaction) -> bool:
            found = applications.find_by_key(transaction, key)
            return found is not None and found.status_at(transaction.now()) == "approved"

        return self._database.read(work)

    def standing(self, key: str) -> tuple[Application, Applicant, Standing]:
        def work(transaction: Transaction) -> tuple[Application, Applicant, Standing]:
            application = _existing(applications.find_by_key(transaction, key))
            applicant = applicants.find(transaction, application.request_id)
            (standing,) = ledger.read_standings(transaction, [allowances.of_key(application)])
            return application, applicant, standing

        return self._database.write(work)

    def admit_to_rotate(self, caller: Caller) -> Verdict:
        return self._admit_holder(caller, applications.find_by_key, ("approved",))

    def admit_to_revoke(self, caller: Caller) -> Verdict:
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
            if spent := charge_all(
                transaction, [allowances.of_rotations(self._config, request_id)]
            ):
                raise spent
            days = self._config.access.replaced_key_days
            return applications.replace_key(transaction, request_id, "rotated", days)

        return self._database.write(work, durable=True)

    def revoke(self, request_id: str) -> None:
        def work(transaction: Transaction) -> None:
            application = applications.lock(transaction, request_id)
            decisions.set_status(transaction, application, "revoked", "by the key's holder")

        self._database.write(work, durable=True)

    def _admit_holder(self, caller: Caller, find: _Finder, statuses: tuple[str, ...]) -> Verdict:
        def work(transaction: Transaction) -> Verdict:
            found = find(transaction, caller.key) if caller.kind == "key" else None
            if found is None:
                return turn_away(transaction, self._config, caller.peer, unauthorized())
            status, subject = found.status_at(transaction.now()), found.request_id
            if status in statuses:
                return Verdict(subject=subject)
            return turn_away(transaction, self._config, caller.peer, not_approved(status), subject)

        return self._database.write(work)


def _find_by_any_secret(transaction: Transaction, key: str) -> Application | None:
    current = applications.find_by_key(transaction, key)
    return current or applications.find_by_replaced_key(transaction, key)


def _existing(application: Application | None) -> Application:
    if application is None:
        raise unauthorized()
    return application
