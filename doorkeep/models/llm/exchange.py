"""What goes to a language model and what comes back, in no provider's or wire format's terms."""

from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from doorkeep.cost import Charge
from doorkeep.replies import FinishReason

TokenCount = Annotated[int, Meta(ge=0, le=2**31)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
JsonSchema = dict[str, Any]


# Streams pile up these pieces, which would set off ever longer garbage collections.
class Text(Struct, frozen=True, gc=False):
    text: str


class Image(Struct, frozen=True):
    media_type: str
    base64: str
    detail: str | None = None


class Reasoning(Struct, frozen=True, gc=False):
    text: str
    # Set where the provider needs this back in a tool loop. It says in which of its own forms.
    source: str = ""
    signature: str = ""


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    # JSON, as the model wrote it.
    arguments: str


class ToolResult(Struct, frozen=True):
    call_id: str
    name: str
    text: str
    images: tuple[Image, ...] = ()
    is_error: bool = False


Output = Text | Reasoning | ToolCall
Part = Output | Image | ToolResult
Role = Literal["user", "assistant"]


class Message(Struct, frozen=True):
    role: Role
    parts: tuple[Part, ...]


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: JsonSchema
    strict: bool = False


class NamedTool(Struct, frozen=True):
    name: str


class JsonOutput(Struct, frozen=True):
    """Without a schema, any JSON object will do."""

    schema: JsonSchema | None = None
    name: str = "output"
    strict: bool = False


class Thinking(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    type: Literal["enabled", "adaptive", "disabled"]
    budget_tokens: Annotated[int, Meta(ge=1, le=2**31)] | None = None
    display: Literal["summarized", "omitted"] | None = None


class Options(Struct, frozen=True, kw_only=True):
    """Only what the caller asked for is set. Refusals and the `drop` setting use these names."""

    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    stop: list[str] | None = None
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    verbosity: str | None = None
    tool_choice: Literal["none", "required"] | NamedTool | None = None
    parallel_tool_calls: Literal[False] | None = None
    response_format: JsonOutput | None = None
    # OpenAI's one setting turns reasoning on as well. Anthropic has the other two.
    reasoning_effort: Effort | None = None
    thinking: Thinking | None = None
    effort: Effort | None = None

    @property
    def given(self) -> list[str]:
        return [name for name in self.__struct_fields__ if getattr(self, name) is not None]

    @property
    def reasoning_level(self) -> Effort | None:
        """The last three as one level. None leaves it to the model."""
        match self.thinking:
            case Thinking(type="disabled"):
                return "none"
            case Thinking(budget_tokens=int(budget)) if not self.effort:
                return "low" if budget < 4096 else "medium" if budget < 16_384 else "high"
        return self.reasoning_effort or self.effort

    @property
    def asks_for_reasoning(self) -> bool:
        level = self.reasoning_level
        return level != "none" and bool(level or self.thinking)


class Prompt(Struct, frozen=True, kw_only=True, dict=True):
    # They alternate, and none is empty.
    turns: tuple[Message, ...]
    # None if the caller named no limit.
    max_tokens: int | None = None
    system: str = ""
    tools: tuple[Tool, ...] = ()
    options: Options = Options()

    @cached_property
    def parts(self) -> list[Part]:
        return [part for turn in self.turns for part in turn.parts]

    @property
    def images(self) -> list[Image]:
        return images_in(self.parts)


def images_in(parts: Iterable[Part]) -> list[Image]:
    images: list[Image] = []
    for part in parts:
        if isinstance(part, Image):
            images.append(part)
        elif isinstance(part, ToolResult):
            images += part.images
    return images


class Counts(Struct, kw_only=True):
    """As the provider reported them. Input includes the cache, and output includes reasoning."""

    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    reasoning: int | None = None


class Outcome(Struct, frozen=True):
    """How an answer ended. One that ends in tool calls has stopped like any other."""

    model: str
    finish_reason: FinishReason
    counts: Counts
    charge: Charge
    stop_sequence: str | None = None


class Answer(Struct, frozen=True):
    parts: list[Output]
    outcome: Outcome

    @property
    def text(self) -> str:
        return "".join([part.text for part in self.parts if isinstance(part, Text)])

    @property
    def awaits_results(self) -> bool:
        has_calls = any(isinstance(part, ToolCall) for part in self.parts)
        return has_calls and self.outcome.finish_reason in ("stop", "other")


class Arguments(Struct, frozen=True, gc=False):
    """More of the latest tool call's."""

    text: str


class KeepAlive(Struct, frozen=True):
    """The model has been quiet for a while."""


# A stream gives its parts one after the other, each in pieces, and then how it ended.
Piece = Output | Arguments
Event = Piece | KeepAlive | Outcome
