"""What a call can cost at most, what it did cost, and the prices that make money of both."""

from functools import cached_property

from msgspec import Struct

_MILLION = 10**6


class Charge(Struct, frozen=True):
    """The tokens that a call used."""

    input_tokens: int = 0
    output_tokens: int = 0
    is_estimate: bool = False
    # The part of the input that a provider read from its cache.
    cached_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Price(Struct, frozen=True):
    """In billionths: of a request, and of a million tokens. A call's sum is rounded up."""

    request: int = 0
    input: int = 0
    output: int = 0
    cached_input: int = 0
    currency: str = ""

    def of(self, charge: Charge) -> int:
        cached = charge.cached_tokens
        inputs = (charge.input_tokens - cached) * self.input + cached * self.cached_input
        return self.request - (-(inputs + charge.output_tokens * self.output) // _MILLION)


NO_CHARGE = Price()


class Cost(Struct, frozen=True, dict=True):
    """The most that a call can cost, as its model states it and its budgets reserve it."""

    input_tokens: int = 0
    output_tokens: int = 0
    # The caller named no output limit, so a budget that covers less may lower it.
    output_is_flexible: bool = False
    # For a long prompt, whose bound lies far above its cost: a generous estimate. A budget of
    # tokens with no other call in flight needs room only for this, and holds the bound even so.
    likely_input_tokens: int | None = None
    # The longest that the call can wait and run, and so hold its tokens.
    max_seconds: int = 300
    # None where a provider bills the owner at a price that doorkeep was not told.
    price: Price | None = NO_CHARGE

    @cached_property
    def most(self) -> int:
        return self.input_tokens + self.output_tokens

    @cached_property
    def money(self) -> int:
        return self.price.of(Charge(self.input_tokens, self.output_tokens)) if self.price else 0

    @property
    def least_input(self) -> int:
        return self.likely_input_tokens or self.input_tokens

    @property
    def least(self) -> int:
        """The smallest budget that lets the call go ahead."""
        return self.least_input + (1 if self.output_is_flexible else self.output_tokens)

    def output_for(self, money: int) -> int:
        """As many of its output tokens as `money` pays for. Negative if it fails before them."""
        price = self.price or NO_CHARGE
        spare = (money - price.request) * _MILLION - self.input_tokens * price.input
        if spare < 0:
            return -1
        return (
            min(self.output_tokens, spare // price.output) if price.output else self.output_tokens
        )


FREE = Cost()
