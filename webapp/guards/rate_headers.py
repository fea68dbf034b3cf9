"""The RateLimit and RateLimit-Policy headers of the IETF draft. It has no unit for tokens."""

from doorkeep.access.clock import seconds_until
from doorkeep.access.quotas.rules import QuotaState, left


def rate_headers(state: QuotaState, *, refused: bool = False) -> dict[str, str]:
    quota = state.quota
    policies, states = [], []
    for name, limit, seconds, used, frees_at in (
        ("minute", quota.per_window, 60, state.in_window, state.window_frees_at),
        ("day", quota.per_day, 86_400, state.requests_today, state.day_ends_at),
    ):
        if limit is None:
            continue
        remaining = left(limit, used)
        # Beside a Retry-After, no reset may lie later than it does.
        reset = "" if refused and remaining else f";t={seconds_until(frees_at, state.now)}"
        policies.append(f'"{name}";q={limit};w={seconds}')
        states.append(f'"{name}";r={remaining}{reset}')
    return {"RateLimit-Policy": ", ".join(policies), "RateLimit": ", ".join(states)}
