"""What the owner decides about groups. Every decision survives a power cut."""

from msgspec.structs import replace

from doorkeep.access.keys import applications, groups, invitations
from doorkeep.access.keys.groups import Group
from doorkeep.access.keys.known_keys import wait_until_known
from doorkeep.access.keys.limits import LimitChanges
from doorkeep.access.quotas import policies, resets
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.config.service import Access
from doorkeep.errors import DoorkeepError
from doorkeep.layout import counted


def set_group(database: Database, settings: Access, name: str, changes: LimitChanges) -> Group:
    """Make the group or change it, and with it every member."""

    def work(transaction: Transaction) -> Group:
        transaction.lock(groups.subject(name))
        before = groups.find(transaction, name)
        group = replace(before or groups.draft(name, settings, transaction.now()), **changes)
        if before is None:
            # An earlier group of this name may have left its spending behind.
            resets.reset(transaction, [replace(policies.of_group(name, group), period="total")])
        if group != before:
            groups.save(transaction, group)
            action = "changed" if before else "created"
            applications.log_change(transaction, groups.subject(name), action, group.describe())
        return group

    group = database.write(work, durable=True)
    if "last_day" in changes:
        # Workers learn from the log that a key which had expired works again.
        applications.record_outdated(database)
        wait_until_known()
    return group


def reset_shared(database: Database, name: str) -> None:
    def work(transaction: Transaction) -> None:
        resets.reset(transaction, [policies.of_group(name, groups.lock(transaction, name))])
        applications.log_change(transaction, groups.subject(name), "reset")

    database.write(work, durable=True)


def end_invitations(database: Database, name: str) -> int:
    """Returns how many there were."""
    return database.write(
        lambda each: invitations.end_all(each, groups.lock(each, name).name), durable=True
    )


def delete_group(database: Database, name: str) -> int:
    """Returns how many members it had. Working keys would lose its shared limits, so none may."""

    def work(transaction: Transaction) -> int:
        groups.lock(transaction, name)
        members, now = applications.find_all(transaction, group_name=name), transaction.now()
        if working := sum(each.status_at(now) == "approved" for each in members):
            raise DoorkeepError(
                f"{name} still has {counted(working, 'working key')}, so nothing was changed. End "
                f"them with `revoke --group {name}`, or move them with `approve ID... --group "
                "OTHER` or `approve ID... --no-group`."
            )
        invitations.end_all(transaction, name)
        groups.delete(transaction, name)
        applications.log_change(transaction, groups.subject(name), "deleted")
        return len(members)

    return database.write(work, durable=True)
