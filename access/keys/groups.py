"""Groups of keys as they are stored."""

from itertools import starmap

from msgspec.structs import astuple

from doorkeep.access.keys.limits import (
    LIMIT_NAMES,
    KeyLimits,
    defaults,
    describe_budget,
    limit_in_force,
)
from doorkeep.access.stores.database import Transaction
from doorkeep.config.service import Access
from doorkeep.errors import DoorkeepError
from doorkeep.money import Period


class Group(KeyLimits, frozen=True, gc=False):
    """The limits of each member, and those that all members share."""

    name: str
    created_at: int
    shared_tokens: int | None = None
    shared_budget: int | None = None
    shared_period: Period = "month"

    def describe(self) -> str:
        """For the log."""
        shared = [] if self.shared_tokens is None else [f"{self.shared_tokens:,} tokens a day"]
        if self.shared_budget is not None:
            shared.append(describe_budget(self.shared_budget, self.shared_period, ""))
        return f"each: {self.describe_limits()}; shared: {' and '.join(shared) or 'no limit'}"


_FIELDS = Group.__struct_fields__
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM key_groups"
_SAVE = f"""
    INSERT INTO key_groups ({", ".join(_FIELDS)}) VALUES ({", ".join("?" * len(_FIELDS))})
    ON CONFLICT (name) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _FIELDS)}"""
_KEPT_LIMITS = ", ".join(f"{name} = {limit_in_force(name)}" for name in LIMIT_NAMES)
_RELEASE_MEMBERS = f"""
    UPDATE applications AS a SET group_name = NULL, {_KEPT_LIMITS}
    FROM key_groups AS g WHERE g.name = a.group_name AND g.name = ?"""


def subject(name: str) -> str:
    """What stands for the group in locks, quotas and the log."""
    return f"group:{name}"


def name_in(subject: str) -> str:
    return subject.removeprefix("group:")


def draft(name: str, settings: Access, now: int) -> Group:
    return Group(**defaults(settings), name=name, created_at=now)


def find(transaction: Transaction, name: str) -> Group | None:
    row = transaction.execute(f"{_SELECT} WHERE name = ?", (name,)).fetchone()
    return Group(*row) if row else None


def get(transaction: Transaction, name: str) -> Group:
    if group := find(transaction, name):
        return group
    raise DoorkeepError(
        f"There is no group named {name}. See `group list`, or make it with `group set {name}`."
    )


def lock(transaction: Transaction, name: str) -> Group:
    """Like `get`, and nobody changes or deletes the group until the transaction ends."""
    transaction.lock(subject(name))
    return get(transaction, name)


def find_all(transaction: Transaction) -> list[Group]:
    return [*starmap(Group, transaction.execute(f"{_SELECT} ORDER BY name").fetchall())]


def save(transaction: Transaction, group: Group) -> None:
    transaction.execute(_SAVE, astuple(group))


def delete(transaction: Transaction, name: str) -> None:
    """Its members keep the limits that they have from it."""
    transaction.execute(_RELEASE_MEMBERS, (name,))
    transaction.execute("DELETE FROM key_groups WHERE name = ?", (name,))
