"""Budgets of tokens and of money, as their holders and the owner are shown them."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from doorkeep import money
from doorkeep.access.clock import DAY
from doorkeep.access.quotas import daily_totals, holds, periods
from doorkeep.access.quotas.states import Quota, QuotaState, end_of_day, left
from doorkeep.access.stores.database import Transaction
from doorkeep.money import Period

Unit = Literal["money", "tokens"]

# Far below any store's limit on a statement's values.
_QUOTAS_AT_ONCE = 256


class Budget(Struct, frozen=True):
    subject: str
    is_shared: bool
    now: int
    unit: Unit
    period: Period
    limit: int
    used: int
    # The part of `used` that calls in flight have reserved.
    held: int

    @property
    def remaining(self) -> int:
        return left(self.limit, self.used)

    @property
    def resets_at(self) -> int | None:
        return periods.end_of(self.period, self.now)

    @property
    def amounts(self) -> tuple[int, int, int, int]:
        return self.limit, self.used, self.held, self.remaining

    def number(self, amount: int) -> float:
        """For JSON."""
        return money.number(amount) if self.unit == "money" else amount

    def text(self, amount: int) -> str:
        return money.text(amount) if self.unit == "money" else f"{amount:,}"

    def describe(self, currency: str) -> str:
        unit = currency if self.unit == "money" else "tokens"
        return f"{self.text(self.limit)} {unit} {money.per(self.period)}"


def in_states(states: Sequence[QuotaState]) -> list[Budget]:
    found = []
    for state in states:
        quota = state.quota
        whose = quota.subject, quota.is_group, state.now
        if quota.budget is not None:
            amounts = quota.budget, max(state.spent, 0), state.money_held
            found.append(Budget(*whose, "money", quota.period, *amounts))
        if quota.tokens is not None:
            amounts = quota.tokens, max(state.tokens_today, 0), state.tokens_held
            found.append(Budget(*whose, "tokens", "day", *amounts))
    return found


def binding(budgets: Sequence[Budget], unit: Unit) -> Budget | None:
    """The one that has the least left."""
    of_unit = (budget for budget in budgets if budget.unit == unit)
    return min(of_unit, key=attrgetter("remaining"), default=None)


def read(transaction: Transaction, quotas: Sequence[Quota]) -> list[Budget]:
    """Locks and writes nothing."""
    starts = range(0, len(quotas), _QUOTAS_AT_ONCE)
    batches = (quotas[start : start + _QUOTAS_AT_ONCE] for start in starts)
    return [budget for batch in batches for budget in in_states(read_use(transaction, batch))]


def read_use(transaction: Transaction, quotas: Sequence[Quota]) -> list[QuotaState]:
    """States with empty windows."""
    now, subjects = transaction.now(), [quota.subject for quota in quotas]
    used = daily_totals.add_up(subjects, daily_totals.ask_today(transaction, subjects, now))
    rows = daily_totals.ask_spent(transaction, quotas, now)
    spent, midnight = dict(rows.fetchall()) if rows else {}, end_of_day(now // DAY)
    states = [
        QuotaState(each, now, 0, 0, now, *used[each.subject], midnight, spent.get(each.subject, 0))
        for each in quotas
    ]
    return holds.with_held(transaction, states)
