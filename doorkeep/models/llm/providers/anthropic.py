"""Anthropic's Messages API."""

import re
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from doorkeep.errors import RequestError
from doorkeep.models.llm.exchange import (
    Arguments,
    Image,
    Message,
    NamedTool,
    Part,
    Piece,
    Prompt,
    Reasoning,
    Text,
    TokenCount,
    Tool,
    ToolCall,
    ToolResult,
)
from doorkeep.models.llm.providers.base import ErrorInReply, Json, Provider, without_empty
from doorkeep.models.llm.settings import LlmRoute

# The sources of its reasoning, which are the types of its blocks.
THINKING, REDACTED_THINKING = "thinking", "redacted_thinking"

_NOT_IN_AN_ID = re.compile(r"[^A-Za-z0-9_-]")


class _Block(Struct):
    """A block of content, or a stream's change to a block or to the message."""

    type: str = ""
    text: str = ""
    thinking: str = ""
    signature: str | None = None
    data: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] | None = None
    partial_json: str = ""
    stop_reason: str | None = None
    stop_sequence: str | None = None


class _OutputDetails(Struct):
    thinking_tokens: TokenCount | None = None


class _Usage(Struct):
    input_tokens: TokenCount | None = None
    cache_creation_input_tokens: TokenCount | None = None
    cache_read_input_tokens: TokenCount | None = None
    output_tokens: TokenCount | None = None
    output_tokens_details: _OutputDetails | None = None


class _Reply(Struct):
    """A whole message, or an event of a stream."""

    type: str = "message"
    model: str | None = None
    content: list[_Block] | None = None
    stop_reason: str | None = None
    stop_sequence: str | None = None
    usage: _Usage | None = None
    message: "_Reply | None" = None
    content_block: _Block | None = None
    delta: _Block | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Reply).decode


