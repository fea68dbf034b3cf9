"""What the owner decides about groups. Every decision survives a power cut."""

from msgspec.structs import replace

from doorkeep.access.keys import applications, groups
from doorkeep.access.keys.decisions import grant
from doorkeep.access.keys.groups import Group
from doorkeep.access.keys.limits import LimitChanges
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.config.service import Access


def set_group(database: Database, settings: Access, name: str, changes: LimitChanges) -> Group:
    """Make the group or change it, and with it every member."""

    def work(transaction: Transaction) -> Group:
        transaction.lock(groups.subject(name))
        before = groups.find(transaction, name)
        group = replace(before or groups.draft(name, settings, transaction.now()), **changes)
        if group != before:
            groups.save(transaction, group)
            action = "changed" if before else "created"
            detail = f"each: {group.describe_limits()}; shared: {group.describe_shared_limits()}"
            applications.log_change(transaction, groups.subject(name), action, detail)
        return group

    return grant(database, work)
