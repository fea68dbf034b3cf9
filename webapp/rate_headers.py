"""The RateLimit and RateLimit-Policy headers of the IETF draft. It has no unit for tokens."""

from doorkeep.access.clock import seconds_until
from doorkeep.access.quota import Standing, left


def rate_headers(standing: Standing, *, refused: bool = False) -> dict[str, str]:
    allowance = standing.allowance
    policies, states = [], []
    for name, limit, seconds, used, frees_at in (
        ("minute", allowance.per_window, 60, standing.in_window, standing.window_frees_at),
        ("day", allowance.per_day, 86_400, standing.requests_today, standing.day_ends_at),
    ):
        if limit is None:
            continue
        remaining = left(limit, used)
        # Beside a Retry-After, no reset may lie later than it does.
        reset = "" if refused and remaining else f";t={seconds_until(frees_at, standing.now)}"
        policies.append(f'"{name}";q={limit};w={seconds}')
        states.append(f'"{name}";r={remaining}{reset}')
    return {"RateLimit-Policy": ", ".join(policies), "RateLimit": ", ".join(states)}
