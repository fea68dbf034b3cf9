"""What an adapter has to know about its provider."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import msgspec

from doorkeep.errors import RequestError
from doorkeep.models.llm.exchange import (
    Counts,
    Message,
    Part,
    Piece,
    Prompt,
    Text,
    Tool,
    ToolCall,
    ToolResult,
)
from doorkeep.models.llm.framing import Framing, ServerSentEvents
from doorkeep.models.llm.settings import LlmRoute
from doorkeep.replies import FinishReason

Json = dict[str, Any]

_check_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class ErrorInReply(Exception):
    """The provider answered 200 and then reported a failure. Its argument is never shown."""


class Provider(ABC):
    """An instance writes one call, reads its reply, and remembers how that ended."""

    framing: ClassVar[type[Framing]] = ServerSentEvents
    # The provider's name for each option that it takes as it is.
    option_names: ClassVar[Mapping[str, str]]
    # Options that it has no way to honour.
    lacks: ClassVar[tuple[str, ...]] = ()
    # Which earlier reasoning it takes back, by `Reasoning.source`.
    reasoning_sources: ClassVar[tuple[str, ...]]
    # Whether the reasoning that it shows is all that it bills.
    shows_all_reasoning: ClassVar[bool] = False
    finish_reasons: ClassVar[Mapping[str, FinishReason]]
    # Finish reasons that mean the answer is broken.
    failure_reasons: ClassVar[tuple[str, ...]] = ()

    model: str | None = None
    finish_reason: FinishReason | None = None
    stop_sequence: str | None = None
    gave_up = False
    # The stream's closing marker has arrived, so there is no need to wait for the connection.
    ended = False
    _has_called = False

    def __init__(self, route: LlmRoute, prompt: Prompt) -> None:
        self.route = route
        self.prompt = prompt
        self.options = prompt.options
        self.counts = Counts()

    @staticmethod
    @abstractmethod
    def path(model: str, stream: bool) -> str:
        """What follows the route's base URL."""

    @staticmethod
    def headers(api_key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {api_key}"} if api_key else {}

    @classmethod
    def check(cls, prompt: Prompt) -> None:
        """Refuse by name what the provider cannot honour."""
        for name in cls.lacks:
            if getattr(prompt.options, name) is not None:
                raise RequestError("invalid_input", f"{name} must be left out: this model has none")
        for part in prompt.parts:
            if isinstance(part, ToolCall) and not is_json_object(part.arguments):
                message = "this model needs each earlier tool call's arguments to be a JSON object"
                raise RequestError("invalid_input", message)

    @abstractmethod
    def body(self, stream: bool) -> Json:
        """The JSON request, which must carry the prompt's `max_tokens`."""

    @abstractmethod
    def read(self, data: bytes) -> list[Piece]:
        """The output in a whole reply, or in one event of a stream.

        Raises `ErrorInReply`, or `msgspec.DecodeError` for data in another format.
        """

    @property
    def withheld(self) -> str:
        """Output that has been read, but that `read` has not given."""
        return ""

    def plain_options(self) -> Json:
        options = self.options
        return {
            theirs: value
            for ours, theirs in self.option_names.items()
            if (value := getattr(options, ours)) is not None
        }

    def whole_call(self, id: str | None, name: str, arguments: object) -> list[Piece]:
        """For providers that cannot be told to make one call only: theirs ends after the first."""
        if self._has_called and self.options.parallel_tool_calls is False:
            return []
        self._has_called = True
        return [ToolCall(id or new_call_id(), name, msgspec.json.encode(arguments or {}).decode())]

    def finish(self, provider_reason: str | None) -> None:
        self.gave_up |= provider_reason in self.failure_reasons
        self.finish_reason = self.finish_reason or self.finish_reasons.get(
            provider_reason or "", "other"
        )


def new_call_id() -> str:
    return f"call_{os.urandom(12).hex()}"


def is_json_object(text: str) -> bool:
    try:
        _check_object(text)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def without_empty(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}


def joined_text(parts: Sequence[Part]) -> str:
    return "\n".join([part.text for part in parts if isinstance(part, Text)])


def function_tool(tool: Tool) -> Json:
    """In OpenAI's form, which Ollama shares."""
    function = without_empty(name=tool.name, description=tool.description, strict=tool.strict)
    return {"type": "function", "function": {**function, "parameters": tool.parameters}}


def results_in(turn: Message) -> list[ToolResult]:
    return [part for part in turn.parts if isinstance(part, ToolResult)]


def result_text(result: ToolResult) -> str:
    """For providers that have no field to mark a failure."""
    return f"Error: {result.text}" if result.is_error else result.text
