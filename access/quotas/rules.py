"""The quota rules: pure functions of a quota, what it has used, and the time."""

from collections.abc import Sequence
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from doorkeep.access.clock import DAY, SECOND, seconds_until
from doorkeep.cost import FREE, Cost
from doorkeep.errors import RequestError

# Nothing tells when a call in flight will end, so this is only when to ask again.
_HELD_TOKENS_WAIT = 2 * SECOND
# An answer is not squeezed below this by tokens that may soon come back.
_MIN_OUTPUT_TOKENS = 512


class Quota(Struct, frozen=True):
    """The limits on one subject. None is no limit."""

    subject: str
    # For messages: "this key", "your address".
    holder: str
    per_window: int | None = None
    per_day: int | None = None
    tokens: int | None = None
    window_seconds: int = 60
    unit: str = "requests"
    # Whether the daily totals are kept for the owner's usage report.
    reported: bool = False


class QuotaState(Struct, frozen=True):
    """What a quota has used at `now`."""

    quota: Quota
    now: int
    in_window: int = 0
    last_hit_number: int = 0
    # When the window next gains room.
    window_frees_at: int = 0
    requests_today: int = 0
    tokens_today: int = 0
    day_ends_at: int = 0
    # The part of `tokens_today` that calls in flight have reserved. Read only when it matters.
    tokens_held: int = 0


class _Block(Struct, frozen=True):
    code: str
    state: QuotaState
    limit: str
    until: int

    def error(self) -> RequestError:
        wait = seconds_until(self.until, self.state.now)
        message = f"{self.state.quota.holder} is limited to {self.limit}; try again in {wait} s"
        return RequestError(self.code, message, retry_after=wait)


def left(limit: int, used: int) -> int:
    return max(0, limit - used)


def hit_expiry(state: QuotaState) -> int:
    return state.now + state.quota.window_seconds * SECOND


def after_charge(state: QuotaState, tokens: int) -> QuotaState:
    return QuotaState(
        state.quota,
        state.now,
        state.in_window + 1,
        state.last_hit_number + 1,
        state.window_frees_at if state.in_window else hit_expiry(state),
        state.requests_today + 1,
        state.tokens_today + tokens,
        state.day_ends_at,
        state.tokens_held + tokens,
    )


def end_of_day(day: int) -> int:
    return (day + 1) * DAY


def affordable(states: Sequence[QuotaState], cost: Cost) -> Cost:
    """With its output lowered to what the budgets cover. It may still not fit."""
    free = free_soon = cost.output_tokens
    for state in states:
        if (budget := state.quota.tokens) is not None:
            free = min(free, _room_for_output(state, budget, cost))
            free_soon = min(free_soon, _room_once_settled(state, budget, cost))
    output = max(free, min(free_soon, _MIN_OUTPUT_TOKENS), 1)
    return replace(cost, output_tokens=output, output_is_flexible=False)


def quota_error(states: Sequence[QuotaState], cost: Cost = FREE) -> RequestError | None:
    """Of all limits that block one more request, the one with the longest wait."""
    blocks = []
    for state in states:
        blocks += _blocks(state, cost)
    return max(blocks, key=attrgetter("until")).error() if blocks else None


def blocked_until(states: Sequence[QuotaState]) -> int:
    return max((block.until for state in states for block in _blocks(state, FREE)), default=0)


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


def _room_for_output(state: QuotaState, budget: int, cost: Cost) -> int:
    inputs = cost.input_tokens if state.tokens_held else cost.least_input
    return budget - state.tokens_today - inputs


def _room_once_settled(state: QuotaState, budget: int, cost: Cost) -> int:
    """At best: if the calls in flight turn out to cost nothing."""
    return budget - state.tokens_today + state.tokens_held - cost.least_input


def _what_would_fit(output: int) -> str:
    return f"max_tokens of {output} would fit" if output > 0 else "the prompt alone is too long"


def _budget_block(state: QuotaState, budget: int, cost: Cost) -> _Block | None:
    if cost.output_tokens <= (room := _room_for_output(state, budget, cost)):
        return None
    limit = f"{budget} tokens per UTC day, of which {left(budget, state.tokens_today)} are left"
    limit += f" while calls in flight hold {state.tokens_held}" if state.tokens_held else ""
    limit += f"; the request could cost {cost.most}, and {_what_would_fit(room)}"
    may_fit_soon = cost.output_tokens <= _room_once_settled(state, budget, cost)
    until = state.now + _HELD_TOKENS_WAIT if may_fit_soon else state.day_ends_at
    return _Block("token_budget_exceeded", state, limit, until)


def _blocks(state: QuotaState, cost: Cost) -> list[_Block]:
    quota, blocks = state.quota, []
    if quota.per_day is not None and state.requests_today >= quota.per_day:
        limit = f"{quota.per_day} {quota.unit} per UTC day"
        blocks.append(_Block("daily_quota_exceeded", state, limit, state.day_ends_at))
    budget = quota.tokens
    is_metered = cost.input_tokens or cost.output_tokens
    if is_metered and budget is not None and (block := _budget_block(state, budget, cost)):
        blocks.append(block)
    if quota.per_window is not None and state.in_window >= quota.per_window:
        limit = f"{quota.per_window} {quota.unit} in {quota.window_seconds} seconds"
        blocks.append(_Block("rate_limited", state, limit, state.window_frees_at))
    return blocks
