"""A scripted model that looks up the weather in two cities, and then answers in any form asked.

It speaks all four providers' APIs, by the start of the path. Like them, it refuses a history that
has lost its signed reasoning or a tool's result.
"""

import json

from tests.models.llm import scripted
from tests.models.llm.samples import PROVIDERS
from tests.models.llm.scripted import SIGNATURE, Said
from tests.webapp.llm.calls import route

THOUGHT = "Both cities are needed."
CALLS = (("get_weather", {"city": "Oslo"}), ("get_weather", {"city": "東京"}))
RESULTS = ["Rain in Oslo", "Rain in 東京"]
REPORT = {"summary": "Rain", "cities": 2}
ANSWER = "It rains in both."


def routes(url, **settings):
    """One for each provider, named after it."""
    return [
        route(f"{url}/{name}", path=f"/{name}", provider=name, max_tokens=16_384, **settings)
        for name in PROVIDERS
    ]


def script(exchange):
    provider, body = exchange.received.path.split("/")[1], exchange.received.json
    tools, results, is_forced, has_schema, is_intact = _READERS[provider](body)
    if results and not (results == RESULTS and is_intact):
        return exchange.reply({"error": {"message": "the history is damaged"}}, 400)
    if "get_weather" in tools and not results:
        said = Said(THOUGHT, "", CALLS)
    elif is_forced:
        said = Said(calls=[(next(name for name in tools if name != "get_weather"), REPORT)])
    else:
        said = Said(text=json.dumps(REPORT) if has_schema else ANSWER)
    if provider == "ollama" and is_forced and len(said.calls) == 1:
        ((name, arguments),) = said.calls
        said = Said(text=json.dumps({"name": name, "arguments": arguments}))
    return scripted.reply(exchange, provider, said)


def _chat(body):
    messages = body["messages"]
    tools = [tool["function"]["name"] for tool in body.get("tools", [])]
    results = [message for message in messages if message["role"] == "tool"]
    turn = next((message for message in messages if message.get("tool_calls")), {})
    is_paired = [x["id"] for x in turn.get("tool_calls", [])] == [
        x["tool_call_id"] for x in results
    ]
    return tools, [x["content"] for x in results], turn, is_paired


def _ollama(body):
    tools, results, _, is_paired = _chat(body)
    grammar = body.get("format", {})
    is_forced = "anyOf" in grammar and "answer" not in grammar["$defs"]
    return tools, results, is_forced, bool(grammar), is_paired


def _openai(body):
    tools, results, turn, is_paired = _chat(body)
    is_intact = is_paired and turn.get("reasoning_content") == THOUGHT
    return tools, results, "tool_choice" in body, "response_format" in body, is_intact


def _anthropic(body):
    blocks = [x for turn in body["messages"] for x in turn["content"] if isinstance(x, dict)]
    results = [block for block in blocks if block["type"] == "tool_result"]
    signed = {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}
    is_paired = [result["tool_use_id"] for result in results] == ["id0", "id1"]
    return (
        [tool["name"] for tool in body.get("tools", [])],
        [result["content"] for result in results],
        body.get("tool_choice", {}).get("type") in ("any", "tool"),
        "format" in body.get("output_config", {}),
        is_paired and body["messages"][1]["content"][0] == signed and blocks.count(signed) == 1,
    )


def _gemini(body):
    parts = [part for turn in body["contents"] for part in turn["parts"]]
    declared = [x for tool in body.get("tools", []) for x in tool["functionDeclarations"]]
    signatures = [part.get("thoughtSignature") for part in parts if "functionCall" in part]
    return (
        [tool["name"] for tool in declared],
        [x["functionResponse"]["response"]["output"] for x in parts if "functionResponse" in x],
        body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode") == "ANY",
        "responseJsonSchema" in body["generationConfig"],
        signatures == [SIGNATURE, None],
    )


_READERS = {"ollama": _ollama, "openai": _openai, "anthropic": _anthropic, "gemini": _gemini}
