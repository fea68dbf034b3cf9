"""The RateLimit and RateLimit-Policy headers of the IETF draft. It has no unit for tokens."""

from functools import lru_cache

from doorkeep.access.clock import seconds_until
from doorkeep.access.quotas.rules import QuotaState, left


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


@lru_cache(maxsize=256)
def _policy(per_minute: int | None, per_day: int | None) -> str:
    policies = ("minute", per_minute, 60), ("day", per_day, 86_400)
    return ", ".join(f'"{name}";q={q};w={w}' for name, q, w in policies if q is not None)
