import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.errors import ConfigError
from doorkeep.models.llm.client import ProviderClient
from doorkeep.models.llm.exchange import Text, Tool
from doorkeep.models.llm.failures import UpstreamError
from doorkeep.models.llm.settings import LlmRoute
from tests.models.llm import samples
from tests.models.llm.calling import API_KEY, answer, completion, read
from tests.upstream import Exchange, playing, refusing_url

every_provider = pytest.mark.parametrize("provider", samples.PROVIDERS)
PRIVATE = f"private words and {API_KEY}"


def failure_of(call):
    with pytest.raises(UpstreamError) as caught:
        read(call)
    error = caught.value
    assert "private words" not in "".join(traceback.format_exception(error)) + error.diagnosis
    return error


def error(message="", **fields):
    return {"error": {"message": f"{message} {PRIVATE}", **fields}}


@pytest.mark.parametrize(
    ("status", "body", "ours", "fix", "is_outage"),
    [
        (401, error(), 502, "check api_key", False),
        (403, error(), 502, "check api_key", False),
        (400, error(details=[{"reason": "API_KEY_INVALID"}]), 502, "check api_key", False),
        (404, {"error": PRIVATE}, 502, "check model and base_url", False),
        (400, error("Use 'max_completion_tokens' instead."), 502, "max_tokens_field", False),
        (400, {"detail": {"input": {"max_tokens": 1}}}, 502, "request was refused", False),
        (422, {"message": {"detail": [{"loc": ["body", "stream_options"]}]}}, 502, "drop =", False),
        (429, error(type="insufficient_quota"), 502, "no credit", True),
        (402, error(), 502, "no credit", True),
        (308, b"", 502, "redirects", False),
        (429, error(), 503, "rate-limited", True),
        (503, {"error": PRIVATE}, 503, "overloaded", True),
        (529, error(), 503, "overloaded", True),
        (400, error(code="context_length_exceeded"), 400, "context", False),
        (400, error(type="exceed_context_size_error", code=400), 400, "context", False),
        (400, error("prompt is too long: 9 tokens > 8 maximum"), 400, "context", False),
        (400, [error("The input token count (9) exceeds the maximum")], 400, "context", False),
        (400, {"message": "max_tokens must be at least 1, got -53."}, 400, "context", False),
        (429, error("Request too large for m on tokens per min (TPM)"), 400, "a minute", False),
        (400, error("This model does not support assistant message prefill."), 400, "end", False),
        (400, error("`tool_use` ids were found without `tool_result` blocks"), 400, "its", False),
        (400, error("Invalid `signature` in `thinking` block"), 400, "as they came", False),
        (500, error("Jinja Exception: roles must alternate"), 400, "come first", False),
        (500, error("Failed to parse tool call arguments as JSON"), 400, "JSON object", False),
        (500, error("Jinja Exception: No user query found"), 502, "of this call", False),
        (500, error("error parsing tool call: raw='credit balance'"), 502, "of this call", False),
        (400, error("Your credit balance is too low"), 502, "no credit", True),
        (408, error(), 502, "HTTP 408", False),
        (500, error(), 502, "error of its own", True),
        (502, f"<html>{PRIVATE}".encode(), 502, "error of its own", True),
        (504, b"\xff[[[", 502, "error of its own", False),
    ],
)
def test_an_error_status_tells_the_owner_the_fix_and_quotes_nothing(
    upstream, status, body, ours, fix, is_outage
):
    upstream.replies(body, status)
    call = completion(upstream.url, "openai")
    failure = failure_of(call)
    assert (failure.status, failure.is_outage, len(upstream.received)) == (ours, is_outage, 1)
    assert not call.may_have_run
    assert fix in failure.diagnosis
    assert f"HTTP {status}" in failure.diagnosis


@pytest.mark.parametrize(
    ("message", "name", "value"),
    [
        ("Unsupported value: 'temperature'", "temperature", 0.2),
        ("Penalty is not enabled for this model", "presence_penalty", 1),
        ('"m" does not support thinking', "reasoning_effort", "low"),
    ],
)
def test_an_option_that_the_model_refuses_is_named_to_the_caller_who_set_it(
    upstream, message, name, value
):
    upstream.replies(error(message), 400)
    failure = failure_of(completion(upstream.url, "openai", options={name: value}))
    assert (failure.status, failure.message.split()[0]) == (400, name)
    assert failure_of(completion(upstream.url, "openai")).status == 502


