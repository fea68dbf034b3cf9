"""The limits that a key has, and that a group gives each of its members."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from doorkeep import money
from doorkeep.access.clock import day_text
from doorkeep.config.service import Access
from doorkeep.money import Period

# New values by field, of an `Application` or a `Group`. The other fields stay as they are.
LimitChanges = Mapping[str, Any]


class KeyLimits(Struct, frozen=True, gc=False):
    rpm: int
    daily: int
    tokens: int
    # Names joined by commas, or None for every route.
    routes: str | None
    last_day: int | None
    budget: int | None
    period: Period

    @property
    def route_names(self) -> list[str] | None:
        return None if self.routes is None else self.routes.split(",")

    @property
    def expires(self) -> str | None:
        return None if self.last_day is None else day_text(self.last_day)

    def describe_limits(self, currency: str = "") -> str:
        parts = [f"{self.rpm:,} a minute", f"{self.daily:,} a day", f"{self.tokens:,} tokens a day"]
        if self.budget is not None:
            parts.append(describe_budget(self.budget, self.period, currency))
        names = self.route_names
        parts.append("every route" if names is None else f"only {', '.join(names)}")
        if self.expires:
            parts.append(f"through {self.expires}")
        return ", ".join(parts)


LIMIT_NAMES = KeyLimits.__struct_fields__


def defaults(settings: Access) -> LimitChanges:
    numbers = settings.rpm, settings.daily, settings.tokens
    return asdict(KeyLimits(*numbers, routes=None, last_day=None, budget=None, period="month"))


def limit_in_force(name: str) -> str:
    """In SQL, for an application `a` and its group `g`."""
    is_own = f"g.name IS NULL OR a.own_limits LIKE '%{name}%'"
    return f"CASE WHEN {is_own} THEN a.{name} ELSE g.{name} END"


def describe_budget(budget: int, period: Period, currency: str) -> str:
    return f"a budget of {money.text(budget, currency)} {money.per(period)}"
