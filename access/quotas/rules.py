"""The quota rules: pure functions of a quota, what it has used, and the time."""

import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from doorkeep import money
from doorkeep.access.clock import SECOND, seconds_until
from doorkeep.access.quotas import periods
from doorkeep.access.quotas.states import Quota, QuotaState, left
from doorkeep.cost import FREE, Cost
from doorkeep.errors import RequestError

# Nothing tells when a call in flight will end, so this is only when to ask again.
_HELD_WAIT = 2 * SECOND
# An answer is not squeezed below this by tokens or money that may soon come back.
_MIN_OUTPUT_TOKENS = 512


class _Block(Struct, frozen=True):
    code: str
    state: QuotaState
    limit: str
    # None if waiting would not help.
    until: int | None

    def error(self) -> RequestError:
        wait = None if self.until is None else seconds_until(self.until, self.state.now)
        advice = "ask the owner for more" if wait is None else f"try again in {wait} s"
        message = f"{self.state.quota.holder} is limited to {self.limit}; {advice}"
        return RequestError(self.code, message, retry_after=wait)


class Room(Struct, frozen=True):
    """How many output tokens a budget has room for. Negative if not even for the rest of a call."""

    now: int
    # At best: if the calls in flight turn out to cost nothing.
    once_settled: int


def token_room(state: QuotaState, budget: int, cost: Cost) -> Room:
    free = budget - state.tokens_today
    inputs = cost.input_tokens if state.tokens_held else cost.least_input
    return Room(free - inputs, free + state.tokens_held - cost.least_input)


def money_room(state: QuotaState, budget: int, cost: Cost) -> Room:
    free = budget - state.spent
    return Room(cost.output_for(free), cost.output_for(free + state.money_held))


def affordable(states: Sequence[QuotaState], cost: Cost) -> Cost:
    """With its output lowered to what the budgets cover. It may still not fit."""
    rooms = [Room(cost.output_tokens, cost.output_tokens)]
    for state in states:
        if state.quota.tokens is not None:
            rooms.append(token_room(state, state.quota.tokens, cost))
        if state.quota.budget is not None and cost.money:
            rooms.append(money_room(state, state.quota.budget, cost))
    free, free_soon = min(room.now for room in rooms), min(room.once_settled for room in rooms)
    output = max(free, min(free_soon, _MIN_OUTPUT_TOKENS), 1)
    return replace(cost, output_tokens=output, output_is_flexible=False)


def quota_error(states: Sequence[QuotaState], cost: Cost = FREE) -> RequestError | None:
    """Of all limits that block one more request, the one with the longest wait."""
    blocks = []
    for state in states:
        blocks += _blocks(state, cost)
    return max(blocks, key=lambda block: block.until or math.inf).error() if blocks else None


def blocked_until(states: Sequence[QuotaState]) -> int:
    return max((block.until or 0 for state in states for block in _blocks(state, FREE)), default=0)


def beyond_any_budget(quotas: list[Quota], cost: Cost) -> RequestError | None:
    """Waiting would not help such a request, so it is not told to."""
    for quota in quotas:
        if quota.tokens is not None and cost.least > quota.tokens:
            return RequestError(
                "invalid_request",
                f"the request could cost {cost.least} tokens, and {quota.holder} may use "
                f"{quota.tokens} a day: {_what_would_fit(quota.tokens - cost.least_input)}",
            )
    return None


def _what_would_fit(output: int) -> str:
    return f"max_tokens of {output} would fit" if output > 0 else "the input alone is too long"


def _token_block(state: QuotaState, budget: int, cost: Cost) -> _Block | None:
    room = token_room(state, budget, cost)
    if cost.output_tokens <= room.now:
        return None
    limit = f"{budget} tokens per UTC day, of which {left(budget, state.tokens_today)} are left"
    limit += f" while calls in flight hold {state.tokens_held}" if state.tokens_held else ""
    limit += f"; the request could cost {cost.most}, and {_what_would_fit(room.now)}"
    may_fit_soon = cost.output_tokens <= room.once_settled
    until = state.now + _HELD_WAIT if may_fit_soon else state.day_ends_at
    return _Block("token_budget_exceeded", state, limit, until)


def _money_block(state: QuotaState, budget: int, cost: Cost) -> _Block:
    room, period = money_room(state, budget, cost), state.quota.period
    limit = f"{money.text(budget, cost.price.currency if cost.price else '')} {money.per(period)}"
    limit += f", of which {money.text(left(budget, state.spent))} is left"
    if state.money_held:
        limit += f" while calls in flight hold {money.text(state.money_held)}"
    limit += f"; the request could cost {money.text(cost.money)}"
    if room.now > 0:
        limit += f", and {_what_would_fit(room.now)}"
    until = periods.end_of(period, state.now) if cost.money <= budget else None
    if cost.output_tokens <= room.once_settled:
        until = state.now + _HELD_WAIT
    return _Block("budget_exceeded", state, limit, until)


def _blocks(state: QuotaState, cost: Cost) -> list[_Block]:
    quota, blocks = state.quota, []
    if quota.per_day is not None and state.requests_today >= quota.per_day:
        limit = f"{quota.per_day} {quota.unit} per UTC day"
        blocks.append(_Block("daily_quota_exceeded", state, limit, state.day_ends_at))
    if cost.money and quota.budget is not None and state.spent + cost.money > quota.budget:
        blocks.append(_money_block(state, quota.budget, cost))
    if (
        cost.most
        and quota.tokens is not None
        and (block := _token_block(state, quota.tokens, cost))
    ):
        blocks.append(block)
    if quota.per_window is not None and state.in_window >= quota.per_window:
        limit = f"{quota.per_window} {quota.unit} in {quota.window_seconds} seconds"
        blocks.append(_Block("rate_limited", state, limit, state.window_frees_at))
    return blocks
