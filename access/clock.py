"""The store's units of time: microseconds and days since 1970, in UTC."""

import time
from collections.abc import Callable
from datetime import date, timedelta
from functools import lru_cache

SECOND = 1_000_000
DAY = 86_400 * SECOND
# What ended at midnight stays ended if the clock steps back by up to this much.
MIDNIGHT_GRACE = 3600 * SECOND
# A day that no date reaches.
NEVER = 10**9

Clock = Callable[[], int]

_EPOCH = date(1970, 1, 1)


def system_clock() -> int:
    return time.time_ns() // 1000


def seconds_until(moment: int, now: int) -> int:
    """Rounded up and at least 1, so that waiting this long is always enough."""
    return max(1, -((now - moment) // SECOND))


def day_number(day: date) -> int:
    return (day - _EPOCH).days


def day_date(day: int) -> date:
    return _EPOCH + timedelta(days=day)


@lru_cache(maxsize=4096)
def day_text(day: int) -> str:
    return day_date(day).isoformat()


def moment_text(moment: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment // SECOND))
