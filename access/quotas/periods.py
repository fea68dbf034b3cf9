"""The UTC days over which a budget counts."""

from calendar import monthrange
from functools import lru_cache

from doorkeep.access.clock import DAY, NEVER, day_date
from doorkeep.money import Period


def days_of(period: Period, today: int) -> tuple[int, int]:
    """The first and the last."""
    if period == "month":
        date = day_date(today)
        first = today - date.day + 1
        return first, first + monthrange(date.year, date.month)[1] - 1
    return (today, today) if period == "day" else (0, NEVER)


@lru_cache(maxsize=64)
def counted_days(period: Period, today: int) -> tuple[int, int]:
    """Tomorrow counts too, so that a clock that steps back over midnight opens no fresh period."""
    first, last = days_of(period, today)
    return first, max(last, today + 1)


def end_of(period: Period, now: int) -> int | None:
    return None if period == "total" else (days_of(period, now // DAY)[1] + 1) * DAY
