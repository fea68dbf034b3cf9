import json

import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from tests.models.llm import samples
from tests.webapp.llm.calls import (
    CHAT,
    CHAT_HI,
    INPUT_ESTIMATE,
    MESSAGES,
    USED,
    error_of,
    events_of,
    route,
    spent,
)

every_provider = pytest.mark.parametrize("provider", samples.PROVIDERS)
STREAM = {**CHAT_HI, "stream": True}
IMAGE = {"image_url": {"url": "data:image/png;base64,AAAA"}, "type": "image_url"}


@every_provider
def test_a_plain_reply_is_what_openais_types_describe(llm_site, upstream, provider):
    upstream.replies(samples.whole(provider))
    site = llm_site(provider=provider)
    reply = site.post(CHAT, site.key(), json=CHAT_HI)
    completion = ChatCompletion.model_validate(reply.json, strict=True)
    (choice,) = completion.choices
    assert (choice.message.content, choice.finish_reason) == ("Hello", "stop")
    assert (completion.model, reply.headers["X-Model-Used"]) == ("generate", "generate")
    assert samples.OPENAI_USAGE.items() <= reply.json["usage"].items()


@every_provider
def test_a_stream_is_what_openais_types_describe(llm_site, upstream, provider):
    upstream.streams(samples.opening(provider, "世\u2028", "\n\n界"), samples.closing(provider))
    site = llm_site(provider=provider)
    body = {**STREAM, "stream_options": {"include_usage": True}}
    reply = site.post(CHAT, key := site.key(), json=body)
    *events, done = events_of(reply)
    *pieces, finish, usage = [ChatCompletionChunk.model_validate(e, strict=True) for e in events]
    assert (reply.mimetype, done) == ("text/event-stream", "data: [DONE]")
    assert "\u2028" not in reply.text
    assert pieces[0].choices[0].delta.role == "assistant"
    assert "".join(piece.choices[0].delta.content or "" for piece in pieces) == "世\u2028\n\n界"
    assert finish.choices[0].finish_reason == "stop"
    assert (usage.choices, usage.usage.total_tokens) == ([], USED)
    assert spent(site, key) == (1, USED)


def test_usage_that_the_caller_did_not_ask_for_is_settled_but_not_sent(llm_site, upstream):
    upstream.streams(samples.opening("openai", "a"), samples.closing("openai"))
    site = llm_site()
    *chunks, _ = events_of(site.post(CHAT, key := site.key(), json=STREAM))
    assert [len(chunk["choices"]) for chunk in chunks] == [1, 1, 1]
    assert spent(site, key) == (1, USED)


@every_provider
def test_a_stream_that_breaks_ends_in_an_error_event(llm_site, upstream, provider):
    upstream.streams(samples.opening(provider, "Hel"), samples.failure(provider, "private"))
    site = llm_site(provider=provider)
    reply = site.post(CHAT, key := site.key(), json=STREAM)
    *_, text, last = events_of(reply)
    assert text["choices"][0]["delta"] == {"content": "Hel"}
    assert last["error"]["code"] == "upstream_error"
    assert "private" not in reply.text
    assert last["charged"] == {"tokens": spent(site, key)[1], "estimated": True}
    assert INPUT_ESTIMATE < last["charged"]["tokens"] <= 11 + 20


def test_a_stream_that_cannot_start_gets_a_status(llm_site, upstream):
    upstream.replies({}, 429, {"Retry-After": "9"})
    site = llm_site()
    reply = site.post(CHAT, key := site.key(), json=STREAM)
    assert (error_of(reply), reply.headers["Retry-After"]) == ((503, "busy"), "9")
    assert spent(site, key) == (1, 0)


def test_a_refusal_is_marked_and_unknown_usage_is_null(llm_site, upstream):
    upstream.replies({"choices": [{"message": {"refusal": "No."}, "finish_reason": "stop"}]})
    site = llm_site()
    reply = site.post(CHAT, site.key(), json=CHAT_HI).json
    (choice,) = reply["choices"]
    assert (choice["finish_reason"], choice["message"]["refusal"]) == ("content_filter", "No.")
    assert reply["usage"] is None


def test_a_conversation_goes_behind_the_routes_system_prompt(llm_site, upstream):
    site = llm_site(system="Owner.")
    key = site.key()
    earlier = site.post(CHAT, key, json=CHAT_HI).json["choices"][0]["message"]
    messages = [
        {"role": "developer", "content": "Caller."},
        {"role": "user", "name": "a", "content": [{"type": "text", "text": t} for t in "ab"]},
        {**earlier, "tool_calls": None, "annotations": [], "audio": None, "function_call": None},
        {"role": "assistant", "content": None},
        *MESSAGES,
    ]
    site.post(CHAT, key, json={**CHAT_HI, "messages": messages})
    assert upstream.received[1].json["messages"] == [
        {"role": "system", "content": "Owner.\n\nCaller."},
        {"role": "user", "content": "a\nb"},
        {"role": "assistant", "content": "Hello"},
        *MESSAGES,
    ]


