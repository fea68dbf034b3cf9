"""What a call costs when it does not simply end with the provider's counts."""

import argparse
from pathlib import Path

import pytest

from doorkeep.models.llm import provider_call
from tests.models.llm import samples
from tests.support.server import CHECKOUT
from tests.webapp.llm.calls import (
    ANTHROPIC,
    CHAT,
    CHAT_HI,
    HI,
    INPUT_ESTIMATE,
    RESPONSES,
    UNSEEN,
    USED,
    error_of,
    events_of,
    spent,
)

STREAM = {**CHAT_HI, "stream": True}
STREAMS = {
    CHAT: STREAM,
    ANTHROPIC: STREAM,
    RESPONSES: {"model": "generate", "input": "Hi", "stream": True},
}
# Three tokens, by the estimate.
WORDS = "Hello there"


def stalls(*, after, then=()):
    def script(exchange):
        exchange.begin()
        exchange.chunk(after)
        if exchange.hold():
            exchange.chunk(*then, b"")

    return script


def stop_after_the_text(site, key, body=STREAM):
    reply = site.post(CHAT, key, json=body)
    assert any(WORDS.encode() in piece for piece in reply.response)
    reply.close()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(provider_call, "_GRACE_SECONDS", 0)


def test_a_whole_reply_tells_its_charge_and_marks_an_estimate(llm_site, upstream, capsys):
    site = llm_site()
    counted = site.post("/generate", key := site.key(), json=HI).headers
    assert (counted["X-Tokens-Charged"], counted.get("X-Tokens-Estimated")) == (str(USED), None)
    upstream.replies({**samples.whole("openai", WORDS), "usage": None})
    reply, cost = site.post(CHAT, key, json=CHAT_HI), INPUT_ESTIMATE + 3
    assert reply.json["charged"] == {"tokens": cost, "estimated": True}
    assert (reply.headers["X-Tokens-Estimated"], spent(site, key)) == ("true", (2, USED + cost))
    assert f" tokens={cost} estimated=true\n" in capsys.readouterr().err


@pytest.mark.parametrize("path", STREAMS)
@pytest.mark.parametrize("breaks", [False, True])
def test_a_stream_tells_its_charge_at_its_end(llm_site, upstream, path, breaks):
    ending = samples.failure("openai", "x") if breaks else samples.closing("openai")
    upstream.streams(samples.opening("openai", WORDS), ending)
    site = llm_site()
    text = site.post(path, key := site.key(), json=STREAMS[path]).text
    cost, estimated = (INPUT_ESTIMATE + 3, "true") if breaks else (USED, "false")
    assert f'"charged":{{"tokens":{cost},"estimated":{estimated}}}' in text
    assert (spent(site, key), '"code":"upstream_error"' in text) == ((1, cost), breaks)


@pytest.mark.parametrize("provider", ["openai", "ollama"])
def test_stop_costs_the_input_and_the_output_seen(llm_site, upstream, impatient, provider):
    upstream.script = stalls(after=samples.opening(provider, WORDS))
    site = llm_site(provider=provider)
    stop_after_the_text(site, key := site.key())
    upstream.await_hang_ups()
    reasoning = 2 if provider == "ollama" else 0
    assert spent(site, key) == (1, INPUT_ESTIMATE + 3 + reasoning)


def test_reasoning_that_is_out_of_sight_keeps_its_reservation(llm_site, upstream, impatient):
    site, stalled = llm_site(), stalls(after=samples.opening("openai", WORDS))
    upstream.script = stalled
    stop_after_the_text(site, asker := site.key(), {**STREAM, "reasoning_effort": "high"})
    usage = {**samples.OPENAI_USAGE, "completion_tokens_details": {"reasoning_tokens": 5}}
    upstream.replies({**samples.whole("openai"), "usage": usage})
    site.post(CHAT, site.key(), json=CHAT_HI)
    upstream.script = stalled
    stop_after_the_text(site, later := site.key())
    assert spent(site, asker) == spent(site, later) == (1, UNSEEN)


def test_hanging_up_just_before_the_counts_gains_nothing(llm_site, upstream):
    site = llm_site()
    upstream.script = stalls(
        after=samples.opening("openai", WORDS), then=[samples.closing("openai")]
    )
    reply = site.post(CHAT, key := site.key(), json=STREAM)
    assert any(WORDS.encode() in piece for piece in reply.response)
    upstream.let_go.set()
    reply.close()
    assert spent(site, key) == (1, USED)


