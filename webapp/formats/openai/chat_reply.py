"""An answer in OpenAI's formats: whole, or as server-sent events."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import msgspec
from msgspec import Struct

from doorkeep.models.llm.exchange import Event, Outcome
from doorkeep.replies import FinishReason
from doorkeep.webapp.request_state import RequestState
from doorkeep.webapp.responses import error_body

ChatFinishReason = Literal["stop", "length", "content_filter"]

# Clients with strict types know no other reasons.
_FINISH_REASONS: Mapping[FinishReason, ChatFinishReason] = {
    "stop": "stop",
    "length": "length",
    "refusal": "content_filter",
    "content_filter": "content_filter",
    "other": "stop",
}


class ChatAnswer(Struct):
    role: Literal["assistant"]
    content: str
    refusal: str | None


class ChatChoice(Struct):
    index: int
    message: ChatAnswer
    finish_reason: ChatFinishReason
    logprobs: None = None


class ChatUsage(Struct):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class ChatCompletion(Struct):
    """`usage` is null unless the provider gave both counts."""

    id: str
    created: int
    model: str
    object: Literal["chat.completion"]
    choices: list[ChatChoice]
    usage: ChatUsage | None


def completion(request: RequestState, text: str, outcome: Outcome) -> ChatCompletion:
    refusal = text if text and outcome.finish_reason == "refusal" else None
    choice = ChatChoice(
        0, ChatAnswer("assistant", text, refusal), _FINISH_REASONS[outcome.finish_reason]
    )
    return ChatCompletion(
        **_heading(request), object="chat.completion", choices=[choice], usage=_usage(outcome)
    )


def chunks(request: RequestState, events: Iterator[Event], *, with_usage: bool) -> Iterator[bytes]:
    heading = {**_heading(request), "object": "chat.completion.chunk"}

    def chunk(delta: dict[str, str], reason: ChatFinishReason | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": reason, "logprobs": None}
        return _event({**heading, "choices": [choice]})

    yield chunk({"role": "assistant", "content": ""})
    try:
        for event in events:
            if isinstance(event, Outcome):
                outcome = event
            else:
                yield chunk({"content": event})
    except Exception as error:
        # Clients take a stream that merely stops for a finished one.
        yield _event(error_body(request, error))
        return
    usage = _event({**heading, "choices": [], "usage": _usage(outcome)}) if with_usage else b""
    yield chunk({}, _FINISH_REASONS[outcome.finish_reason]) + usage + b"data: [DONE]\n\n"


def _heading(request: RequestState) -> dict[str, Any]:
    return {"id": f"chatcmpl-{request.id}", "created": int(time.time()), "model": request.route}


def _usage(outcome: Outcome) -> ChatUsage | None:
    inputs, outputs = outcome.input_tokens, outcome.output_tokens
    if inputs is None or outputs is None:
        return None
    return ChatUsage(inputs, outputs, inputs + outputs)


def _event(data: object) -> bytes:
    line = msgspec.json.encode(data)
    # Valid as they are, but readers that split decoded text into lines would cut the event there.
    for separator in "\x85\u2028\u2029":
        line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return b"data: %b\n\n" % line
