"""One conversation, in each format, as each provider gets it."""

import json

import pytest

from tests.models.llm import samples, scripted
from tests.models.llm.scripted import Said
from tests.webapp.llm.calls import ANTHROPIC, CHAT, CHAT_HI, MESSAGES, RESPONSES, error_of, route

SCHEMA = {"type": "object", "properties": {"a": {"$ref": "#/$defs/A"}}, "$defs": {"A": {}}}
FUNCTION = {"name": "f", "description": "Does.", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": FUNCTION}]
URL = "data:image/png;base64,AAAA"
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a":1}'}}
CHAT_TURNS = [
    {"role": "system", "content": "S"},
    {
        "role": "user",
        "content": [
            {"type": "text", "text": "Q"},
            {"type": "image_url", "image_url": {"url": URL}},
        ],
    },
    {"role": "assistant", "content": "T", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "R"},
]
ANTHROPIC_TURNS = [
    {"role": "user", "content": [{"type": "text", "text": "Q"}, IMAGE]},
    {
        "role": "assistant",
        "content": [
            {"type": "text", "text": "T"},
            {"type": "tool_use", "id": "c", "name": "f", "input": {"a": 1}},
        ],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "R"}]},
]
OUTPUT = {"type": "json_schema", "schema": {"type": "object"}}
CHAT_BODY = {
    "messages": CHAT_TURNS,
    "tools": TOOLS,
    "tool_choice": {"type": "function", "function": {"name": "f"}},
    "parallel_tool_calls": False,
    "response_format": {
        "type": "json_schema",
        "json_schema": {"name": "output", "schema": OUTPUT["schema"]},
    },
    "reasoning_effort": "low",
    "max_tokens": 20,
}
ANTHROPIC_BODY = {
    "system": "S",
    "messages": ANTHROPIC_TURNS,
    "tools": [{"name": "f", "description": "Does.", "input_schema": SCHEMA}],
    "tool_choice": {"type": "tool", "name": "f", "disable_parallel_tool_use": True},
    "output_config": {"format": OUTPUT, "effort": "low"},
    "thinking": {"type": "adaptive"},
    "max_tokens": 20,
}
RESPONSES_BODY = {
    "instructions": "S",
    "input": [
        {
            "role": "user",
            "content": [
                {"type": "input_text", "text": "Q"},
                {"type": "input_image", "image_url": URL, "detail": "auto"},
            ],
        },
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "T"}]},
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": '{"a":1}'},
        {"type": "function_call_output", "call_id": "c", "output": "R"},
    ],
    "tools": [{"type": "function", **FUNCTION}],
    "tool_choice": {"type": "function", "name": "f"},
    "parallel_tool_calls": False,
    "text": {"format": {**OUTPUT, "name": "output"}},
    "reasoning": {"effort": "low"},
    "max_output_tokens": 20,
}
GEMINI_BODY = {
    "systemInstruction": {"parts": [{"text": "S"}]},
    "contents": [
        {
            "role": "user",
            "parts": [{"text": "Q"}, {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}],
        },
        {
            "role": "model",
            "parts": [
                {"text": "T"},
                {
                    "functionCall": {"id": "c", "name": "f", "args": {"a": 1}},
                    "thoughtSignature": "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=",
                },
            ],
        },
        {
            "role": "user",
            "parts": [{"functionResponse": {"id": "c", "name": "f", "response": {"output": "R"}}}],
        },
    ],
    "tools": [
        {
            "functionDeclarations": [
                {"name": "f", "description": "Does.", "parametersJsonSchema": SCHEMA}
            ]
        }
    ],
    "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["f"]}},
    "generationConfig": {
        "maxOutputTokens": 20,
        "responseMimeType": "application/json",
        "responseJsonSchema": {"type": "object"},
        "thinkingConfig": {"thinkingBudget": 1024, "includeThoughts": True},
    },
}
FORCED_CALL = {
    "type": "object",
    "properties": {"name": {"const": "f"}, "arguments": {"$ref": "#/$defs/tool0"}},
    "required": ["name", "arguments"],
    "additionalProperties": False,
}
OLLAMA_BODY = {
    "model": "m",
    "messages": [
        {"role": "system", "content": "S"},
        {"role": "user", "content": "Q", "images": ["AAAA"]},
        {
            "role": "assistant",
            "content": "T",
            "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": {"a": 1}}}],
        },
        {"role": "tool", "content": "R", "tool_name": "f", "tool_call_id": "c"},
    ],
    "tools": TOOLS,
    "format": {
        "anyOf": [FORCED_CALL],
        "$defs": {"tool0": {**SCHEMA, "properties": {"a": {"$ref": "#/$defs/tool0/$defs/A"}}}},
    },
    "think": "low",
    "options": {"num_predict": 20},
    **{"stream": False, "truncate": False, "shift": False},
}
AS_SENT = {
    "ollama": OLLAMA_BODY,
    "openai": {"model": "m", **CHAT_BODY},
    "anthropic": {"model": "m", "stream": False, **ANTHROPIC_BODY},
    "gemini": GEMINI_BODY,
}
BODIES = {CHAT: CHAT_BODY, RESPONSES: RESPONSES_BODY, ANTHROPIC: ANTHROPIC_BODY}