class Anthropic(Provider):
    option_names: ClassVar = {
        "temperature": "temperature",
        "top_p": "top_p",
        "top_k": "top_k",
        "stop": "stop_sequences",
    }
    lacks = ("seed", "presence_penalty", "frequency_penalty", "verbosity")
    reasoning_sources = (THINKING, REDACTED_THINKING)
    finish_reasons: ClassVar = {
        "end_turn": "stop",
        "stop_sequence": "stop",
        "tool_use": "stop",
        "max_tokens": "length",
        "model_context_window_exceeded": "length",
        "refusal": "refusal",
    }
    failure_reasons = ("schema_enforcement_failed",)

    def __init__(self, route: LlmRoute, prompt: Prompt) -> None:
        super().__init__(route, prompt)
        self._uncached: int | None = None
        # Those that a streamed block began with. They stand unless pieces follow.
        self._first_arguments = ""
        # The type of the streamed block. Those of the provider's own tools are not passed on.
        self._block_type = ""

    @staticmethod
    def path(model: str, stream: bool) -> str:
        return "/v1/messages"

    @staticmethod
    def headers(api_key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01", **({"x-api-key": api_key} if api_key else {})}

    @classmethod
    def check(cls, prompt: Prompt) -> None:
        super().check(prompt)
        if (output := prompt.options.response_format) and output.schema is None:
            message = "this model has no json_object format: use json_schema"
            raise RequestError("invalid_input", message)

    def body(self, stream: bool) -> Json:
        prompt = self.prompt
        return {
            "model": self.route.model,
            "messages": [_message(turn) for turn in prompt.turns],
            "max_tokens": prompt.max_tokens,
            "stream": stream,
            **self.plain_options(),
            **without_empty(
                system=prompt.system,
                tools=[_tool(tool) for tool in prompt.tools],
                tool_choice=self._tool_choice(),
                thinking=self._thinking(),
                output_config=self._output_config(),
            ),
        }

    def _tool_choice(self) -> Json | None:
        choice, is_serial = self.options.tool_choice, self.options.parallel_tool_calls is False
        serial = without_empty(disable_parallel_tool_use=is_serial)
        if isinstance(choice, NamedTool):
            return {"type": "tool", "name": choice.name, **serial}
        if choice == "none":
            return {"type": "none"}
        return {"type": "any" if choice else "auto", **serial} if choice or serial else None

    def _thinking(self) -> object:
        if level := self.options.reasoning_effort:
            return {"type": "disabled" if level == "none" else "adaptive"}
        return self.options.thinking

    def _output_config(self) -> Json:
        output, level = self.options.response_format, self.options.reasoning_effort
        return without_empty(
            format=output and {"type": "json_schema", "schema": output.schema},
            effort=self.options.effort or {"none": None, "minimal": "low"}.get(level or "", level),
        )

    def read(self, data: bytes) -> list[Piece]:
        match reply := _decode(data):
            case _ if reply.error:
                raise ErrorInReply(reply.error)
            case _Reply(type="message", content=list(blocks)):
                self.model = reply.model
                self._end(reply, reply.usage)
                self.finish(None)
                return [piece for block in blocks for piece in _pieces(block)]
            case _Reply(type="message_start", message=_Reply() as message):
                self.model = message.model
                self._count(message.usage)
                # The count so far is no measure of the answer that follows.
                self.counts.output = None
            case _Reply(type="message_delta", delta=_Block() as delta):
                self._end(delta, reply.usage)
            case _Reply(type="message_stop"):
                self.finish(None)
                self.ended = True
        return self._read_block_event(reply)

    def _read_block_event(self, event: _Reply) -> list[Piece]:
        match event:
            case _Reply(type="content_block_start", content_block=_Block() as block):
                self._block_type = block.type
                if block.type != "tool_use":
                    return _pieces(block)
                self._first_arguments = _arguments(block)
                return [ToolCall(block.id, block.name, "")]
            case _Reply(type="content_block_delta", delta=_Block() as delta):
                if not (delta.partial_json and self._block_type == "tool_use"):
                    return _pieces(delta)
                self._first_arguments = ""
                return [Arguments(delta.partial_json)]
            case _Reply(type="content_block_stop") if self._first_arguments:
                arguments, self._first_arguments = self._first_arguments, ""
                return [Arguments(arguments)]
        return []

    def _end(self, ending: _Reply | _Block, usage: _Usage | None) -> None:
        self._count(usage)
        if ending.stop_reason:
            self.finish(ending.stop_reason)
            self.stop_sequence = ending.stop_sequence

    def _count(self, usage: _Usage | None) -> None:
        """Each count is a running total, and an event may repeat only some of them."""
        counts, usage = self.counts, usage or _Usage()
        self._uncached = _latest(self._uncached, usage.input_tokens)
        counts.cache_read = _latest(counts.cache_read, usage.cache_read_input_tokens)
        counts.cache_write = _latest(counts.cache_write, usage.cache_creation_input_tokens)
        counts.output = _latest(counts.output, usage.output_tokens)
        if details := usage.output_tokens_details:
            counts.reasoning = details.thinking_tokens
        if self._uncached is not None:
            counts.input = self._uncached + (counts.cache_read or 0) + (counts.cache_write or 0)


def _latest(old: int | None, new: int | None) -> int | None:
    return old if new is None else new


def _pieces(block: _Block) -> list[Piece]:
    match block.type:
        case "text" | "text_delta" if block.text:
            return [Text(block.text)]
        case "thinking" | "thinking_delta" | "signature_delta" if block.thinking or block.signature:
            return [Reasoning(block.thinking, THINKING, block.signature or "")]
        case "redacted_thinking":
            return [Reasoning("", REDACTED_THINKING, block.data)]
        case "tool_use":
            return [ToolCall(block.id, block.name, _arguments(block))]
    return []


def _arguments(block: _Block) -> str:
    return msgspec.json.encode(block.input or {}).decode()


def _tool(tool: Tool) -> Json:
    described = without_empty(name=tool.name, description=tool.description, strict=tool.strict)
    return {**described, "input_schema": tool.parameters}


def _message(turn: Message) -> Json:
    match turn.parts:
        case [Text(text)]:
            return {"role": turn.role, "content": text}
    parts = sorted(turn.parts, key=lambda part: not isinstance(part, ToolResult))
    return {"role": turn.role, "content": [_block(part) for part in parts]}


def _block(part: Part) -> Json:
    match part:
        case Text(text):
            return {"type": "text", "text": text}
        case Image(media_type, data):
            source = {"type": "base64", "media_type": media_type, "data": data}
            return {"type": "image", "source": source}
        case Reasoning(_, source_name, signature) if source_name == REDACTED_THINKING:
            return {"type": "redacted_thinking", "data": signature}
        case Reasoning(text, _, signature):
            return {"type": "thinking", "thinking": text, "signature": signature}
        case ToolCall(id, name, arguments):
            call = {"id": _NOT_IN_AN_ID.sub("_", id), "name": name, "input": msgspec.Raw(arguments)}
            return {"type": "tool_use", **call}
        case ToolResult(id, _, text, images, is_error):
            blocks = [*map(_block, [Text(text)] if text else []), *map(_block, images)]
            result = without_empty(content=blocks if images else text, is_error=is_error)
            return {"type": "tool_result", "tool_use_id": _NOT_IN_AN_ID.sub("_", id), **result}
