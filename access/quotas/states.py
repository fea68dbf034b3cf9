"""A quota, and what it has used at one instant."""

from msgspec import Struct

from doorkeep.access.clock import DAY, SECOND
from doorkeep.cost import Cost
from doorkeep.money import Period


class Quota(Struct, frozen=True):
    """The limits on one subject. None is no limit."""

    subject: str
    # For messages: "this key", "your address".
    holder: str
    per_window: int | None = None
    per_day: int | None = None
    tokens: int | None = None
    # Money, in each `period`.
    budget: int | None = None
    period: Period = "month"
    window_seconds: int = 60
    unit: str = "requests"
    # Whether the daily totals are kept for the owner's usage report, and under which group.
    reported: bool = False
    group_name: str = ""
    # A group's tokens and money are counted also without a limit, which may be set later.
    is_group: bool = False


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
    # Money, in the budget's period. This and the next two are read only when they matter.
    spent: int = 0
    # The parts of `tokens_today` and `spent` that calls in flight have reserved.
    tokens_held: int = 0
    money_held: int = 0


def left(limit: int, used: int) -> int:
    return max(0, limit - used)


def hit_expiry(state: QuotaState) -> int:
    return state.now + state.quota.window_seconds * SECOND


def after_charge(state: QuotaState, cost: Cost) -> QuotaState:
    tokens, money = cost.most, cost.money
    return QuotaState(
        state.quota,
        state.now,
        state.in_window + 1,
        state.last_hit_number + 1,
        state.window_frees_at if state.in_window else hit_expiry(state),
        state.requests_today + 1,
        state.tokens_today + tokens,
        state.day_ends_at,
        state.spent + money,
        state.tokens_held + tokens,
        # Without tokens, the price is certain.
        state.money_held + (money if tokens else 0),
    )


def end_of_day(day: int) -> int:
    return (day + 1) * DAY
