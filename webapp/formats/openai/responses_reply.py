"""An answer as a response: whole, or as events."""

import time
from collections.abc import Sequence
from itertools import count
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from doorkeep.models.llm.assembly import text_of
from doorkeep.models.llm.exchange import Answer, Outcome, Output, Piece, Reasoning, Text, ToolCall
from doorkeep.webapp.formats.llm.events import Json, StreamWriter, named_event
from doorkeep.webapp.formats.openai.call_ids import REASONING_ID, id_for_caller
from doorkeep.webapp.request_state import Charged, RequestState

_INCOMPLETE = {
    "length": "max_output_tokens",
    "content_filter": "content_filter",
    "refusal": "content_filter",
}


class _TextField(NamedTuple):
    """Where an item keeps its text, and what the events for that are called."""

    name: str
    part_type: str
    text_event: str
    part_event: str


_OUTPUT = _TextField("content", "output_text", "output_text", "content_part")
_REASONING = _TextField("content", "reasoning_text", "reasoning_text", "content_part")
_SUMMARY = _TextField("summary", "summary_text", "reasoning_summary_text", "reasoning_summary_part")


class ResponseUsage(Struct):
    input_tokens: int
    output_tokens: int
    total_tokens: int
    input_tokens_details: dict[str, int]
    output_tokens_details: dict[str, int]


class Response(Struct, kw_only=True):
    """`usage` is null unless the provider gave both counts."""

    id: str
    object: Literal["response"] = "response"
    created_at: int
    model: str
    status: Literal["in_progress", "completed", "incomplete", "failed"] = "in_progress"
    output: list[Json] = []
    incomplete_details: Json | None = None
    error: Json | None = None
    usage: ResponseUsage | None = None
    charged: Charged | None = None
    store: bool = False
    # As in the request.
    instructions: str | None
    max_output_tokens: int | None
    temperature: float | None
    top_p: float | None
    tools: list[Any]
    tool_choice: Any
    parallel_tool_calls: bool
    metadata: Json


def response(request: RequestState, answer: Answer) -> Response:
    return _ended(_begun(request), request, answer)


def _begun(request: RequestState) -> Response:
    body = request.body
    return Response(
        id=f"resp_{request.id}",
        created_at=int(time.time()),
        model=request.route,
        instructions=body.instructions,
        max_output_tokens=body.max_output_tokens,
        temperature=body.temperature,
        top_p=body.top_p,
        tools=body.tools or [],
        tool_choice=body.tool_choice or "auto",
        parallel_tool_calls=body.parallel_tool_calls is not False,
        metadata=body.metadata or {},
    )


def _ended(begun: Response, request: RequestState, answer: Answer) -> Response:
    parts, reason = answer.parts, _INCOMPLETE.get(answer.outcome.finish_reason)
    output = [_item(request, part, parts[:at]) for at, part in enumerate(parts) if _is_shown(part)]
    if reason and output:
        output[-1]["status"] = "incomplete"
    return replace(
        begun,
        status="incomplete" if reason else "completed",
        incomplete_details={"reason": reason} if reason else None,
        output=output,
        usage=_usage(answer.outcome),
        charged=request.charged,
    )


def _is_shown(piece: Piece) -> bool:
    """A bare signature travels in the ID of its call."""
    return not isinstance(piece, Reasoning) or bool(piece.text)


def _item(request: RequestState, part: Output, earlier: Sequence[Output]) -> Json:
    id, done = f"{request.id}{len(earlier)}", {"status": "completed"}
    if isinstance(part, ToolCall):
        call = {"call_id": id_for_caller(part, earlier), "name": part.name, **done}
        return {"type": "function_call", "id": f"fc_{id}", "arguments": part.arguments, **call}
    field = _text_field(request, part)
    text = {field.name: [_content(field, part.text)], **done}
    if isinstance(part, Text):
        return {"type": "message", "id": f"msg_{id}", "role": "assistant", **text}
    return {"type": "reasoning", "id": REASONING_ID + id, "summary": [], **text}


def _text_field(request: RequestState, part: Text | Reasoning) -> _TextField:
    if isinstance(part, Text):
        return _OUTPUT
    return _SUMMARY if request.body.wants_summary else _REASONING


def _content(field: _TextField, text: str) -> Json:
    more: Json = {"annotations": [], "logprobs": []} if field is _OUTPUT else {}
    return {"type": field.part_type, "text": text, **more}


def _usage(outcome: Outcome) -> ResponseUsage | None:
    counts = outcome.counts
    if counts.input is None or counts.output is None:
        return None
    return ResponseUsage(
        counts.input,
        counts.output,
        counts.input + counts.output,
        {"cached_tokens": counts.cache_read or 0, "cache_write_tokens": counts.cache_write or 0},
        {"reasoning_tokens": counts.reasoning or 0},
    )


class ResponseWriter(StreamWriter):
    _index = -1

    def begin(self) -> bytes:
        self._numbers = count()
        self._begun = begun = _begun(self.request)
        return self._event("created", response=begun) + self._event("in_progress", response=begun)

    def begin_part(self, first: Output) -> bytes:
        if not _is_shown(first):
            return b""
        item = {**_item(self.request, first, self.parts), "status": "in_progress"}
        self._index += 1
        self._place = {"item_id": item["id"], "output_index": self._index}
        if isinstance(first, ToolCall):
            return self._item_event("added", {**item, "arguments": ""})
        self._field = field = _text_field(self.request, first)
        self._place[f"{field.name}_index"] = 0
        return self._item_event("added", {**item, field.name: []}) + self._part_event("added", "")

    def continue_part(self, piece: Piece) -> bytes:
        return self._text_event("delta", piece, delta=text) if (text := text_of(piece)) else b""

    def end_part(self, part: Output) -> bytes:
        if not _is_shown(part):
            return b""
        if isinstance(part, ToolCall):
            ending = self._text_event("done", part, name=part.name, arguments=part.arguments)
        else:
            ending = self._text_event("done", part, text=part.text)
            ending += self._part_event("done", part.text)
        return ending + self._item_event("done", _item(self.request, part, self.parts))

    def end(self, answer: Answer) -> bytes:
        ended = _ended(self._begun, self.request, answer)
        return self._event(ended.status, response=ended)

    def fail(self, error: Json) -> bytes:
        """OpenAI's package raises for the first event. Other clients wait for the second."""
        detail, number = error["error"], next(self._numbers)
        problem = {"code": "server_error", "message": detail["message"]}
        failed = replace(self._begun, status="failed", error=problem, charged=self.request.charged)
        first = named_event("error", **detail, **error, sequence_number=number)
        return first + self._event("failed", response=failed)

    def _text_event(self, step: str, piece: Piece, **fields: object) -> bytes:
        is_text = isinstance(piece, Text | Reasoning)
        name = self._field.text_event if is_text else "function_call_arguments"
        fields |= {"logprobs": []} if isinstance(piece, Text) else {}
        return self._event(f"{name}.{step}", **self._place, **fields)

    def _part_event(self, step: str, text: str) -> bytes:
        part = _content(self._field, text)
        return self._event(f"{self._field.part_event}.{step}", **self._place, part=part)

    def _item_event(self, step: str, item: Json) -> bytes:
        return self._event(f"output_item.{step}", output_index=self._index, item=item)

    def _event(self, type: str, /, **fields: object) -> bytes:
        return named_event(f"response.{type}", sequence_number=next(self._numbers), **fields)
