"""What the owner decides about applications. Every decision survives a power cut."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from doorkeep.access import applications, keys
from doorkeep.access.applications import Application, Status
from doorkeep.access.clock import DAY
from doorkeep.access.database import Database, Transaction
from doorkeep.config.service import Access
from doorkeep.errors import DoorkeepError

# New values for an application's rpm, daily, tokens, routes and last_day. Others stay as they are.
Terms = Mapping[str, Any]


def draft(
    settings: Access, now: int, app_name: str, contact: str = "", purpose: str = ""
) -> Application:
    """A pending application with the default limits."""
    return Application(
        request_id=keys.new_request_id(),
        app_name=app_name,
        contact=contact,
        purpose=purpose,
        status="pending",
        rpm=settings.rpm,
        daily=settings.daily,
        tokens=settings.tokens,
        routes=None,
        last_day=None,
        created_at=now,
    )


def issue(
    database: Database, settings: Access, app_name: str, terms: Terms
) -> tuple[Application, str]:
    def work(transaction: Transaction) -> tuple[Application, str]:
        now = transaction.now()
        application = _approved(draft(settings, now, app_name), terms, now)
        return application, applications.insert(transaction, application, "issued")

    return database.write(work, durable=True)


def approve(database: Database, ids: Sequence[str], terms: Terms) -> list[Application]:
    """All of them or, if one cannot be approved, none."""

    def approve_one(transaction: Transaction, application: Application) -> Application:
        approved = _approved(application, terms, transaction.now())
        if approved != application:
            action = "changed" if application.status == "approved" else "approved"
            applications.update(transaction, approved, action, approved.terms())
        return approved

    return database.write(
        lambda transaction: [approve_one(transaction, each) for each in _locked(transaction, ids)],
        durable=True,
    )


def withdraw(database: Database, ids: Sequence[str], status: Status) -> list[Application]:
    """Deny or revoke. A revoked key stays revoked."""
    return database.write(
        lambda transaction: [
            set_status(transaction, each, status) for each in _locked(transaction, ids)
        ],
        durable=True,
    )


def set_status(
    transaction: Transaction, application: Application, status: Status, detail: str = ""
) -> Application:
    if application.status in (status, "revoked"):
        return application
    changed = replace(application, status=status)
    applications.update(transaction, changed, status, detail)
    return changed


def _locked(transaction: Transaction, ids: Sequence[str]) -> list[Application]:
    whole_ids = dict.fromkeys(applications.find_by_id(transaction, id).request_id for id in ids)
    transaction.lock(*whole_ids)
    return [applications.find_by_id(transaction, id) for id in whole_ids]


def _approved(application: Application, terms: Terms, now: int) -> Application:
    if application.status == "revoked":
        raise DoorkeepError(
            f"{application.request_id} is revoked, and a revoked key never works again. "
            "Make a new one with the `issue` command."
        )
    approved = replace(application, status="approved", **terms)
    if approved.last_day is not None and approved.last_day < now // DAY:
        raise DoorkeepError(
            f"The key's last day, {approved.expires}, has passed. "
            "Give a later --expires DATE, or --expires never."
        )
    return approved
