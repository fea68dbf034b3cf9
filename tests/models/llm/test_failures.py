import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.errors import ConfigError
from doorkeep.models.llm.client import ProviderClient
from doorkeep.models.llm.failures import UpstreamError
from doorkeep.models.llm.settings import LlmRoute
from tests.models.llm import samples
from tests.models.llm.calling import API_KEY, answer, completion
from tests.upstream import Exchange, playing, refusing_url

every_provider = pytest.mark.parametrize("provider", samples.PROVIDERS)
PRIVATE = f"private words and {API_KEY}"


def failure_of(call):
    with pytest.raises(UpstreamError) as caught:
        call.whole()
    call.cancel()
    error = caught.value
    assert "private words" not in "".join(traceback.format_exception(error)) + error.diagnosis
    return error


def error(message="", **fields):
    return {"error": {"message": f"{message} {PRIVATE}", **fields}}


@pytest.mark.parametrize(
    ("status", "body", "ours", "fix", "refunded"),
    [
        (401, error(), 502, "check api_key", True),
        (400, error(details=[{"reason": "API_KEY_INVALID"}]), 502, "check api_key", True),
        (404, {"error": PRIVATE}, 502, "check model and base_url", True),
        (400, error("Use 'max_completion_tokens' instead."), 502, "max_tokens_field", True),
        (400, {"detail": {"input": {"max_tokens": 1}}}, 502, "request was refused", True),
        (429, error(type="insufficient_quota"), 502, "no credit", True),
        (402, error(), 502, "no credit", True),
        (308, b"", 502, "redirects", True),
        (429, error(), 503, "rate-limited", True),
        (503, {"error": PRIVATE}, 503, "overloaded", True),
        (529, error(), 503, "overloaded", True),
        (400, error(code="context_length_exceeded"), 400, "context", True),
        (400, error(type="exceed_context_size_error", code=400), 400, "context", True),
        (400, error("prompt is too long: 9 tokens > 8 maximum"), 400, "context", True),
        (408, error(), 502, "HTTP 408", False),
        (500, error(), 502, "error of its own", False),
        (502, f"<html>{PRIVATE}".encode(), 502, "error of its own", False),
        (504, b"\xff[[[", 502, "error of its own", False),
    ],
)
def test_an_error_status_tells_the_owner_the_fix_and_quotes_nothing(
    upstream, status, body, ours, fix, refunded
):
    upstream.replies(body, status)
    call = completion(upstream.url, "openai")
    failure = failure_of(call)
    assert (failure.status, call.did_no_work, len(upstream.received)) == (ours, refunded, 1)
    assert fix in failure.diagnosis
    assert f"HTTP {status}" in failure.diagnosis


def test_an_option_that_the_model_refuses_is_named_to_the_caller_who_set_it(upstream):
    upstream.replies(error("Unsupported value: 'temperature'", param="temperature"), 400)
    failure = failure_of(completion(upstream.url, "openai", sampling={"temperature": 0.2}))
    assert (failure.status, failure.message.split()[0]) == (400, "temperature")
    assert failure_of(completion(upstream.url, "openai")).status == 502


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
    assert call.did_no_work


@pytest.mark.parametrize(("script", "status"), [(Exchange.drop, 502), (Exchange.hold, 504)])
def test_a_provider_that_goes_quiet_may_have_worked(upstream, script, status):
    upstream.script = script
    call = completion(upstream.url, "ollama", route={"timeout_ms": 300 if status == 504 else 9000})
    assert (failure_of(call).status, call.did_no_work) == (status, False)


@every_provider
@pytest.mark.parametrize(
    "body",
    [b"", PRIVATE.encode(), {}, [], error(), b'{"error":"\xff"}', b'{"error":' + b"[" * 99_999],
    ids=range(7),
)
def test_a_200_that_is_no_answer_is_a_502(upstream, provider, body):
    upstream.replies(body)
    call = completion(upstream.url, provider)
    assert (failure_of(call).status, call.did_no_work) == (502, False)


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
            assert outcome.total_tokens is None or 0 < outcome.total_tokens <= 18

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
    call.start()
    assert call.next_text() == "Hel"
    with pytest.raises(UpstreamError) as caught:
        call.next_text()
    call.cancel()
    assert (caught.value.status, call.did_no_work) == (502, False)


@pytest.mark.parametrize("key", ["", "sk-a\nb", "sk-a b", "sk-é"])
def test_a_key_that_cannot_be_a_header_stops_the_start_unshown(key):
    with pytest.raises(ConfigError, match="api_key of /g") as caught:
        ProviderClient(LlmRoute(path="/g", provider="ollama", model="m"), key)
    assert "sk-" not in str(caught.value)