@pytest.fixture
def send(llm_site, upstream):
    """Makes a function that posts a change to a short request, to a route with these settings."""

    def make(provider="openai", **settings):
        upstream.replies(samples.whole(provider))
        site = llm_site(provider=provider, **settings)
        key = site.key("--rpm", "100", "--tokens", "10000000")

        def send(change, path=CHAT):
            base = {"model": "generate", "input": "Hi"} if path == RESPONSES else CHAT_HI
            return site.post(path, key, json={**base, **change})

        return send

    return make


def refusal(reply):
    assert error_of(reply) == (400, "invalid_input")
    return reply.json["error"]["message"]


@pytest.mark.parametrize("provider", samples.PROVIDERS)
def test_every_format_gives_a_provider_the_same_request(send, upstream, provider):
    post = send(provider, max_image_bytes=3)
    assert [post(body, path).status_code for path, body in BODIES.items()] == [200] * 3
    assert [call.json for call in upstream.received] == [AS_SENT[provider]] * 3


@pytest.mark.parametrize("provider", samples.PROVIDERS)
def test_a_tools_failure_and_its_image_reach_the_model(send, upstream, provider):
    content = [{"type": "text", "text": "R"}, IMAGE]
    result = {"type": "tool_result", "tool_use_id": "c", "content": content, "is_error": True}
    turns = [*MESSAGES, ANTHROPIC_TURNS[1], {"role": "user", "content": [result]}]
    send(provider, max_image_bytes=3)({"messages": turns}, ANTHROPIC)
    sign = {"anthropic": b'"is_error":true', "gemini": b'{"error":"R"}'}.get(provider, b"Error: R")
    assert sign in upstream.received[0].body
    assert b'AAAA"' in upstream.received[0].body


def test_turns_still_alternate_without_an_empty_one(send, upstream):
    send()({"messages": [*MESSAGES, {"role": "assistant", "content": ""}, *MESSAGES]})
    assert upstream.received[0].json["messages"] == [{"role": "user", "content": "Hi\nHi"}]


@pytest.mark.parametrize("provider", samples.PROVIDERS)
def test_signed_reasoning_goes_to_no_other_provider(send, upstream, provider):
    blocks = [
        {"type": "thinking", "thinking": "PRIVATE", "signature": "PRIVATE"},
        {"type": "redacted_thinking", "data": "PRIVATE"},
    ]
    earlier = {"role": "assistant", "content": [*blocks, {"type": "text", "text": "T"}]}
    send(provider)({"messages": [*MESSAGES, earlier, *MESSAGES]}, ANTHROPIC)
    assert upstream.received[0].body.count(b"PRIVATE") == (3 if provider == "anthropic" else 0)


def test_a_reference_to_reasoning_needs_nothing_stored(send, upstream):
    post = send("ollama")
    reference = {"type": "item_reference", "id": post({}, RESPONSES).json["output"][0]["id"]}
    assert post({"input": [*MESSAGES, reference]}, RESPONSES).status_code == 200
    assert upstream.received[1].json["messages"] == MESSAGES


def test_what_a_provider_cannot_honour_is_refused_by_name_unless_dropped(send, upstream):
    post = send("anthropic")
    broken = {**CALL, "function": {"name": "f", "arguments": "{"}}
    for change, name in [
        ({"seed": 1}, "seed"),
        ({"presence_penalty": 1}, "presence_penalty"),
        ({"response_format": {"type": "json_object"}}, "json_object"),
        ({"messages": [*MESSAGES, {"role": "assistant", "tool_calls": [broken]}]}, "arguments"),
    ]:
        assert name in refusal(post(change))
    assert upstream.received == []
    assert send("anthropic", drop=["seed"])({"seed": 1}).status_code == 200


def test_drop_keeps_options_from_the_provider(send, upstream):
    post = send(drop=["temperature", "stream_options", "strict"])
    upstream.streams(samples.opening("openai", "a"), samples.closing("openai"))
    tools = [{"type": "function", "function": {**FUNCTION, "strict": True}}]
    assert "[DONE]" in post({"temperature": 0, "top_p": 0, "stream": True, "tools": tools}).text
    expected = {**CHAT_HI, "model": "m", "top_p": 0, "stream": True, "tools": TOOLS}
    assert upstream.received[0].json == expected


