"""The most that a call can cost, as its model states it and its budgets reserve it."""

from msgspec import Struct


class Cost(Struct, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0
    # The caller named no output limit, so a budget that covers less may lower it.
    output_is_flexible: bool = False

    @property
    def most(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def least(self) -> int:
        return self.input_tokens + 1 if self.output_is_flexible else self.most


FREE = Cost()
