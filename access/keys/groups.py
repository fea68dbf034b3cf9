"""Groups of keys as they are stored."""

from itertools import starmap

from msgspec.structs import astuple

from doorkeep.access.keys.limits import KeyLimits, defaults, describe_budget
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

    def describe_shared_limits(self, currency: str = "") -> str:
        parts = [] if self.shared_tokens is None else [f"{self.shared_tokens:,} tokens a day"]
        if self.shared_budget is not None:
            parts.append(describe_budget(self.shared_budget, self.shared_period, currency))
        return " and ".join(parts) or "no limit"


_FIELDS = Group.__struct_fields__
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM key_groups"
_SAVE = f"""
    INSERT INTO key_groups ({", ".join(_FIELDS)}) VALUES ({", ".join("?" * len(_FIELDS))})
    ON CONFLICT (name) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _FIELDS)}"""


def subject(name: str) -> str:
    """What stands for the group in locks, quotas and the log."""
    return f"group:{name}"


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