@pytest.mark.parametrize("path", STREAMS)
def test_a_quiet_stream_is_kept_alive(llm_site, upstream, monkeypatch, path):
    monkeypatch.setattr(provider_call, "KEEP_ALIVE_SECONDS", 0.01)
    upstream.script = stalls(after=samples.opening("openai"), then=[samples.closing("openai")])
    site = llm_site()
    pieces = iter(site.post(path, key := site.key(), json=STREAMS[path]).response)
    sign = b"event: ping" if path == ANTHROPIC else b": keep-alive\n\n"
    assert all(any(sign in piece for piece in pieces) for _ in range(2))
    upstream.let_go.set()
    assert (b'"charged"' in b"".join(pieces), spent(site, key)) == (True, (1, USED))


@pytest.mark.parametrize("reason", ["error", "abort"])
def test_half_an_answer_with_an_error_for_its_reason_is_an_error(llm_site, upstream, reason):
    site, usage = llm_site(), {"usage": samples.OPENAI_USAGE}
    ending = {"finish_reason": reason}
    upstream.replies({"choices": [{"message": {"content": "Hal"}, **ending}], **usage})
    assert error_of(site.post(CHAT, key := site.key(), json=CHAT_HI)) == (502, "upstream_error")
    last = samples.event("openai", {"choices": [{"delta": {}, **ending}], **usage})
    upstream.streams(samples.opening("openai", "Hal"), last, b"data: [DONE]\n\n")
    assert events_of(site.post(CHAT, key, json=STREAM))[-1]["error"]["code"] == "upstream_error"
    assert spent(site, key) == (2, 2 * USED)


def test_overload_as_a_streams_first_event_is_a_free_503(llm_site, upstream):
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    upstream.streams(samples.event("anthropic", overloaded))
    site = llm_site(provider="anthropic")
    assert error_of(site.post(CHAT, key := site.key(), json=STREAM)) == (503, "busy")
    assert spent(site, key) == (1, 0)


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"code": "content_filter", "message": "The response was filtered"}),
        (403, {"code": 403, "metadata": {"reasons": ["violence"], "flagged_input": "Hi"}}),
    ],
)
def test_a_prompt_that_a_filter_refuses_ends_in_content_filter(
    llm_site, upstream, caplog, status, error
):
    upstream.replies({"error": error}, status)
    site = llm_site()
    whole = site.post("/generate", key := site.key(), json=HI).json
    streamed = events_of(site.post(CHAT, key, json=STREAM))[-2]["choices"][0]
    assert whole["finish_reason"] == streamed["finish_reason"] == "content_filter"
    assert (spent(site, key), "HTTP" in caplog.text) == ((2, 0), False)


@pytest.mark.parametrize(
    ("reply", "usage", "tokens"),
    [
        ({"promptFeedback": {"blockReason": "SAFETY"}}, {"promptTokenCount": 8}, 8),
        (samples.whole("gemini"), {**samples.GEMINI_USAGE, "toolUsePromptTokenCount": 90}, 108),
    ],
)
def test_all_that_gemini_counts_is_charged_and_no_more(llm_site, upstream, reply, usage, tokens):
    upstream.replies({**reply, "usageMetadata": usage})
    site = llm_site(provider="gemini")
    charged = site.post(CHAT, site.key(), json=CHAT_HI).json["charged"]
    assert charged == {"tokens": tokens, "estimated": False}


@pytest.mark.parametrize("file", [CHECKOUT / "README.md", argparse.__file__])
def test_a_long_prompt_is_usable_on_a_fresh_budget(llm_site, upstream, file):
    text = (Path(file).read_text() * 100)[:110_000]
    site = llm_site(max_prompt_characters=200_000, max_tokens=131_072)
    body = {"model": "generate", "input": text}
    assert site.post(RESPONSES, site.key("--tokens", "100000"), json=body).status_code == 200
    assert 4096 < upstream.received[0].json["max_tokens"] < 100_000 - 27_000


def test_a_request_that_names_no_limit_gets_the_ceiling(llm_site, upstream):
    site, needed = llm_site(max_tokens=4000), ("model", "messages", "input")
    for path, body in STREAMS.items():
        site.post(path, site.key(), json={k: v for k, v in body.items() if k in needed})
    assert [call.json["max_tokens"] for call in upstream.received] == [4000] * 3


def test_tools_and_images_are_in_the_reservation(llm_site):
    site = llm_site(max_image_bytes=100)
    key = site.key("--tokens", "3000")
    tool = {"type": "function", "function": {"name": "f", "description": "#" * 3000}}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    for more in ({"tools": [tool]}, {"messages": [{"role": "user", "content": [image]}]}):
        assert error_of(site.post(CHAT, key, json={**CHAT_HI, **more})) == (400, "invalid_request")


def test_counting_costs_a_request_and_no_tokens(llm_site, upstream):
    site = llm_site()
    reply = site.post(f"{ANTHROPIC}/count_tokens?beta=true", key := site.key(), json=CHAT_HI)
    assert reply.json == {"input_tokens": INPUT_ESTIMATE, "estimated": True}
    assert (spent(site, key), upstream.received) == ((1, 0), [])
