"""An answer as Anthropic's message: whole, or as events."""

from collections.abc import Mapping
from typing import Literal

import msgspec
from msgspec import Struct

from doorkeep.errors import RequestError
from doorkeep.models.llm.assembly import text_of
from doorkeep.models.llm.exchange import Answer, Outcome, Output, Piece, Reasoning, Text, ToolCall
from doorkeep.models.llm.providers.anthropic import REDACTED_THINKING
from doorkeep.replies import FinishReason
from doorkeep.webapp.formats.anthropic.request import (
    RedactedThinkingBlock,
    ReplyBlock,
    TextBlock,
    ThinkingBlock,
    ToolUseBlock,
)
from doorkeep.webapp.formats.anthropic.signatures import signature_of
from doorkeep.webapp.formats.llm.events import Json, StreamWriter, named_event
from doorkeep.webapp.request_state import Charged, RequestState

StopReason = Literal["end_turn", "stop_sequence", "max_tokens", "tool_use", "refusal"]

_STOP_REASONS: Mapping[FinishReason, StopReason] = {
    "stop": "end_turn",
    "length": "max_tokens",
    "refusal": "refusal",
    "content_filter": "refusal",
    "other": "end_turn",
}


class MessageUsage(Struct):
    """What was charged, since the format has no way to say that a count is unknown."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0


class MessageReply(Struct, kw_only=True):
    id: str
    type: Literal["message"] = "message"
    role: Literal["assistant"] = "assistant"
    model: str
    content: list[ReplyBlock] = []
    stop_reason: StopReason | None = None
    stop_sequence: str | None = None
    usage: MessageUsage
    charged: Charged | None = None


def message(request: RequestState, answer: Answer) -> MessageReply:
    is_cut_off = answer.outcome.finish_reason == "length"
    return MessageReply(
        id=f"msg_{request.id}",
        model=request.route,
        content=[_block(part, may_be_cut=is_cut_off) for part in answer.parts],
        **_ending(answer),
        usage=_usage(answer.outcome),
        charged=request.charged,
    )


def _block(part: Output, *, may_be_cut: bool) -> ReplyBlock:
    if isinstance(part, Text):
        return TextBlock(part.text)
    if isinstance(part, ToolCall):
        return ToolUseBlock(part.id, part.name, _input(part, may_be_cut))
    if part.source == REDACTED_THINKING:
        return RedactedThinkingBlock(part.signature)
    return ThinkingBlock(part.text, signature_of(part))


def _input(call: ToolCall, may_be_cut: bool) -> Json:
    try:
        return msgspec.json.decode(call.arguments, type=Json)
    except (msgspec.DecodeError, RecursionError):
        if may_be_cut:
            return {}
    problem = "the model wrote a tool call whose arguments are not a JSON object"
    raise RequestError("upstream_error", problem, headers={"X-Should-Retry": "false"})


def _ending(answer: Answer) -> Json:
    outcome = answer.outcome
    reason = "stop_sequence" if outcome.stop_sequence else _STOP_REASONS[outcome.finish_reason]
    return {
        "stop_reason": "tool_use" if answer.awaits_results else reason,
        "stop_sequence": outcome.stop_sequence,
    }


def _usage(outcome: Outcome) -> MessageUsage:
    read, written = outcome.counts.cache_read or 0, outcome.counts.cache_write or 0
    uncached = max(0, outcome.charge.input_tokens - read - written)
    return MessageUsage(uncached, outcome.charge.output_tokens, read, written)


class MessageWriter(StreamWriter):
    keep_alive = named_event("ping")

    def begin(self) -> bytes:
        request = self.request
        empty = MessageReply(id=f"msg_{request.id}", model=request.route, usage=MessageUsage())
        return named_event("message_start", message=empty)

    def begin_part(self, first: Output) -> bytes:
        block: ReplyBlock = ThinkingBlock("", "")
        if isinstance(first, ToolCall):
            block = ToolUseBlock(first.id, first.name, {})
        elif isinstance(first, Text):
            block = TextBlock("")
        elif first.source == REDACTED_THINKING:
            block = RedactedThinkingBlock(first.signature)
        return self._event("start", content_block=block)

    def continue_part(self, piece: Piece) -> bytes:
        if not (text := text_of(piece)):
            return b""
        if isinstance(piece, Text):
            return self._event("delta", delta={"type": "text_delta", "text": text})
        if isinstance(piece, Reasoning):
            return self._event("delta", delta={"type": "thinking_delta", "thinking": text})
        return self._event("delta", delta={"type": "input_json_delta", "partial_json": text})

    def end_part(self, part: Output) -> bytes:
        signed = b""
        if isinstance(part, Reasoning) and part.source != REDACTED_THINKING:
            delta = {"type": "signature_delta", "signature": signature_of(part)}
            signed = self._event("delta", delta=delta)
        return signed + self._event("stop")

    def end(self, answer: Answer) -> bytes:
        cost = {"usage": _usage(answer.outcome), "charged": self.request.charged}
        ending = named_event("message_delta", delta=_ending(answer), **cost)
        return ending + named_event("message_stop")

    def fail(self, error: Json) -> bytes:
        return named_event("error", **error)

    def _event(self, step: str, **fields: object) -> bytes:
        return named_event(f"content_block_{step}", index=len(self.parts), **fields)
