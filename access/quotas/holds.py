"""Which of a budget's tokens or money are only held by calls in flight, and so may soon come back.

The ledger has charged them already. Holds only tell them from what is spent for good, and they
lapse by themselves, since a worker that was killed settles nothing.
"""

import secrets
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from doorkeep.access.clock import SECOND
from doorkeep.access.quotas.states import QuotaState
from doorkeep.access.stores.database import Transaction
from doorkeep.access.stores.row_lists import for_rows, insert_rows
from doorkeep.cost import Cost

_ADD = "INSERT INTO holds VALUES {rows}"
_RELEASE = "DELETE FROM holds WHERE subject IN ({list}) AND expires_at = ? AND number = ?"
_HELD = """
    SELECT subject, CAST(sum(tokens) AS BIGINT), CAST(sum(cost) AS BIGINT) FROM holds
    WHERE subject IN ({list}) AND expires_at > ? GROUP BY subject"""


class Hold(Struct, frozen=True):
    expires_at: int
    number: int


def add(transaction: Transaction, states: Sequence[QuotaState], cost: Cost) -> Hold:
    hold = Hold(states[0].now + cost.max_seconds * SECOND, secrets.randbits(63))
    values = hold.expires_at, hold.number, cost.most, cost.money
    insert_rows(transaction, _ADD, [(subject, *values) for subject in _subjects(states)])
    return hold


def release(transaction: Transaction, states: Sequence[QuotaState], hold: Hold) -> None:
    if subjects := _subjects(states):
        values = [*subjects, hold.expires_at, hold.number]
        transaction.execute(for_rows(_RELEASE, len(subjects)), values)


def with_held(transaction: Transaction, states: Sequence[QuotaState]) -> list[QuotaState]:
    query = for_rows(_HELD, len(states))
    rows = transaction.execute(query, [*(each.quota.subject for each in states), states[0].now])
    held = {subject: amounts for subject, *amounts in rows.fetchall()}
    return [_holding(state, *held.get(state.quota.subject, (0, 0))) for state in states]


def is_short(states: Sequence[QuotaState], cost: Cost) -> bool:
    """Whether a budget lacks room for `cost`. Only then does it matter what is held."""
    tokens, money = cost.most, cost.money
    for state in states:
        quota = state.quota
        if tokens and quota.tokens is not None and state.tokens_today + tokens > quota.tokens:
            return True
        if money and quota.budget is not None and state.spent + money > quota.budget:
            return True
    return False


def _holding(state: QuotaState, tokens: int, money: int) -> QuotaState:
    # Some may have been reserved in the period before.
    tokens, money = min(tokens, state.tokens_today), min(money, state.spent)
    return replace(state, tokens_held=max(tokens, 0), money_held=max(money, 0))


def _subjects(states: Sequence[QuotaState]) -> list[str]:
    quotas = (state.quota for state in states)
    return [each.subject for each in quotas if each.tokens is not None or each.is_group]
