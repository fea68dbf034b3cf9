"""Ollama's own chat API."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from doorkeep.models.llm.exchange import (
    Effort,
    Message,
    Piece,
    Prompt,
    Reasoning,
    Text,
    TokenCount,
    ToolCall,
    images_in,
)
from doorkeep.models.llm.framing import Framing
from doorkeep.models.llm.providers.base import (
    ErrorInReply,
    Json,
    Provider,
    function_tool,
    joined_text,
    result_text,
    results_in,
    without_empty,
)
from doorkeep.models.llm.providers.ollama_grammar import CallGrammar
from doorkeep.models.llm.settings import LlmRoute

_PLAIN_OPTIONS = (
    *("temperature", "top_p", "top_k", "stop", "seed"),
    *("presence_penalty", "frequency_penalty"),
)
_THINK: Mapping[Effort | None, bool | str] = {
    None: True,
    "none": False,
    "minimal": "low",
    "low": "low",
    "medium": "medium",
    "high": "high",
    "xhigh": "high",
    "max": "high",
}


class _Function(Struct):
    name: str
    arguments: dict[str, Any] | None = None


class _Call(Struct):
    function: _Function
    id: str | None = None


class _Message(Struct):
    content: str = ""
    thinking: str | None = None
    tool_calls: list[_Call] | None = None


class _Reply(Struct):
    model: str | None = None
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: TokenCount | None = None
    eval_count: TokenCount | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Reply).decode


class Ollama(Provider):
    framing = Framing
    option_names: ClassVar = {name: name for name in _PLAIN_OPTIONS}
    lacks = ("verbosity",)
    reasoning_sources = ("",)
    shows_all_reasoning = True
    finish_reasons: ClassVar = {"stop": "stop", "length": "length"}

    def __init__(self, route: LlmRoute, prompt: Prompt) -> None:
        super().__init__(route, prompt)
        self._grammar = CallGrammar.if_needed(prompt)
        # Under that grammar, only the whole text tells whether it is a call.
        self._written: list[str] = []

    @staticmethod
    def path(model: str, stream: bool) -> str:
        return "/api/chat"

    def body(self, stream: bool) -> Json:
        prompt, options = self.prompt, self.options
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        tools = () if options.tool_choice == "none" else prompt.tools
        # Unasked, `think` is left out: told not to think, some models do so in their answer.
        is_asked = options.thinking or options.reasoning_level
        return {
            "model": self.route.model,
            "messages": system + [message for turn in prompt.turns for message in _messages(turn)],
            "stream": stream,
            "options": {**self.plain_options(), "num_predict": prompt.max_tokens},
            # Otherwise Ollama silently drops the start of a prompt that outgrows its context.
            "truncate": False,
            "shift": False,
            **({"think": _THINK[options.reasoning_level]} if is_asked else {}),
            **without_empty(tools=[function_tool(tool) for tool in tools], format=self._format()),
        }

    def _format(self) -> object:
        if self._grammar:
            return self._grammar.schema()
        output = self.options.response_format
        return output and (output.schema or "json")

    def read(self, data: bytes) -> list[Piece]:
        reply = _decode(data)
        if reply.error:
            raise ErrorInReply(reply.error)
        pieces = self._read_message(reply.message) if reply.message else []
        if reply.done:
            self.finish(reply.done_reason)
            self.model = reply.model
            self.counts.input, self.counts.output = reply.prompt_eval_count, reply.eval_count
            self.ended = True
            pieces += self._read_written()
        return pieces

    @property
    def withheld(self) -> str:
        return "".join(self._written)

    def _read_message(self, message: _Message) -> list[Piece]:
        pieces: list[Piece] = [Reasoning(message.thinking)] if message.thinking else []
        if self._grammar:
            self._written.append(message.content)
        elif message.content:
            pieces.append(Text(message.content))
        for call in message.tool_calls or ():
            pieces += self.whole_call(call.id, call.function.name, call.function.arguments)
        return pieces

    def _read_written(self) -> list[Piece]:
        text, self._written = self.withheld, []
        if self._grammar and (call := self._grammar.call_in(text)):
            return self.whole_call(None, call.name, call.arguments)
        return [Text(text)] if text else []


def _messages(turn: Message) -> Iterator[Json]:
    for result in results_in(turn):
        identity = {"tool_name": result.name, "tool_call_id": result.call_id}
        yield {"role": "tool", "content": result_text(result), **identity}
    text = joined_text(turn.parts)
    more = without_empty(
        thinking="".join(part.text for part in turn.parts if isinstance(part, Reasoning)),
        tool_calls=[_call(part) for part in turn.parts if isinstance(part, ToolCall)],
        images=[image.base64 for image in images_in(turn.parts)],
    )
    if text or more:
        yield {"role": turn.role, "content": text, **more}


def _call(call: ToolCall) -> Json:
    return {
        "id": call.id,
        "function": {"name": call.name, "arguments": msgspec.Raw(call.arguments)},
    }