def test_what_common_clients_send_is_accepted_and_not_passed_on(llm_site, upstream):
    harmless = {
        **{"n": 1, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0.0, "stop": []},
        **{"user": "u", "store": True, "metadata": {"a": "b"}, "service_tier": "priority"},
        **{"tools": [], "tool_choice": "auto", "parallel_tool_calls": True, "logit_bias": {}},
        **{"logprobs": False, "response_format": {"type": "text"}, "modalities": ["text"]},
        **{"stream": False, "temperature": None, "seed": None, "max_completion_tokens": None},
    }
    site = llm_site()
    assert site.post(CHAT, site.key(), json={**CHAT_HI, **harmless}).status_code == 200
    assert upstream.received[0].json == {"model": "m", "messages": MESSAGES, "max_tokens": 20}


def test_sampling_options_and_the_lower_of_two_limits_are_passed_on(llm_site, upstream):
    options = {"temperature": 0, "top_p": 0, "seed": 0, "presence_penalty": 1}
    site = llm_site()
    site.post(
        CHAT, site.key(), json={**CHAT_HI, **options, "stop": ".", "max_completion_tokens": 9}
    )
    expected = {"model": "m", "messages": MESSAGES, "max_tokens": 9, "stop": ["."], **options}
    assert upstream.received[0].json == expected


def test_what_cannot_be_honoured_is_refused_by_name(llm_site, upstream):
    refused = [
        ({"n": 2}, "n must be 1"),
        ({"best_of": 5}, "best_of must be 1"),
        ({"max_tokens": 513}, "max_tokens must be a whole number from 1 to 512"),
        ({"max_tokens": -1}, "max_tokens must be a whole number"),
        ({"max_completion_tokens": 513}, "max_completion_tokens must be a whole number from 1"),
        ({"tools": [{"type": "custom"}]}, 'tools[0].type must be "function": hosted'),
        ({"tool_choice": "required"}, "tool_choice needs at least one of tools"),
        ({"functions": [{}]}, "functions must be left out"),
        ({"logprobs": True}, "logprobs must be left out"),
        ({"web_search_options": {}}, "web_search_options must be left out: hosted"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema.schema is"),
        ({"modalities": ["audio"]}, 'modalities[0] must be "text"'),
        ({"messages": [{"role": "user", "content": [IMAGE]}]}, "images must be left out"),
        ({"messages": [{**MESSAGES[0], "images": ["a"]}]}, "messages[0].images must be left out"),
        ({"messages": [{"role": "tool", "content": "a"}]}, "messages must hold the tool call"),
        ({"messages": [{"role": "assistant", "tool_calls": [{}]}]}, "messages[0].tool_calls[0].id"),
        ({"messages": [{"role": "system", "content": "a"}]}, "messages must include a user"),
        ({"messages": [{"role": "user", "content": ""}]}, "messages must include a user"),
        (
            {"messages": [{"role": "system", "content": "x" * 31_999}, *MESSAGES]},
            "messages must hold",
        ),
        ({"api_base": "x"}, "the body has an unknown field, api_base;"),
        ({"dk_9f3aXy0": "x"}, "the body has an unknown field;"),
        ({"<script>": "x"}, "the body has an unknown field;"),
    ]
    site = llm_site()
    key = site.key("--rpm", "100")
    for change, message in refused:
        reply = site.post(CHAT, key, json={**CHAT_HI, **change})
        assert error_of(reply) == (400, "invalid_input")
        assert reply.json["error"]["message"].startswith(message)
    assert (spent(site, key), upstream.received) == ((len(refused), 0), [])


def test_deep_nesting_in_an_ignored_field_is_a_400(llm_site):
    site = llm_site()
    body = json.dumps(CHAT_HI)[:-1] + ', "metadata": {"a": ' + "[" * 9000 + "]" * 9000 + "}}"
    reply = site.post(CHAT, site.key(), data=body, content_type="application/json")
    assert error_of(reply) == (400, "invalid_json")


def test_model_picks_among_the_routes_that_the_key_may_use(make_site, upstream):
    site = make_site(llm=[route(upstream.url), route(upstream.url, path="/big", model="dear")])
    key = site.key("--route", "generate")
    unknown = site.post(CHAT, key, json={**CHAT_HI, "model": "dear"})
    assert error_of(unknown) == (404, "not_found")
    assert unknown.json["error"]["message"] == "model must be one of: generate, big"
    big = {**CHAT_HI, "model": "big"}
    assert error_of(site.post(CHAT, key, json=big)) == (403, "route_not_allowed")
    assert site.post(CHAT, site.key(), json=big).json["model"] == "big"
    assert [call.json["model"] for call in upstream.received] == ["dear"]
