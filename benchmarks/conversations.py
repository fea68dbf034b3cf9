"""Long requests to a language model, as chats and agents send them."""

import json
import random
from typing import Any

_SENTENCE = (
    "the harbour pilot noted that a tide of 4.2 metres left little room, and asked (twice) whether "
    'the "Meridian" could wait until morning; its café wasn\N{RIGHT SINGLE QUOTATION MARK}t open\n'
)
_TOOL_COUNT, _TOOL_ROUNDS = 20, 30
_PARAMETERS = {
    "type": "object",
    "properties": {
        "path": {"type": "string", "description": "The file to read, from the project's root."},
        "lines": {"type": "array", "items": {"type": "integer"}, "description": "First and last."},
    },
    "required": ["path"],
}


def _prose(characters: int, seed: int) -> str:
    return " ".join(random.Random(seed).choices(_SENTENCE.split(" "), k=characters // 4))[
        :characters
    ]


def history(characters: int) -> dict[str, Any]:
    """A chat with turns of 1,200 characters."""
    messages = [
        {"role": "assistant" if number % 2 else "user", "content": _prose(1200, number)}
        for number in range(characters // 1200 | 1)
    ]
    return {"model": "instant", "messages": messages, "max_tokens": 64}


def agent_requests(tokens: int) -> dict[str, dict[str, Any]]:
    """By path: one conversation with tools, of four characters to a token, in each format."""
    tools = [{"name": f"tool_{n}", "description": _prose(400, n)} for n in range(_TOOL_COUNT)]
    size = (4 * tokens - len(json.dumps([tools, [_PARAMETERS] * _TOOL_COUNT]))) // _TOOL_ROUNDS
    task = {"role": "user", "content": "Find out why the tide table is wrong."}
    chat: list[Any] = [task]
    items: list[Any] = [task]
    messages: list[Any] = [task]
    for number in range(_TOOL_ROUNDS):
        id, result = f"call_{number}", _prose(size, number)
        arguments = {"path": f"tides/{number}.csv", "lines": [1, 200]}
        function = {"name": "tool_0", "arguments": json.dumps(arguments)}
        call = {"id": id, "type": "function", "function": function}
        chat.append({"role": "assistant", "tool_calls": [call]})
        chat.append({"role": "tool", "tool_call_id": id, "content": result})
        items.append({"type": "function_call", "call_id": id, **function})
        items.append({"type": "function_call_output", "call_id": id, "output": result})
        use = {"type": "tool_use", "id": id, "name": "tool_0", "input": arguments}
        block = {"type": "tool_result", "tool_use_id": id, "content": result}
        messages += {"role": "assistant", "content": [use]}, {"role": "user", "content": [block]}
    functions = [{**tool, "parameters": _PARAMETERS} for tool in tools]
    bodies: dict[str, dict[str, Any]] = {
        "/v1/chat/completions": {
            "messages": chat,
            "tools": [{"type": "function", "function": each} for each in functions],
            "max_tokens": 64,
        },
        "/v1/responses": {
            "input": items,
            "tools": [{"type": "function", **each} for each in functions],
            "max_output_tokens": 64,
        },
        "/v1/messages": {
            "messages": messages,
            "tools": [{**tool, "input_schema": _PARAMETERS} for tool in tools],
            "max_tokens": 64,
        },
    }
    return {path: {"model": "instant", **body} for path, body in bodies.items()}
