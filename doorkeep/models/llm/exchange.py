"""What goes to a language model and what comes back, in no provider's terms."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from doorkeep.replies import FinishReason

TokenCount = Annotated[int, Meta(ge=0, le=2**31)]
SAMPLING_OPTIONS = ("temperature", "top_p", "stop", "seed", "presence_penalty", "frequency_penalty")

# A chat template wraps each message in a role name and a few marker tokens.
_TOKENS_PER_MESSAGE = 8


class Message(Struct, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str


class Prompt(Struct, frozen=True, kw_only=True):
    turns: tuple[Message, ...]
    max_tokens: int
    system: str | None = None
    # Only those of SAMPLING_OPTIONS that the caller asked for.
    sampling: Mapping[str, Any] = {}

    @property
    def messages(self) -> tuple[Message, ...]:
        return (Message("system", self.system), *self.turns) if self.system else self.turns

    def max_total_tokens(self, template_tokens: int) -> int:
        """An upper bound that needs no tokenizer: no token is shorter than a byte."""
        sizes = (len(message.content.encode()) + _TOKENS_PER_MESSAGE for message in self.messages)
        return template_tokens + sum(sizes) + self.max_tokens


class Outcome(Struct, frozen=True):
    """How an answer ended. A count that the provider left out is None."""

    model: str
    finish_reason: FinishReason
    input_tokens: int | None
    output_tokens: int | None

    @property
    def total_tokens(self) -> int | None:
        # No prompt is free: servers that do not count fill in zeros.
        if not self.input_tokens or self.output_tokens is None:
            return None
        return self.input_tokens + self.output_tokens


class Answer(Struct, frozen=True):
    text: str
    outcome: Outcome


# A stream is pieces of text, and then how it ended.
Event = str | Outcome
