"""The quota rules: pure functions of a quota, what it has used, and the time."""

from collections.abc import Sequence
from operator import attrgetter

from msgspec import Struct

from doorkeep.access.clock import DAY, SECOND, seconds_until
from doorkeep.errors import RequestError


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
    )


def end_of_day(day: int) -> int:
    return (day + 1) * DAY


def quota_error(states: Sequence[QuotaState], tokens: int) -> RequestError | None:
    """Of all limits that block one more request, the one with the longest wait."""
    blocks = [block for state in states for block in _blocks(state, tokens)]
    return max(blocks, key=attrgetter("until")).error() if blocks else None


def blocked_until(states: Sequence[QuotaState]) -> int:
    return max((block.until for state in states for block in _blocks(state, 0)), default=0)


def beyond_any_budget(quotas: list[Quota], tokens: int) -> RequestError | None:
    """Waiting would not help such a request, so it is not told to."""
    for quota in quotas:
        if quota.tokens is not None and tokens > quota.tokens:
            return RequestError(
                "invalid_request",
                f"the request could cost {tokens} tokens, and {quota.holder} may use "
                f"{quota.tokens} a day: shorten the prompt or lower max_tokens",
            )
    return None


def _blocks(state: QuotaState, tokens: int) -> list[_Block]:
    quota, blocks = state.quota, []
    if quota.per_day is not None and state.requests_today >= quota.per_day:
        limit = f"{quota.per_day} {quota.unit} per UTC day"
        blocks.append(_Block("daily_quota_exceeded", state, limit, state.day_ends_at))
    if tokens and quota.tokens is not None and state.tokens_today + tokens > quota.tokens:
        limit = f"{quota.tokens} tokens per UTC day, and the request could cost {tokens}"
        blocks.append(_Block("token_budget_exceeded", state, limit, state.day_ends_at))
    if quota.per_window is not None and state.in_window >= quota.per_window:
        limit = f"{quota.per_window} {quota.unit} in {quota.window_seconds} seconds"
        blocks.append(_Block("rate_limited", state, limit, state.window_frees_at))
    return blocks
