"""Which of a budget's tokens are only held by calls in flight, and so may soon come back.

The ledger has charged them already. Holds only decide how long a refused call is told to wait, and
they lapse by themselves, since a worker that was killed settles nothing.
"""

import random
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from doorkeep.access.clock import SECOND
from doorkeep.access.quotas.rules import QuotaState
from doorkeep.access.stores.database import Transaction
from doorkeep.cost import Cost

_ADD = "INSERT INTO hits (subject, expires_at, number) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
_RELEASE = "DELETE FROM hits WHERE subject = ? AND expires_at = ? AND number = ?"
_HELD = "SELECT CAST(sum(number) AS BIGINT) FROM hits WHERE subject = ? AND expires_at > ?"


class Hold(Struct, frozen=True):
    """Kept beside each budget's hits, and pruned with them."""

    expires_at: int
    tokens: int


def add(transaction: Transaction, states: Sequence[QuotaState], cost: Cost) -> Hold:
    # The offset tells apart equal calls of one instant.
    hold = Hold(states[0].now + cost.max_seconds * SECOND + random.randrange(SECOND), cost.most)
    for subject in _subjects(states):
        transaction.execute(_ADD, (subject, hold.expires_at, hold.tokens))
    return hold


def release(transaction: Transaction, states: Sequence[QuotaState], hold: Hold) -> None:
    for subject in _subjects(states):
        transaction.execute(_RELEASE, (subject, hold.expires_at, hold.tokens))


def with_held_tokens(transaction: Transaction, state: QuotaState, wanted: int) -> QuotaState:
    """The store is asked only if the budget has no room for `wanted`."""
    budget = state.quota.tokens
    if budget is None or state.tokens_today + wanted <= budget:
        return state
    (held,) = transaction.execute(_HELD, (*_subjects([state]), state.now)).fetchone()
    # Some may have been reserved before midnight.
    return replace(state, tokens_held=min(held or 0, state.tokens_today))


def _subjects(states: Sequence[QuotaState]) -> Iterator[str]:
    return (f"held:{each.quota.subject}" for each in states if each.quota.tokens is not None)
