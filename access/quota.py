"""The quota rules: pure functions of an allowance, what it has used, and the time."""

from msgspec import Struct

from doorkeep.access.clock import DAY, SECOND, seconds_until
from doorkeep.errors import Refusal


class Allowance(Struct, frozen=True):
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


class Standing(Struct, frozen=True):
    """What an allowance has used at `now`."""

    allowance: Allowance
    now: int
    in_window: int = 0
    last_hit_number: int = 0
    # When the window next gains room.
    window_frees_at: int = 0
    requests_today: int = 0
    tokens_today: int = 0
    day_ends_at: int = 0


def left(limit: int, used: int) -> int:
    return max(0, limit - used)


def hit_expiry(standing: Standing) -> int:
    return standing.now + standing.allowance.window_seconds * SECOND


def after_charge(standing: Standing, tokens: int) -> Standing:
    return Standing(
        standing.allowance,
        standing.now,
        standing.in_window + 1,
        standing.last_hit_number + 1,
        standing.window_frees_at if standing.in_window else hit_expiry(standing),
        standing.requests_today + 1,
        standing.tokens_today + tokens,
        standing.day_ends_at,
    )


def end_of_day(day: int) -> int:
    return (day + 1) * DAY


def refusal_for(standings: list[Standing], tokens: int) -> Refusal | None:
    """Of all limits that block one more request, the one with the longest wait."""
    blocks = [block for standing in standings for block in _blocks(standing, tokens)]
    return max(blocks, key=lambda block: block.retry_after or 0) if blocks else None


def beyond_any_budget(allowances: list[Allowance], tokens: int) -> Refusal | None:
    """Waiting would not help such a request, so it is not told to."""
    for allowance in allowances:
        if allowance.tokens is not None and tokens > allowance.tokens:
            return Refusal(
                "invalid_request",
                f"the request could cost {tokens} tokens, and {allowance.holder} may use "
                f"{allowance.tokens} a day: shorten the prompt or lower max_tokens",
            )
    return None


def _blocks(standing: Standing, tokens: int) -> list[Refusal]:
    allowance, blocks = standing.allowance, []
    if allowance.per_day is not None and standing.requests_today >= allowance.per_day:
        limit = f"{allowance.per_day} {allowance.unit} per UTC day"
        blocks.append(_block("daily_quota_exceeded", standing, limit, standing.day_ends_at))
    if (
        tokens
        and allowance.tokens is not None
        and standing.tokens_today + tokens > allowance.tokens
    ):
        limit = f"{allowance.tokens} tokens per UTC day, and the request could cost {tokens}"
        blocks.append(_block("token_budget_exceeded", standing, limit, standing.day_ends_at))
    if allowance.per_window is not None and standing.in_window >= allowance.per_window:
        limit = f"{allowance.per_window} {allowance.unit} in {allowance.window_seconds} seconds"
        blocks.append(_block("rate_limited", standing, limit, standing.window_frees_at))
    return blocks


def _block(code: str, standing: Standing, limit: str, until: int) -> Refusal:
    wait = seconds_until(until, standing.now)
    message = f"{standing.allowance.holder} is limited to {limit}; try again in {wait} s"
    return Refusal(code, message, retry_after=wait)