def test_a_callers_words_in_a_refusal_do_not_make_it_an_outage(upstream):
    upstream.replies(error("Invalid schema for function 'insufficient_quota'"), 400)
    tools = (Tool("insufficient_quota", "", {"type": "nothing"}),)
    failure = failure_of(completion(upstream.url, "openai", tools=tools))
    assert (failure.status, failure.is_outage) == (400, False)


def test_a_models_words_in_a_streams_error_do_not_make_it_an_outage(upstream):
    upstream.streams(samples.failure("ollama", "error parsing tool call: raw='overloaded'"))
    failure = failure_of(completion(upstream.url, "ollama", stream=True))
    assert (failure.status, failure.is_outage) == (502, False)


@pytest.mark.parametrize(
    ("header", "body", "seconds"),
    [
        ("17", {}, 17),
        (None, error(details=[{"retryDelay": "45.8s"}]), 46),
        (None, {}, 1),
        ("-4", {}, 1),
        ("nan", {}, 1),
        ("inf", {}, 1),
        ("99999999", {}, 3600),
    ],
)
def test_the_providers_wait_is_passed_on(upstream, header, body, seconds):
    upstream.replies(body, 429, {"Retry-After": header} if header else {})
    assert failure_of(completion(upstream.url, "gemini")).retry_after == seconds


def test_a_provider_that_is_down_did_no_work():
    with refusing_url() as url:
        call = completion(url, "ollama")
        assert "check base_url" in failure_of(call).diagnosis
    assert not call.may_have_run


@pytest.mark.parametrize(("script", "status"), [(Exchange.drop, 502), (Exchange.hold, 504)])
def test_a_provider_that_goes_quiet_may_have_worked(upstream, script, status):
    upstream.script = script
    call = completion(upstream.url, "ollama", route={"timeout_ms": 300 if status == 504 else 9000})
    assert (failure_of(call).status, call.may_have_run) == (status, True)


@every_provider
@pytest.mark.parametrize(
    "body",
    [b"", PRIVATE.encode(), {}, [], error(), b'{"error":"\xff"}', b'{"error":' + b"[" * 99_999],
    ids=range(7),
)
def test_a_200_that_is_no_answer_is_a_502(upstream, provider, body):
    upstream.replies(body)
    call = completion(upstream.url, provider)
    assert (failure_of(call).status, call.may_have_run) == (502, True)


def test_an_oversized_answer_is_a_502(upstream):
    upstream.replies(samples.whole("ollama", "x" * 5_000_000))
    assert "too large" in failure_of(completion(upstream.url, "ollama")).diagnosis


def damaged(value):
    """The same JSON, with any of its parts replaced by something else."""
    junk = st.sampled_from([None, -1, 1.5, True, "", "x", [], {}, [None], [{}], 10**30])
    if isinstance(value, dict):
        return st.fixed_dictionaries({}, optional={k: damaged(v) for k, v in value.items()}) | junk
    if isinstance(value, list):
        return st.tuples(*map(damaged, value)) | junk
    return st.just(value) | junk


@every_provider
def test_a_damaged_answer_is_read_or_refused_and_never_earns_tokens(provider):
    with playing() as upstream:

        @given(damaged(samples.whole(provider)))
        def check(reply):
            upstream.replies(reply)
            try:
                text, outcome = answer(upstream.url, provider)
            except UpstreamError:
                return
            assert isinstance(text, str)
            assert 0 <= sum(filter(None, outcome[2:])) <= 18

        check()


@every_provider
@pytest.mark.parametrize("end", ["error event", "clean end", "cut", "junk"])
def test_a_broken_stream_gives_its_text_and_then_fails(upstream, provider, end):
    start = samples.opening(provider, "Hel")
    pieces = {
        "error event": [start + samples.failure(provider, PRIVATE), samples.closing(provider), b""],
        "clean end": [start, b""],
        "cut": [start],
        "junk": [start, b"data: {\n\n", samples.closing(provider), b""],
    }[end]
    upstream.script = lambda exchange: (exchange.begin(), exchange.chunk(*pieces))
    call = completion(upstream.url, provider, stream=True)
    assert failure_of(call).status == 502
    assert call.output[-1] == Text("Hel")


@pytest.mark.parametrize("key", ["", "sk-a\nb", "sk-a b", "sk-é"])
def test_a_key_that_cannot_be_a_header_stops_the_start_unshown(key):
    with pytest.raises(ConfigError, match="api_key of /g") as caught:
        ProviderClient(LlmRoute(path="/g", provider="ollama", model="m"), key)
    assert "sk-" not in str(caught.value)
