"""Each provider's way of giving the same answer: 11 tokens in, 7 out, from model "m-1"."""

import json

PROVIDERS = ("ollama", "openai", "anthropic", "gemini")
OPENAI_USAGE = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
ANTHROPIC_INPUT = {
    "input_tokens": 2,
    "cache_creation_input_tokens": 4,
    "cache_read_input_tokens": 5,
}
GEMINI_USAGE = {"promptTokenCount": 11, "candidatesTokenCount": 3, "thoughtsTokenCount": 4}


def whole(provider, text="Hello"):
    return {
        "ollama": {
            "model": "m-1",
            "message": {"role": "assistant", "content": text, "thinking": "hidden"},
            "done": True,
            "done_reason": "stop",
            "prompt_eval_count": 11,
            "eval_count": 7,
        },
        "openai": {
            "model": "m-1",
            "choices": [{"message": {"content": text, "refusal": None}, "finish_reason": "stop"}],
            "usage": OPENAI_USAGE,
        },
        "anthropic": {
            "type": "message",
            "model": "m-1",
            "content": [
                {"type": "thinking", "thinking": "hidden"},
                {"type": "text", "text": text[:1]},
                {"type": "text", "text": text[1:]},
            ],
            "stop_reason": "end_turn",
            "usage": {**ANTHROPIC_INPUT, "output_tokens": 7},
        },
        "gemini": {
            "modelVersion": "m-1",
            "candidates": [
                {
                    "content": {"parts": [{"text": "hidden", "thought": True}, {"text": text}]},
                    "finishReason": "STOP",
                }
            ],
            "usageMetadata": GEMINI_USAGE,
        },
    }[provider]


def event(provider, data):
    line = json.dumps(data, ensure_ascii=False).encode()
    if provider == "anthropic":
        return b"event: %s\ndata: %s\n\n" % (data["type"].encode(), line)
    return {"ollama": b"%s\n", "openai": b"data: %s\n\n", "gemini": b"data: %s\r\n\r\n"}[
        provider
    ] % line


def opening(provider, *texts):
    """The start of a stream, up to and including these pieces of text."""
    message = {"model": "m-1", "content": [], "usage": {**ANTHROPIC_INPUT, "output_tokens": 1}}
    thinking = {"type": "thinking_delta", "thinking": "hidden"}
    first = {
        "ollama": [{"message": {"content": "", "thinking": "hidden"}, "done": False}],
        "openai": [{"choices": [{"delta": {"role": "assistant", "content": None}}]}],
        "anthropic": [
            {"type": "message_start", "message": message},
            {"type": "ping"},
            {"type": "content_block_delta", "delta": thinking},
        ],
        "gemini": [{"usageMetadata": {"promptTokenCount": 11}}],
    }[provider]
    return b"".join(event(provider, data) for data in first + [_piece(provider, t) for t in texts])


def _piece(provider, text):
    return {
        "ollama": {"message": {"content": text}, "done": False},
        "openai": {"model": "m-1", "choices": [{"delta": {"content": text}}], "usage": None},
        "anthropic": {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}},
        "gemini": {"candidates": [{"content": {"parts": [{"text": text}]}}]},
    }[provider]


def closing(provider):
    last = {
        "openai": [
            {"choices": [{"delta": {}, "finish_reason": "stop"}]},
            {"model": "m-1", "choices": [], "usage": OPENAI_USAGE},
        ],
        "anthropic": [
            {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 3}},
            {
                "type": "message_delta",
                "delta": {"stop_reason": "end_turn"},
                "usage": {"input_tokens": 2, "cache_read_input_tokens": None, "output_tokens": 7},
            },
            {"type": "message_stop"},
        ],
    }.get(provider, [whole(provider, "")])
    done = b"data: [DONE]\n\n" if provider == "openai" else b""
    return b"".join(event(provider, data) for data in last) + done


def failure(provider, message):
    """An error after the stream's 200."""
    if provider == "ollama":
        return event(provider, {"error": message})
    return event(provider, {"type": "error", "error": {"message": message}})
