"""What the owner decides about applications. Every decision survives a power cut."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from doorkeep.access.clock import DAY
from doorkeep.access.keys import api_keys, applicants, applications
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.applications import Application
from doorkeep.access.keys.known_keys import wait_until_known
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.config.service import Access
from doorkeep.errors import DoorkeepError
from doorkeep.replies import Status

T = TypeVar("T")
# New values for an application's rpm, daily, tokens, routes and last_day. Others stay as they are.
LimitChanges = Mapping[str, Any]


def draft(settings: Access, now: int) -> Application:
    """A pending application with the default limits."""
    return Application(
        request_id=api_keys.new_request_id(),
        status="pending",
        rpm=settings.rpm,
        daily=settings.daily,
        tokens=settings.tokens,
        routes=None,
        last_day=None,
        created_at=now,
    )


def issue(
    database: Database, settings: Access, app_name: str, limits: LimitChanges
) -> tuple[Application, str]:
    def work(transaction: Transaction) -> tuple[Application, str]:
        now = transaction.now()
        application = _approved(draft(settings, now), limits, now)
        applicants.insert(transaction, application.request_id, Applicant(app_name))
        return application, applications.insert(transaction, application, "issued")

    return _grant(database, work)


def approve(
    database: Database, ids: Sequence[str], limits: LimitChanges, *, reinstate: bool = False
) -> list[tuple[Application, Application]]:
    """Each one before and after. All of them or, if one cannot be approved, none.

    A denied one can be only with `reinstate`.
    """

    def approve_one(transaction: Transaction, application: Application) -> Application:
        if application.status == "denied" and not reinstate:
            raise DoorkeepError(
                f"{application.request_id} is denied, so nothing was changed. Leave it out, or "
                "reinstate it with an `approve` that names no other."
            )
        approved = _approved(application, limits, transaction.now())
        if approved != application:
            action = "changed" if application.status == "approved" else "approved"
            applications.update(transaction, approved, action, approved.describe_limits())
        return approved

    def work(transaction: Transaction) -> list[tuple[Application, Application]]:
        return [(each, approve_one(transaction, each)) for each in _locked(transaction, ids)]

    return _grant(database, work)


def withdraw(database: Database, ids: Sequence[str], status: Status) -> list[Application]:
    """Deny or revoke. A revoked key stays revoked."""
    return database.write(
        lambda transaction: [
            set_status(transaction, each, status) for each in _locked(transaction, ids)
        ],
        durable=True,
    )


def reissue(database: Database, id: str) -> tuple[Application, str]:
    def work(transaction: Transaction) -> tuple[Application, str]:
        application = applications.lock(transaction, id)
        _check_not_revoked(application)
        key = applications.replace_key(transaction, application.request_id, "reissued")
        return replace(application, status=application.status_at(transaction.now())), key

    return _grant(database, work)


def forget(database: Database, id: str) -> list[str]:
    """The IDs of all applications that had this one's contact, itself first."""

    def search(transaction: Transaction) -> list[str]:
        request_id = applications.find_by_id(transaction, id).request_id
        found = applicants.with_contacts(
            transaction, applicants.find(transaction, request_id).contact
        )
        return sorted(found, key=lambda each: each != request_id)

    erased = database.read(search)
    database.write(lambda transaction: applicants.erase(transaction, erased), durable=True)
    # Also when there was nothing left to erase: an earlier run may have been cut short here.
    database.scrub("applicants")
    return erased


def set_status(
    transaction: Transaction, application: Application, status: Status, detail: str = ""
) -> Application:
    if application.status in (status, "revoked"):
        return application
    changed = replace(application, status=status)
    applications.update(transaction, changed, status, detail)
    return changed


def _grant(database: Database, work: Callable[[Transaction], T]) -> T:
    """For whatever makes a key work."""
    result = database.write(work, durable=True)
    wait_until_known()
    return result


def _locked(transaction: Transaction, ids: Sequence[str]) -> list[Application]:
    whole_ids = dict.fromkeys(applications.find_by_id(transaction, id).request_id for id in ids)
    transaction.lock(*whole_ids)
    return [applications.find_by_id(transaction, id) for id in whole_ids]


def _check_not_revoked(application: Application) -> None:
    if application.status == "revoked":
        raise DoorkeepError(
            f"{application.request_id} is revoked, and a revoked key never works again. "
            "Make a new one with the `issue` command."
        )


def _approved(application: Application, limits: LimitChanges, now: int) -> Application:
    _check_not_revoked(application)
    approved = replace(application, status="approved", **limits)
    if approved.last_day is not None and approved.last_day < now // DAY:
        raise DoorkeepError(
            f"The key's last day, {approved.expires}, has passed. "
            "Give a later --expires DATE, or --expires never."
        )
    return approved
