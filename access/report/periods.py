"""The spans of days that the charts have a column for."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from operator import attrgetter
from typing import Literal

from doorkeep.access.clock import day_date

Unit = Literal["day", "week", "month"]

_MAX_DAYS_BY_UNIT: dict[Unit, int] = {"day": 92, "week": 92 * 7}


@dataclass(frozen=True)
class Period:
    first_day: int
    last_day: int

    @property
    def days(self) -> range:
        return range(self.first_day, self.last_day + 1)

    def __str__(self) -> str:
        first, last = day_date(self.first_day), day_date(self.last_day)
        end = f"{short_date(last)} {last.year}"
        if first == last:
            return end
        year = "" if first.year == last.year else f" {first.year}"
        return f"{short_date(first)}{year} to {end}"


@dataclass(frozen=True)
class Timeline:
    """Weeks start on Monday. The first and the last period may be cut short."""

    unit: Unit
    periods: list[Period]

    @classmethod
    def over(cls, span: Period) -> "Timeline":
        fitting = (unit for unit, most in _MAX_DAYS_BY_UNIT.items() if len(span.days) <= most)
        unit: Unit = next(fitting, "month")
        runs = (list(days) for _, days in groupby(span.days, lambda day: _start(day, unit)))
        return cls(unit, [Period(days[0], days[-1]) for days in runs])

    def index(self, day: int) -> int:
        return bisect_left(self.periods, day, key=attrgetter("last_day"))

    def label(self, period: Period) -> str:
        first = day_date(period.first_day)
        return f"{first:%b} {first.year}" if self.unit == "month" else short_date(first)


def short_date(day: date) -> str:
    return f"{day.day} {day:%b}"


def _start(day: int, unit: Unit) -> int:
    on = day_date(day)
    return day - {"day": 0, "week": on.weekday(), "month": on.day - 1}[unit]
