"""The marks that a shared budget passes. Whichever worker claims one announces it, and no other."""

from collections.abc import Sequence
from typing import NamedTuple

from doorkeep.access.clock import DAY
from doorkeep.access.keys import groups
from doorkeep.access.quotas import budgets, periods, policies
from doorkeep.access.quotas.budgets import Budget
from doorkeep.access.quotas.rules import money_room, token_room
from doorkeep.access.quotas.states import QuotaState
from doorkeep.access.stores.database import Transaction
from doorkeep.cost import Cost

WARNING, SPENT = 80, 100

_KEY = "subject, unit, last_day, budget, percent"
_IS_THIS = f"({_KEY}) = (?, ?, ?, ?, ?)"
_NOTE = "INSERT INTO budget_alerts VALUES (?, ?, ?, ?, ?, 0) ON CONFLICT DO NOTHING"
_CURRENT = f"SELECT {_KEY}, is_sent FROM budget_alerts WHERE last_day >= ?"


class Alert(NamedTuple):
    budget: Budget
    percent: int

    @property
    def key(self) -> tuple[str, str, int, int, int]:
        """So a budget that is raised, or a new period, has its marks ahead of it again."""
        budget = self.budget
        _, last_day = periods.days_of(budget.period, budget.now // DAY)
        return budget.subject, budget.unit, last_day, budget.limit, self.percent


def note_refusal(transaction: Transaction, states: Sequence[QuotaState], cost: Cost) -> None:
    """Calls reserve their worst case, so a budget turns them away before the last of it is used.

    It then counts as spent, unless it was only one outsized call that did not fit.
    """
    for state in states:
        for budget in budgets.in_states([state]) if state.quota.is_group else ():
            if _turns_away(state, budget, cost) and _is_nearly_spent(budget, cost):
                transaction.execute(_NOTE, Alert(budget, SPENT).key)


def find_due(transaction: Transaction) -> list[Alert]:
    quotas = [policies.of_group(group.name, group) for group in groups.find_all(transaction)]
    limited = [each for each in quotas if each.budget is not None or each.tokens is not None]
    if not (shared := budgets.read(transaction, limited)):
        return []
    rows = transaction.execute(_CURRENT, (shared[0].now // DAY,)).fetchall()
    is_sent = {tuple(key): sent for *key, sent in rows}
    alerts = (Alert(budget, percent) for budget in shared for percent in (WARNING, SPENT))
    return [
        alert
        for alert in alerts
        if (alert.key in is_sent or _has_passed(*alert)) and not is_sent.get(alert.key)
    ]


def claim(transaction: Transaction, alert: Alert) -> bool:
    """False if another worker has."""
    transaction.lock(alert.budget.subject)
    transaction.execute(_NOTE, alert.key)
    query = f"UPDATE budget_alerts SET is_sent = 1 WHERE {_IS_THIS} AND is_sent = 0 RETURNING 1"
    return bool(transaction.execute(query, alert.key).fetchall())


def release(transaction: Transaction, alert: Alert) -> None:
    transaction.execute(f"UPDATE budget_alerts SET is_sent = 0 WHERE {_IS_THIS}", alert.key)


def clear(transaction: Transaction, subject: str) -> None:
    transaction.execute("DELETE FROM budget_alerts WHERE subject = ?", (subject,))


def _turns_away(state: QuotaState, budget: Budget, cost: Cost) -> bool:
    """Whatever the calls in flight turn out to cost."""
    wanted, room = (cost.money, money_room) if budget.unit == "money" else (cost.most, token_room)
    return wanted > 0 and room(state, budget.limit, cost).once_settled < cost.output_tokens


def _is_nearly_spent(budget: Budget, cost: Cost) -> bool:
    """A call without tokens has a fixed price, so its caller cannot have made it outsized."""
    return _has_passed(budget, WARNING if cost.most else 0)


def _has_passed(budget: Budget, percent: int) -> bool:
    settled = budget.used - budget.held
    return settled > 0 and settled * 100 >= budget.limit * percent
