"""Giving back what the current periods have used. The usage report is left as it is."""

from collections.abc import Sequence

from msgspec.structs import replace

from doorkeep.access.clock import DAY
from doorkeep.access.quotas import alerts, budgets, daily_totals, periods
from doorkeep.access.quotas.states import Quota
from doorkeep.access.stores.database import Transaction

# In place of a route's name, which cannot start so.
_RESET = ":reset"
_IN_PERIOD = "WHERE subject = ? AND day BETWEEN ? AND ?"
_GIVE_BACK = "ON CONFLICT (subject, day) DO UPDATE SET given_back ="
_OF_GROUP = f"UPDATE spending SET given_back = cost {_IN_PERIOD}"
_OF_KEY = f"""
    INSERT INTO spending SELECT subject, day, 0, sum(cost) FROM usage {_IN_PERIOD}
    GROUP BY subject, day HAVING sum(cost) <> 0 {_GIVE_BACK} excluded.given_back"""
_KEEP_HELD = f"""
    INSERT INTO spending VALUES (?, ?, 0, ?)
    {_GIVE_BACK} spending.given_back + excluded.given_back"""


def reset(transaction: Transaction, quotas: Sequence[Quota]) -> None:
    """What calls in flight have reserved stays, since they are yet to be settled against it."""
    transaction.lock(*[quota.subject for quota in quotas])
    # Spending is read only for a budget, and one may be set later.
    budgeted = [replace(quota, budget=0) for quota in quotas]
    for state in budgets.read_use(transaction, budgeted):
        quota, today = state.quota, state.now // DAY
        subject, tokens = quota.subject, state.tokens_today - state.tokens_held
        transaction.execute("DELETE FROM hits WHERE subject = ?", (subject,))
        if state.requests_today or tokens:
            requests = state.requests_today
            daily_totals.add_tally(transaction, subject, today, _RESET, -requests, -tokens)
        days = periods.counted_days(quota.period, today)
        transaction.execute(_OF_GROUP if quota.is_group else _OF_KEY, (subject, *days))
        if state.money_held:
            transaction.execute(_KEEP_HELD, (subject, today, -state.money_held))
        if quota.is_group:
            alerts.clear(transaction, subject)
