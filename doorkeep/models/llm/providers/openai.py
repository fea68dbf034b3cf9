"""OpenAI's chat completions, which vLLM, llama.cpp and many others also speak."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from doorkeep.models.llm.assembly import text_of
from doorkeep.models.llm.exchange import (
    Image,
    JsonOutput,
    Message,
    NamedTool,
    Piece,
    Prompt,
    Reasoning,
    Text,
    TokenCount,
    ToolCall,
    images_in,
)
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
from doorkeep.models.llm.providers.openai_calls import GOOGLE_SIGNATURE, CallDelta, CallSequencer
from doorkeep.models.llm.settings import LlmRoute

# Servers differ on the field for reasoning, and refuse the other, so it goes back as it came.
_REASONING_FIELDS = ("reasoning_content", "reasoning")
_PLAIN_OPTIONS = (
    *("temperature", "top_p", "top_k", "stop", "seed", "presence_penalty", "frequency_penalty"),
    *("verbosity", "parallel_tool_calls"),
)


class _Part(Struct):
    type: str = "text"
    text: str = ""
    thinking: "str | list[_Part]" = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[CallDelta] | None = None


class _Choice(Struct):
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None


class _Details(Struct):
    cached_tokens: TokenCount | None = None
    cache_write_tokens: TokenCount | None = None
    reasoning_tokens: TokenCount | None = None


class _Usage(Struct):
    prompt_tokens: TokenCount | None = None
    completion_tokens: TokenCount | None = None
    total_tokens: TokenCount | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class _Reply(Struct):
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Reply).decode


class OpenAi(Provider):
    option_names: ClassVar = {name: name for name in _PLAIN_OPTIONS}
    reasoning_sources = (*_REASONING_FIELDS, GOOGLE_SIGNATURE)
    # OpenAI shows none, and the servers that do show it all.
    shows_all_reasoning = True
    finish_reasons: ClassVar = {
        "stop": "stop",
        "tool_calls": "stop",
        "length": "length",
        "model_length": "length",
        "content_filter": "content_filter",
        "refusal": "refusal",
    }
    failure_reasons = ("error", "abort", "insufficient_system_resource")
    _refused = False

    def __init__(self, route: LlmRoute, prompt: Prompt) -> None:
        super().__init__(route, prompt)
        self._calls = CallSequencer()
        # Text that came in the middle of a tool call.
        self._later: list[Piece] = []

    @staticmethod
    def path(model: str, stream: bool) -> str:
        return "/chat/completions"

    @classmethod
    def check(cls, prompt: Prompt) -> None:
        """It has every option, and takes arguments as text."""

    def body(self, stream: bool) -> Json:
        route, prompt, options = self.route, self.prompt, self.options
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        choice: Any = options.tool_choice
        if isinstance(choice, NamedTool):
            choice = {"type": "function", "function": {"name": choice.name}}
        return {
            "model": route.model,
            "messages": system + _messages(prompt.turns),
            route.ceiling_field: prompt.max_tokens,
            **self.plain_options(),
            **without_empty(
                tools=[function_tool(tool) for tool in prompt.tools],
                tool_choice=choice,
                response_format=options.response_format and _format(options.response_format),
                reasoning_effort=options.reasoning_level,
                stream=stream,
                stream_options=(
                    stream and "stream_options" not in route.drop and {"include_usage": True}
                ),
            ),
        }

    def read(self, data: bytes) -> list[Piece]:
        if data == b"[DONE]":
            self.finish(None)
            self.ended = True
            return self._in_order([])
        reply = _decode(data)
        if reply.usage:
            self._count(reply.usage)
        if reply.error:
            raise ErrorInReply(reply.error)
        self.model = reply.model or self.model
        return self._read_choice(reply.choices[0]) if reply.choices else []

    @property
    def withheld(self) -> str:
        return self._calls.withheld + "".join(map(text_of, self._later))

    def _read_choice(self, choice: _Choice) -> list[Piece]:
        message = choice.message or choice.delta or _Message()
        self._refused |= bool(message.refusal)
        if choice.finish_reason or choice.message:
            self.finish("refusal" if self._refused else choice.finish_reason)
        pieces = _texts(message)
        if not (message.tool_calls or self._calls.is_open):
            return pieces
        if self._calls.is_open:
            self._later += pieces
            pieces = []
        for position, delta in enumerate(message.tool_calls or ()):
            delta.index = position if choice.message else delta.index
            self._calls.add(delta)
        return self._in_order(pieces)

    def _in_order(self, pieces: list[Piece]) -> list[Piece]:
        pieces += self._calls.take(to_the_end=self.finish_reason is not None)
        if not self._calls.is_open:
            pieces += self._later
            self._later = []
        return pieces

    def _count(self, usage: _Usage) -> None:
        counts = self.counts
        counts.input, counts.output = usage.prompt_tokens, usage.completion_tokens
        if usage.prompt_tokens and usage.total_tokens:
            # Some compatible servers count reasoning in the total only.
            billed = usage.total_tokens - usage.prompt_tokens
            counts.output = max(billed, usage.completion_tokens or 0)
        if details := usage.prompt_tokens_details:
            counts.cache_read = details.cached_tokens
            counts.cache_write = details.cache_write_tokens
        if details := usage.completion_tokens_details:
            counts.reasoning = details.reasoning_tokens


def _texts(message: _Message) -> list[Piece]:
    pieces: list[Piece] = []
    if message.reasoning_content:
        pieces.append(Reasoning(message.reasoning_content, "reasoning_content"))
    elif message.reasoning:
        pieces.append(Reasoning(message.reasoning, "reasoning"))
    content = message.content or message.refusal
    if isinstance(content, list):
        pieces += [piece for piece in map(_piece, content) if piece.text]
    elif content:
        pieces.append(Text(content))
    return pieces


def _piece(part: _Part) -> Text | Reasoning:
    if part.type != "thinking":
        return Text(part.text)
    thought = part.thinking
    return Reasoning(thought if isinstance(thought, str) else "".join(p.text for p in thought))


def _messages(turns: Sequence[Message]) -> list[Json]:
    messages: list[Json] = []
    for turn in turns:
        if len(turn.parts) == 1 and type(part := turn.parts[0]) is Text and part.text:  # most turns
            messages.append({"role": turn.role, "content": part.text})
        elif turn.role == "assistant":
            messages.append(_assistant_message(turn))
        else:
            messages += _user_messages(turn)
    return messages


def _user_messages(turn: Message) -> Iterator[Json]:
    for result in results_in(turn):
        yield {"role": "tool", "tool_call_id": result.call_id, "content": result_text(result)}
    if images_in(turn.parts):
        yield {"role": "user", "content": list(_parts_with_images(turn))}
    elif text := joined_text(turn.parts):
        yield {"role": "user", "content": text}


def _parts_with_images(turn: Message) -> Iterator[Json]:
    """A tool's message holds text only, so its images come here too."""
    for part in turn.parts:
        if isinstance(part, Text):
            yield {"type": "text", "text": part.text}
        yield from map(_image, images_in([part]))


def _image(image: Image) -> Json:
    url = f"data:{image.media_type};base64,{image.base64}"
    return {"type": "image_url", "image_url": without_empty(url=url, detail=image.detail)}


def _assistant_message(turn: Message) -> Json:
    message: Json = {"role": "assistant", "content": joined_text(turn.parts) or None}
    signed: Json = {}
    for part in turn.parts:
        if isinstance(part, Reasoning) and part.source == GOOGLE_SIGNATURE:
            signed = {"extra_content": {"google": {"thought_signature": part.signature}}}
        elif isinstance(part, Reasoning):
            message[part.source] = message.get(part.source, "") + part.text
        elif isinstance(part, ToolCall):
            function = {"name": part.name, "arguments": part.arguments}
            call = {"id": part.id, "type": "function", "function": function, **signed}
            message.setdefault("tool_calls", []).append(call)
            signed = {}
    return message


def _format(output: JsonOutput) -> Json:
    if output.schema is None:
        return {"type": "json_object"}
    described = {**without_empty(name=output.name, strict=output.strict), "schema": output.schema}
    return {"type": "json_schema", "json_schema": described}
