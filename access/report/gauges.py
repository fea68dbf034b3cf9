"""Budgets against their limits, as they stand now."""

from collections.abc import Iterable
from dataclasses import dataclass

from doorkeep.access.keys import applicants, applications, groups
from doorkeep.access.quotas import budgets, policies
from doorkeep.access.quotas.budgets import Budget
from doorkeep.access.stores.database import Transaction

_NEARLY_SPENT = 0.8


@dataclass(frozen=True)
class Gauge:
    name: str
    budget: Budget

    @property
    def part_used(self) -> float:
        return self.budget.used / self.budget.limit if self.budget.limit else 1

    @property
    def state(self) -> str:
        if not self.budget.remaining:
            return "spent"
        return "nearly-spent" if self.part_used >= _NEARLY_SPENT else "within"


@dataclass(frozen=True)
class Gauges:
    """The fullest first."""

    of_groups: list[Gauge]
    of_keys: list[Gauge]


def read_gauges(transaction: Transaction, group_name: str | None) -> Gauges:
    return Gauges(_of_groups(transaction, group_name), _of_keys(transaction, group_name))


def _of_groups(transaction: Transaction, group_name: str | None) -> list[Gauge]:
    chosen = [each for each in groups.find_all(transaction) if group_name in (None, each.name)]
    names = {groups.subject(each.name): each.name for each in chosen}
    found = budgets.read(transaction, [policies.of_group(each.name, each) for each in chosen])
    return _fullest_first(Gauge(names[each.subject], each) for each in found)


def _of_keys(transaction: Transaction, group_name: str | None) -> list[Gauge]:
    """Money only, since all keys have a budget of tokens. One that has ended shows if it spent."""
    keys = [
        each
        for each in applications.find_all(transaction, None, group_name)
        if each.budget is not None
    ]
    if not keys:
        return []
    now, people = transaction.now(), applicants.find_all(transaction, purposes=False)
    working = {each.request_id for each in keys if each.status_at(now) == "approved"}
    return _fullest_first(
        Gauge(people[each.subject].app_name, each)
        for each in budgets.read(transaction, [*map(policies.of_key, keys)])
        if each.unit == "money" and (each.used or each.subject in working)
    )


def _fullest_first(gauges: Iterable[Gauge]) -> list[Gauge]:
    return sorted(gauges, key=lambda gauge: -gauge.part_used)
