"""An answer as a chat completion: whole, or in chunks."""

import time
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from doorkeep.models.llm.assembly import text_of
from doorkeep.models.llm.exchange import Answer, Outcome, Output, Piece, Reasoning, Text, ToolCall
from doorkeep.replies import FinishReason
from doorkeep.webapp.formats.llm.events import Json, StreamWriter, data_event
from doorkeep.webapp.formats.openai.call_ids import id_for_caller
from doorkeep.webapp.formats.openai.chat_request import ChatFunctionCall, ChatToolCall
from doorkeep.webapp.request_state import Charged, RequestState

ChatFinishReason = Literal["stop", "length", "content_filter", "tool_calls"]

# Clients with strict types know no other reasons.
_FINISH_REASONS: Mapping[FinishReason, ChatFinishReason] = {
    "stop": "stop",
    "length": "length",
    "refusal": "content_filter",
    "content_filter": "content_filter",
    "other": "stop",
}


class ChatAnswer(Struct, omit_defaults=True):
    role: Literal["assistant"]
    content: str | None
    refusal: str | None
    reasoning_content: str | None = None
    tool_calls: list[ChatToolCall] | None = None


class ChatChoice(Struct):
    """`native_finish_reason` is doorkeep's own, which tells a model's refusal from a filter."""

    index: int
    message: ChatAnswer
    finish_reason: ChatFinishReason
    native_finish_reason: FinishReason
    logprobs: None = None


class ChatUsage(Struct, omit_defaults=True):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: dict[str, int] | None = None
    completion_tokens_details: dict[str, int] | None = None


class ChatCompletion(Struct):
    """`usage` is null unless the provider gave both counts."""

    id: str
    created: int
    model: str
    object: Literal["chat.completion"]
    choices: list[ChatChoice]
    usage: ChatUsage | None
    charged: Charged | None


def completion(request: RequestState, answer: Answer) -> ChatCompletion:
    parts, text = answer.parts, answer.text
    calls = [
        ChatToolCall(
            id=id_for_caller(part, parts[:at]), function=ChatFunctionCall(part.name, part.arguments)
        )
        for at, part in enumerate(parts)
        if isinstance(part, ToolCall)
    ]
    message = ChatAnswer(
        "assistant",
        content=None if calls and not text else text,
        refusal=text if text and answer.outcome.finish_reason == "refusal" else None,
        reasoning_content="".join([x.text for x in parts if isinstance(x, Reasoning)]) or None,
        tool_calls=calls or None,
    )
    return ChatCompletion(
        **_heading(request),
        object="chat.completion",
        choices=[ChatChoice(0, message, _finish_reason(answer), answer.outcome.finish_reason)],
        usage=_usage(answer.outcome),
        charged=request.charged,
    )


class ChunkWriter(StreamWriter):
    _call_index = -1

    def begin(self) -> bytes:
        self._heading = {**_heading(self.request), "object": "chat.completion.chunk"}
        return self._chunk({"role": "assistant", "content": ""})

    def begin_part(self, first: Output) -> bytes:
        if not isinstance(first, ToolCall):
            return b""
        self._call_index += 1
        id, function = id_for_caller(first, self.parts), {"name": first.name, "arguments": ""}
        call = {"index": self._call_index, "id": id, "type": "function", "function": function}
        return self._chunk({"tool_calls": [call]})

    def continue_part(self, piece: Piece) -> bytes:
        if not (text := text_of(piece)):
            return b""
        if isinstance(piece, Text | Reasoning):
            return self._chunk(
                {"content" if isinstance(piece, Text) else "reasoning_content": text}
            )
        call = {"index": self._call_index, "function": {"arguments": text}}
        return self._chunk({"tool_calls": [call]})

    def end_part(self, part: Output) -> bytes:
        return b""

    def end(self, answer: Answer) -> bytes:
        native = answer.outcome.finish_reason
        reasons = {"finish_reason": _finish_reason(answer), "native_finish_reason": native}
        ending = self._chunk({}, reasons, charged=self.request.charged)
        if (options := self.request.body.stream_options) and options.include_usage:
            ending += data_event({**self._heading, "choices": [], "usage": _usage(answer.outcome)})
        return ending + b"data: [DONE]\n\n"

    def fail(self, error: Json) -> bytes:
        return data_event(error)

    def _chunk(self, delta: Json, reasons: Json | None = None, **more: object) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": None, "logprobs": None}
        return data_event({**self._heading, "choices": [choice | (reasons or {})], **more})


def _heading(request: RequestState) -> Json:
    return {"id": f"chatcmpl-{request.id}", "created": int(time.time()), "model": request.route}


def _finish_reason(answer: Answer) -> ChatFinishReason:
    return "tool_calls" if answer.awaits_results else _FINISH_REASONS[answer.outcome.finish_reason]


def _usage(outcome: Outcome) -> ChatUsage | None:
    counts = outcome.counts
    if counts.input is None or counts.output is None:
        return None
    return ChatUsage(
        counts.input,
        counts.output,
        counts.input + counts.output,
        {"cached_tokens": counts.cache_read} if counts.cache_read else None,
        {"reasoning_tokens": counts.reasoning} if counts.reasoning else None,
    )