@pytest.mark.parametrize("provider", ["ollama", "gemini"])
def test_a_provider_without_the_option_still_makes_one_call_only(send, upstream, provider):
    post = send(provider)
    upstream.replies(scripted.whole(provider, Said(calls=[("f", {"a": 1}), ("f", {"a": 2})])))
    reply = post({"tools": TOOLS, "parallel_tool_calls": False}).json
    (call,) = reply["choices"][0]["message"]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"a": 1}


def test_state_hosted_tools_and_addresses_are_refused_by_name(send, upstream):
    post = send(max_image_bytes=3)

    def asking(*content):
        return [{"role": "user", "content": list(content)}]

    def picture(url):
        return {"messages": asking({"type": "image_url", "image_url": {"url": url}})}

    remote = {"type": "image", "source": {"type": "url", "url": upstream.url}}
    damaged = {"role": "assistant", "tool_calls": [{**CALL, "id": "c__reasoning__W1si"}]}
    for path, change, message in [
        (CHAT, picture(upstream.url), "image_url must be a base64 data: URL"),
        (CHAT, picture("data:image/png;base64,AAAAAA=="), "images must be at most 3 bytes"),
        (CHAT, picture("data:image/png;base64,é"), "an image's data must be base64"),
        (CHAT, picture("data:image/svg+xml;base64,AAAA"), "an image's media type must be"),
        (CHAT, {"messages": asking({"type": "file"})}, "messages[0].content[0].type must be"),
        (CHAT, {"messages": [*MESSAGES, damaged]}, "a tool call's ID must be sent back whole"),
        (CHAT, {"tools": TOOLS * 2}, "tools must each have a name of their own"),
        (RESPONSES, {"previous_response_id": "r"}, "previous_response_id must be left out"),
        (RESPONSES, {"tools": [{"type": "web_search"}]}, 'tools[0].type must be "function"'),
        (RESPONSES, {"input": [{"type": "item_reference", "id": "msg_1"}]}, "input must hold no"),
        (RESPONSES, {"input": [{"type": "web_search_call"}]}, "input[0].type must be"),
        (RESPONSES, {"background": True}, "background must be left out"),
        (RESPONSES, {"max_output_tokens": 513}, "max_output_tokens must be a whole number"),
        (RESPONSES, {"reasoning": {"depth": 1}}, "reasoning has an unknown field, depth"),
        (ANTHROPIC, {"tools": [{"type": "web_search_20250305"}]}, "tools[0].type must be left"),
        (ANTHROPIC, {"mcp_servers": [{}]}, "mcp_servers must be left out"),
        (ANTHROPIC, {"messages": asking(remote)}, "messages[0].content[0].source.type must be"),
        (ANTHROPIC, {"messages": asking({"type": "document"})}, "messages[0].content[0].type"),
    ]:
        assert refusal(post(change, path)).startswith(message)
    assert upstream.received == []


def test_arguments_that_anthropics_format_cannot_hold_are_an_error(send, upstream):
    post = send()
    message = {"tool_calls": [{**CALL, "function": {"name": "f", "arguments": "{"}}]}
    upstream.replies({"choices": [{"message": message, "finish_reason": "tool_calls"}]})
    reply = post({}, ANTHROPIC)
    assert (error_of(reply), reply.headers["X-Should-Retry"]) == ((502, "upstream_error"), "false")
    upstream.replies({"choices": [{"message": message, "finish_reason": "length"}]})
    assert post({}, ANTHROPIC).json["stop_reason"] == "max_tokens"


def test_the_body_limits_follow_the_route(make_site, upstream):
    roomy = route(upstream.url, path="/long", max_prompt_characters=1_000_000)
    site = make_site(llm=[route(upstream.url), roomy])
    key = site.key("--tokens", "10000000")
    parts = [{"type": "text", "text": "世" * 16}] * 60_000
    body = {"model": "long", "messages": [{"role": "user", "content": parts}]}
    assert site.post(CHAT, key, json=body).status_code == 200
    assert site.post("/long", key, json={"prompt": "世" * 1_000_000}).status_code == 200
    too_large = site.post(CHAT, key, json={**body, "model": "generate"})
    assert error_of(too_large) == (413, "body_too_large")


def test_the_start_says_which_routes_are_on_the_default_ceiling(make_site, upstream, caplog):
    caplog.set_level("INFO", "doorkeep")
    make_site(llm=[route(upstream.url), route(upstream.url, path="/roomy", max_tokens=131_072)])
    assert "/generate cuts answers off at 512 tokens" in caplog.text
    assert "/roomy" not in caplog.text
