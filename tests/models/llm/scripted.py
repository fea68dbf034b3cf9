"""Any answer as each provider writes it, whole or as a stream: 11 tokens in and 7 out."""

import json
from dataclasses import dataclass

from hypothesis import strategies as st

from tests.models.llm import samples

SIGNATURE = "c2lnbmVk+/=="


@dataclass(frozen=True)
class Said:
    reasoning: str = ""
    text: str = ""
    # Each a name and its arguments.
    calls: tuple = ()


_texts = st.text(st.sampled_from('a é世🙂\n\r\u2028\x85"\\:{}'), max_size=8)
_arguments = st.dictionaries(_texts, _texts | st.integers(0, 9) | st.just({}), max_size=2)
_calls = st.lists(st.tuples(st.sampled_from("fg"), _arguments), max_size=3).map(tuple)
answers = st.builds(Said, _texts, _texts, _calls)


def whole(provider, said):
    (body,) = _WRITERS[provider](said, None)
    return body


def stream(provider, said, size=4):
    """With each text in pieces of `size` characters."""
    events = _WRITERS[provider](
        said, lambda x: [x[at : at + size] for at in range(0, len(x), size)]
    )
    done = b"data: [DONE]\n\n" if provider == "openai" else b""
    return b"".join(samples.event(provider, event) for event in events) + done


def reply(exchange, provider, said):
    request = exchange.received
    if request.json.get("stream") or "stream" in request.path:
        exchange.begin()
        exchange.chunk(stream(provider, said), b"")
    else:
        exchange.reply(whole(provider, said))


def _ollama(said, cut):
    calls = [{"function": {"name": name, "arguments": args}} for name, args in said.calls]
    last = samples.whole("ollama")
    if not cut:
        message = {"content": said.text, "thinking": said.reasoning, "tool_calls": calls}
        return [{**last, "message": message}]
    messages = [
        *({"content": "", "thinking": piece} for piece in cut(said.reasoning)),
        *({"content": piece} for piece in cut(said.text)),
        *({"content": "", "tool_calls": [call]} for call in calls),
    ]
    return [*({"message": each} for each in messages), {**last, "message": {"content": ""}}]


def _openai(said, cut):
    ending = {"finish_reason": "tool_calls" if said.calls else "stop"}
    counts = {"model": "m-1", "usage": samples.OPENAI_USAGE}
    calls = [
        {"id": f"id{at}", "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
        for at, (n, a) in enumerate(said.calls)
    ]
    if not cut:
        message = {"content": said.text or None, "reasoning_content": said.reasoning}
        return [{"choices": [{"message": {**message, "tool_calls": calls}, **ending}], **counts}]
    starts = [
        {**call, "index": at, "function": {**call["function"], "arguments": ""}}
        for at, call in enumerate(calls)
    ]
    # The arguments of parallel calls take turns.
    interleaved = sorted(
        (turn, at, piece)
        for at, call in enumerate(calls)
        for turn, piece in enumerate(cut(call["function"]["arguments"]))
    )
    rest = [{"index": at, "function": {"arguments": piece}} for _, at, piece in interleaved]
    deltas = [
        *({"reasoning_content": piece} for piece in cut(said.reasoning)),
        *({"content": piece} for piece in cut(said.text)),
        *({"tool_calls": [each]} for each in starts + rest),
    ]
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    return [*chunks, {"choices": [{"delta": {}, **ending}]}, {"choices": [], **counts}]


def _anthropic(said, cut):
    blocks = [
        *[{"type": "thinking", "thinking": said.reasoning, "signature": SIGNATURE}][
            : bool(said.reasoning)
        ],
        *[{"type": "text", "text": said.text}][: bool(said.text)],
        *(
            {"type": "tool_use", "id": f"id{at}", "name": name, "input": args}
            for at, (name, args) in enumerate(said.calls)
        ),
    ]
    ending = {"stop_reason": "tool_use" if said.calls else "end_turn"}
    message = {**samples.whole("anthropic"), "content": blocks, **ending}
    if not cut:
        return [message]
    events = [{"type": "message_start", "message": {**message, "content": []}}]
    for index, block in enumerate(blocks):
        empty, deltas = _anthropic_deltas(block, cut)
        events.append({"type": "content_block_start", "content_block": {**block, **empty}})
        events += [{"type": "content_block_delta", "index": index, "delta": x} for x in deltas]
        events.append({"type": "content_block_stop", "index": index})
    counted = {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 7}}
    return [*events, counted, {"type": "message_stop"}]


def _anthropic_deltas(block, cut):
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": x} for x in cut(block["text"])]
    if block["type"] == "thinking":
        pieces = [{"type": "thinking_delta", "thinking": x} for x in cut(block["thinking"])]
        signed = {"type": "signature_delta", "signature": SIGNATURE}
        return {"thinking": "", "signature": ""}, [*pieces, signed]
    written = ["", *cut(_compact(block["input"]) if block["input"] else "")]
    return {"input": {}}, [{"type": "input_json_delta", "partial_json": x} for x in written]


def _compact(arguments):
    return json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))


def _gemini(said, cut):
    pieces = cut or (lambda text: [text] if text else [])
    calls = [{"functionCall": {"name": name, "args": args}} for name, args in said.calls]
    if calls:
        calls[0]["thoughtSignature"] = SIGNATURE
    parts = [
        *({"text": piece, "thought": True} for piece in pieces(said.reasoning)),
        *({"text": piece} for piece in pieces(said.text)),
        *calls,
    ]

    def chunk(parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}]}

    last = {**samples.whole("gemini"), **chunk([] if cut else parts, finishReason="STOP")}
    return [*(chunk([part]) for part in parts if cut), last]


_WRITERS = {"ollama": _ollama, "openai": _openai, "anthropic": _anthropic, "gemini": _gemini}
