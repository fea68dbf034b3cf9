"""What the owner decides about applications. Every decision survives a power cut."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from doorkeep.access.clock import DAY
from doorkeep.access.keys import api_keys, applicants, applications, groups
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.applications import Application
from doorkeep.access.keys.groups import Group
from doorkeep.access.keys.known_keys import wait_until_known
from doorkeep.access.keys.limits import LIMIT_NAMES, LimitChanges, defaults
from doorkeep.access.quotas import policies, resets
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.config.service import Access
from doorkeep.errors import DoorkeepError
from doorkeep.replies import Status

T = TypeVar("T")

_ERASURES_AT_ONCE = 500


def draft(settings: Access, now: int) -> Application:
    """A pending application with the default limits."""
    limits, request_id = defaults(settings), api_keys.new_request_id()
    return Application(**limits, request_id=request_id, status="pending", created_at=now)


def new_approved(
    settings: Access, now: int, limits: LimitChanges, group: Group | None = None
) -> Application:
    """Not stored yet. The caller holds the lock of `group`."""
    return _approved(draft(settings, now), limits, group, now)


def issue(
    database: Database, settings: Access, applicant: Applicant, limits: LimitChanges
) -> tuple[Application, str]:
    def work(transaction: Transaction) -> tuple[Application, str]:
        group = _group_after(transaction, None, limits)
        application = new_approved(settings, transaction.now(), limits, group)
        applicants.insert(transaction, application.request_id, applicant)
        key = api_keys.new_key()
        applications.insert(transaction, application, key, "issued")
        return application, key

    return grant(database, work)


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
        group = _group_after(transaction, application.group_name, limits)
        approved = _approved(application, limits, group, transaction.now())
        if approved != application:
            action = "changed" if application.status == "approved" else "approved"
            applications.update(transaction, approved, action, approved.describe_limits())
        return approved

    def work(transaction: Transaction) -> list[tuple[Application, Application]]:
        return [
            (each, approve_one(transaction, each))
            for each in applications.lock_all(transaction, ids)
        ]

    return grant(database, work)


def change_limits(
    database: Database, ids: Sequence[str], limits: LimitChanges, *, skip_revoked: bool = False
) -> list[Application]:
    """Of all of them or, if that would change a status, of none."""

    def change_one(transaction: Transaction, application: Application) -> Application:
        _check_not_revoked(application)
        group, now = _group_after(transaction, application.group_name, limits), transaction.now()
        changed, status = _limited(application, limits, group), application.status_at(now)
        if changed.status_at(now) != status:
            _check_last_day(changed, now)
            raise DoorkeepError(
                f"{application.request_id} has expired, and `limits` changes no status. "
                "To let it work again, give `approve` the same options."
            )
        if changed != application:
            applications.update(transaction, changed, "changed", changed.describe_limits())
        return replace(changed, status=status)

    def work(transaction: Transaction) -> list[Application]:
        found = applications.lock_all(transaction, ids)
        chosen = [each for each in found if not (skip_revoked and each.status == "revoked")]
        return [change_one(transaction, each) for each in chosen]

    return database.write(work, durable=True)


def reset(database: Database, ids: Sequence[str]) -> int:
    """Returns how many keys the IDs name."""

    def work(transaction: Transaction) -> int:
        found = applications.lock_all(transaction, ids)
        resets.reset(transaction, [*map(policies.of_key, found)])
        for application in found:
            applications.log_change(transaction, application.request_id, "reset")
        return len(found)

    return database.write(work, durable=True)


def withdraw(database: Database, ids: Sequence[str], status: Status) -> list[Application]:
    """Deny or revoke. A revoked key stays revoked."""
    return database.write(
        lambda transaction: [
            set_status(transaction, each, status)
            for each in applications.lock_all(transaction, ids)
        ],
        durable=True,
    )


def reissue(database: Database, id: str) -> tuple[Application, str]:
    def work(transaction: Transaction) -> tuple[Application, str]:
        application = applications.lock(transaction, id)
        _check_not_revoked(application)
        key = applications.replace_key(transaction, application.request_id, "reissued")
        return replace(application, status=application.status_at(transaction.now())), key

    return grant(database, work)


def forget(database: Database, *ids: str) -> list[str]:
    """The IDs of all applications that had one of their contacts, these first."""

    def search(transaction: Transaction) -> list[str]:
        named = {applications.find_by_id(transaction, id).request_id for id in ids}
        contacts = [applicants.find(transaction, id).contact for id in named]
        found = {*applicants.with_contacts(transaction, *contacts)}
        found.update(id for id in named if applicants.has_personal_name(transaction, id))
        return sorted(found, key=lambda each: (each not in named, each))

    erased = database.read(search)
    # The named ones go last, so that a run that is cut short can be repeated.
    for start in reversed(range(0, len(erased), _ERASURES_AT_ONCE)):
        some = erased[start : start + _ERASURES_AT_ONCE]
        database.write(partial(applicants.erase, ids=some), durable=True)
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


def grant(database: Database, work: Callable[[Transaction], T]) -> T:
    """For whatever makes a key work."""
    result = database.write(work, durable=True)
    wait_until_known()
    return result


def _check_not_revoked(application: Application) -> None:
    if application.status == "revoked":
        raise DoorkeepError(
            f"{application.request_id} is revoked, and a revoked key never works again. "
            "Make a new one with the `issue` command."
        )


def _group_after(transaction: Transaction, name: str | None, limits: LimitChanges) -> Group | None:
    name = limits.get("group_name", name)
    return None if name is None else groups.lock(transaction, name)


def _limited(application: Application, limits: LimitChanges, group: Group | None) -> Application:
    """The limits that are given become its own. `group` gives it the others."""
    own = set() if limits.get("own_limits") == "" else application.own_names
    inherited = {name: getattr(group, name) for name in LIMIT_NAMES if group and name not in own}
    own |= limits.keys() & LIMIT_NAMES
    if "budget" in own:  # an amount means nothing without its period
        own.add("period")
    membership = {"group_name": group and group.name, "own_limits": ",".join(sorted(own))}
    return replace(application, **{**inherited, **limits, **membership})


def _approved(
    application: Application, limits: LimitChanges, group: Group | None, now: int
) -> Application:
    _check_not_revoked(application)
    approved = replace(_limited(application, limits, group), status="approved")
    _check_last_day(approved, now)
    return approved


def _check_last_day(application: Application, now: int) -> None:
    if application.last_day is not None and application.last_day < now // DAY:
        is_inherited = application.group_name and "last_day" not in application.own_names
        raise DoorkeepError(
            f"The {'group' if is_inherited else 'key'}'s last day, {application.expires}, has "
            "passed. Give a later --expires DATE, or --expires never."
        )
