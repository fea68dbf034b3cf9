import pytest

from doorkeep.models.llm.exchange import Message, Text
from tests.models.llm import samples
from tests.models.llm.calling import API_KEY, answer, user

every_provider = pytest.mark.parametrize("provider", samples.PROVIDERS)
STOPPED = ("m-1", "stop", 11, 7)
TURNS = (user("a"), Message("assistant", (Text("b"),)), user("c"))
AS_SENT = [{"role": turn.role, "content": turn.parts[0].text} for turn in TURNS]
SYSTEM = {"role": "system", "content": "Be brief."}
SAMPLING = {"temperature": 0.5, "stop": ["."], "seed": 3}


def sent(upstream, provider, **options):
    upstream.replies(samples.whole(provider))
    answer(upstream.url, provider, **options)
    return upstream.received[-1]


def conversation(upstream, provider, **options):
    return sent(upstream, provider, turns=TURNS, system="Be brief.", options=SAMPLING, **options)


def test_ollama_is_told_to_stop_at_the_limit_and_not_to_truncate(upstream):
    call = conversation(upstream, "ollama")
    assert (call.path, call.headers["Authorization"]) == ("/api/chat", f"Bearer {API_KEY}")
    assert call.json == {
        "model": "m",
        "messages": [SYSTEM, *AS_SENT],
        "stream": False,
        "options": {"num_predict": 20, **SAMPLING},
        "truncate": False,
        "shift": False,
    }


def test_an_openai_compatible_server_gets_max_tokens(upstream):
    call = conversation(upstream, "openai")
    assert (call.path, call.headers["Authorization"]) == ("/chat/completions", f"Bearer {API_KEY}")
    assert call.json == {"model": "m", "messages": [SYSTEM, *AS_SENT], "max_tokens": 20, **SAMPLING}


def test_the_name_of_the_limit_can_be_set(upstream):
    body = sent(upstream, "openai", route={"max_tokens_field": "max_completion_tokens"}).json
    assert (body["max_completion_tokens"], "max_tokens" in body) == (20, False)


def test_anthropic_gets_the_system_prompt_apart(upstream):
    call = conversation(upstream, "anthropic")
    assert (call.path, call.headers["x-api-key"]) == ("/v1/messages", API_KEY)
    assert call.headers["anthropic-version"] == "2023-06-01"
    assert call.json == {
        "model": "m",
        "system": "Be brief.",
        "messages": AS_SENT,
        "max_tokens": 20,
        "stream": False,
        "temperature": 0.5,
        "stop_sequences": ["."],
    }


def test_gemini_gets_its_key_in_a_header_and_its_model_in_the_path(upstream):
    call = conversation(upstream, "gemini", route={"model": "models/a?b"})
    assert call.path == "/v1beta/models/a%3Fb:generateContent"
    assert call.headers["x-goog-api-key"] == API_KEY
    assert call.json == {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [
            {"role": "user", "parts": [{"text": "a"}]},
            {"role": "model", "parts": [{"text": "b"}]},
            {"role": "user", "parts": [{"text": "c"}]},
        ],
        "generationConfig": {
            "maxOutputTokens": 20,
            "temperature": 0.5,
            "stopSequences": ["."],
            "seed": 3,
        },
    }


@every_provider
def test_no_temperature_or_system_prompt_is_made_up(upstream, provider):
    body = sent(upstream, provider).body
    assert b"temperature" not in body
    assert b"system" not in body


def test_the_owners_options_are_merged_under_the_callers(upstream):
    extra = {"think": "low", "keep_alive": "1h", "options": {"num_ctx": 8192, "temperature": 1}}
    body = sent(upstream, "ollama", route={"extra_body": extra}, options={"temperature": 0}).json
    assert (body["think"], body["keep_alive"]) == ("low", "1h")
    assert body["options"] == {"num_ctx": 8192, "temperature": 0, "num_predict": 20}


@every_provider
def test_a_whole_answer_gives_its_text_without_reasoning_and_all_billed_tokens(upstream, provider):
    upstream.replies(samples.whole(provider, "Grüß 世界"))
    assert answer(upstream.url, provider) == ("Grüß 世界", STOPPED)


@pytest.mark.parametrize(
    ("provider", "sign"),
    [
        ("ollama", '"stream":true'),
        ("openai", '"stream":true,"stream_options":{"include_usage":true}'),
        ("anthropic", '"stream":true'),
        ("gemini", ":streamGenerateContent?alt=sse"),
    ],
)
def test_a_stream_is_asked_for_on_a_connection_of_its_own(upstream, provider, sign):
    upstream.streams(samples.opening(provider), samples.closing(provider))
    answer(upstream.url, provider, stream=True)
    (call,) = upstream.received
    assert sign in call.path + call.body.decode()
    assert call.headers["Connection"] == "close"


def test_comments_and_events_of_several_lines_are_understood(upstream):
    event = b': ping\n\nid: 1\ndata:{"choices":\ndata: [{"delta":{"content":"a"}}]}\n\n'
    upstream.streams(event, b"data: [DONE]")
    assert answer(upstream.url, "openai", stream=True) == ("a", (None, "other", None, None))


def choice(reason, **message):
    return {"choices": [{"message": message, "finish_reason": reason}]}


@pytest.mark.parametrize(
    ("provider", "reply", "text", "reason"),
    [
        ("ollama", {"done": True, "done_reason": "length"}, "", "length"),
        ("ollama", {"done": True, "done_reason": "load"}, "", "other"),
        ("openai", choice("length", content=None), "", "length"),
        ("openai", choice("stop", content=None, refusal="No."), "No.", "refusal"),
        ("openai", choice("content_filter"), "", "content_filter"),
        ("openai", choice(None, content="a"), "a", "other"),
        ("anthropic", {"content": [], "stop_reason": "refusal"}, "", "refusal"),
        ("anthropic", {"content": [], "stop_reason": "max_tokens"}, "", "length"),
        ("anthropic", {"content": [], "stop_reason": "pause_turn"}, "", "other"),
        ("gemini", {"promptFeedback": {"blockReason": "OTHER"}}, "", "content_filter"),
        ("gemini", {"candidates": [{"finishReason": "RECITATION"}]}, "", "content_filter"),
        ("gemini", {"candidates": [{"content": {}, "finishReason": "MAX_TOKENS"}]}, "", "length"),
        ("gemini", {"candidates": [{"finishReason": "SOMETHING_NEW"}]}, "", "other"),
    ],
)
def test_refusals_and_empty_answers_are_reported_and_missing_counts_stay_unknown(
    upstream, provider, reply, text, reason
):
    upstream.replies(reply)
    assert answer(upstream.url, provider) == (text, (None, reason, None, None))


def test_reasoning_that_shows_only_in_the_total_is_counted(upstream):
    usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 40}
    upstream.replies({**samples.whole("openai"), "usage": usage})
    assert answer(upstream.url, "openai")[1][2:] == (11, 29)
