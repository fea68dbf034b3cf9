"""The most that a call can cost, as its model states it and its budgets reserve it."""

from functools import cached_property

from msgspec import Struct


class Cost(Struct, frozen=True, dict=True):
    input_tokens: int = 0
    output_tokens: int = 0
    # The caller named no output limit, so a budget that covers less may lower it.
    output_is_flexible: bool = False
    # For a long prompt, whose bound lies far above its cost: a generous estimate. A budget with no
    # other call in flight needs room only for this, and then holds the whole bound all the same.
    likely_input_tokens: int | None = None
    # The longest that the call can wait and run, and so hold its tokens.
    max_seconds: int = 300

    @cached_property
    def most(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def least_input(self) -> int:
        return self.likely_input_tokens or self.input_tokens

    @property
    def least(self) -> int:
        """The smallest budget that lets the call go ahead."""
        return self.least_input + (1 if self.output_is_flexible else self.output_tokens)


FREE = Cost()
