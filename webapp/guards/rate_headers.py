"""The IETF draft's RateLimit headers. It has no unit for tokens or money, so those get ours."""

from functools import lru_cache

from doorkeep import money
from doorkeep.access.clock import seconds_until
from doorkeep.access.quotas.callers import Admission
from doorkeep.access.quotas.states import QuotaState, left

TOKENS_REMAINING, BUDGET_REMAINING = "X-Tokens-Remaining", "X-Budget-Remaining"


def rate_headers(state: QuotaState, *, refused: bool = False) -> dict[str, str]:
    quota, parts = state.quota, []
    for name, limit, used, frees_at in (
        ("minute", quota.per_window, state.in_window, state.window_frees_at),
        ("day", quota.per_day, state.requests_today, state.day_ends_at),
    ):
        if limit is not None:
            remaining = left(limit, used)
            # Beside a Retry-After, no reset may lie later than it does.
            reset = "" if refused and remaining else f";t={seconds_until(frees_at, state.now)}"
            parts.append(f'"{name}";r={remaining}{reset}')
    policy = _policy(quota.per_window, quota.per_day)
    return {"RateLimit-Policy": policy, "RateLimit": ", ".join(parts)}


def budget_headers(
    admission: Admission, more_tokens: int = 0, more_money: int = 0
) -> dict[str, str]:
    """What is left where there is the least. `more` is what the call cost above its reservation."""
    headers, states = {}, admission.states
    if admission.reserved.most and (
        tokens := [s.quota.tokens - s.tokens_today for s in states if s.quota.tokens is not None]
    ):
        headers[TOKENS_REMAINING] = str(left(min(tokens), more_tokens))
    if admission.reserved.money and (
        amounts := [s.quota.budget - s.spent for s in states if s.quota.budget is not None]
    ):
        headers[BUDGET_REMAINING] = money.text(left(min(amounts), more_money))
    return headers


@lru_cache(maxsize=256)
def _policy(per_minute: int | None, per_day: int | None) -> str:
    policies = ("minute", per_minute, 60), ("day", per_day, 86_400)
    return ", ".join(f'"{name}";q={q};w={w}' for name, q, w in policies if q is not None)
