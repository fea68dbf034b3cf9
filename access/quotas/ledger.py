"""Reading and charging quotas, inside a caller's transaction.

However many quotas there are, reading them takes two statements, and so does charging them. Money
adds one to read budgets, and one to charge groups.
"""

from collections.abc import Iterable, Sequence

from doorkeep.access.clock import DAY
from doorkeep.access.quotas import daily_totals, windows
from doorkeep.access.quotas.daily_totals import Additions, Amounts
from doorkeep.access.quotas.states import Quota, QuotaState, after_charge, end_of_day
from doorkeep.access.stores.database import Transaction
from doorkeep.cost import FREE, Cost


class Ledger:
    """Quotas that were locked and read at one instant. Charges stay in memory until `store`."""

    def __init__(
        self, transaction: Transaction, quotas: Iterable[Quota], costs: Iterable[Cost] = ()
    ) -> None:
        """Only what `costs` can depend on is read."""
        self.transaction = transaction
        distinct = [*{quota.subject: quota for quota in quotas}.values()]
        tokens = money = False
        for cost in costs:
            tokens, money = tokens or cost.most > 0, money or cost.money > 0
        self._stored = read_states(transaction, distinct, group_tokens=tokens, with_money=money)
        self._current = {state.quota.subject: state for state in self._stored}
        self._additions = Additions()

    def states(self, quotas: Sequence[Quota]) -> list[QuotaState]:
        return [self._current[quota.subject] for quota in quotas]

    def charge(
        self, states: Sequence[QuotaState], route: str, cost: Cost = FREE
    ) -> list[QuotaState]:
        """One request to each of these, which must be current."""
        charged, amounts = [], Amounts.reserved(cost)
        for state in states:
            self._current[state.quota.subject] = after = after_charge(state, cost)
            charged.append(after)
            self._additions.add(state, route, amounts)
        return charged

    def store(self) -> None:
        windows.store(self.transaction, zip(self._stored, self._current.values(), strict=True))
        self._additions.store(self.transaction)


def read_states(
    transaction: Transaction,
    quotas: Sequence[Quota],
    *,
    group_tokens: bool = True,
    with_money: bool = True,
) -> list[QuotaState]:
    """Lock the quotas and read them at one instant."""
    subjects = [quota.subject for quota in quotas]
    transaction.lock(*subjects)
    now = transaction.now()
    if with_money and not group_tokens:  # a group has nothing else that a fixed price depends on
        subjects = [quota.subject for quota in quotas if not quota.is_group]
    # All queries are made before any is fetched, so that a remote store answers in one trip.
    days = daily_totals.ask_today(transaction, subjects, now)
    hits = windows.ask_ends(transaction, subjects, now)
    money = daily_totals.ask_spent(transaction, quotas, now) if with_money else None
    used = daily_totals.add_up(subjects, days)
    ends = {row[0]: row for row in hits.fetchall()}
    spent = dict(money.fetchall()) if money else {}
    day_ends_at = end_of_day(now // DAY)
    return [
        QuotaState(
            quota,
            now,
            *windows.window(transaction, quota, now, ends[quota.subject]),
            *used[quota.subject],
            day_ends_at,
            spent.get(quota.subject, 0),
        )
        if quota.subject in used
        else QuotaState(quota, now, spent=spent.get(quota.subject, 0))
        for quota in quotas
    ]
