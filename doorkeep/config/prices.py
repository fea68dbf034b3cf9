"""A route's `price` table."""

from decimal import Decimal
from typing import Annotated

from msgspec import Struct
from msgspec.structs import asdict

from doorkeep import money
from doorkeep.cost import Price
from doorkeep.validation import Invalid, rule

# So that no count that a provider can report makes a cost that 64 bits cannot hold.
_MAX_PRICE = 10**6

Amount = Annotated[Decimal, rule(money.amount_rule(_MAX_PRICE))]


class Prices(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Of one request, and of a million tokens."""

    request: Amount | None = None
    input: Amount | None = None
    output: Amount | None = None
    cached_input: Amount | None = None

    def __post_init__(self) -> None:
        given = self.given()
        if given.get("cached_input", 0) > given.get("input", 0):
            # Which tokens come from a cache is known only afterwards, too late to reserve more.
            raise Invalid("cached_input", "needs an input price, and must not be above it")

    def given(self) -> dict[str, int]:
        """In billionths, by name."""
        amounts = asdict(self).items()
        return {name: _parse(name, amount) for name, amount in amounts if amount is not None}

    def to_price(self, currency: str) -> Price:
        given = self.given()
        return Price(**{"cached_input": given.get("input", 0), **given}, currency=currency)

    def problem(self, counted: tuple[str, ...]) -> str | None:
        """For a route that counts these tokens. None of them may be free by an oversight."""
        given = self.given().keys()
        allowed = ["request", *counted, *(["cached_input"] if "output" in counted else [])]
        if not given or given - {*allowed}:
            return f"takes {' or '.join(allowed)}, and nothing else on this kind of route"
        if given != {"request"} and (missing := [name for name in counted if name not in given]):
            return f"also needs {missing[0]}, which may be 0"
        return None


def _parse(name: str, amount: Decimal) -> int:
    try:
        return money.parse(amount, _MAX_PRICE)
    except ValueError as error:
        raise Invalid(name, str(error)) from None
