"""What needs a real server: calls in parallel, callers who leave, and OpenAI's own client."""

import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from http.client import HTTPConnection
from itertools import islice

import openai
import pytest

from tests.models.llm import samples
from tests.support.instance import bearer
from tests.support.server import Server, eventually
from tests.upstream import PATIENCE, Exchange, playing
from tests.webapp.llm.calls import (
    CHAT,
    CHAT_HI,
    HI,
    INPUT_ESTIMATE,
    MESSAGES,
    RESERVED,
    UNSEEN,
    USED,
    error_of,
    openai_client,
    reported,
    route,
    spent,
)


@pytest.fixture(scope="module")
def running(tmp_path_factory, iris_file):
    server = Server(tmp_path_factory.mktemp("llm") / "instance")
    with playing() as upstream:
        routes = [
            route(upstream.url),
            route(upstream.url, path="/single", concurrency=1),
            route(upstream.url, path="/hasty", timeout_ms=500),
            route(upstream.url, path="/shared", daily_tokens=3 * RESERVED + 1),
        ]
        classifier = {"path": "/predict", "checkpoint": str(iris_file)}
        server.configure({"llm": routes, "classifier": [classifier], "limits": {"queue": 0}})
        try:
            yield server.start(), upstream
        finally:
            server.kill()


@pytest.fixture
def server(running):
    return running[0]


@pytest.fixture
def shared_upstream(running):
    running[1].reset()
    yield running[1]
    running[1].let_go.set()


@pytest.fixture
def pool():
    with ThreadPoolExecutor(10) as threads:
        yield threads


def answer_when_let_go(exchange):
    if exchange.hold():
        exchange.reply(samples.whole("openai"))


def stream_and_stall(exchange):
    exchange.begin()
    exchange.chunk(samples.opening("openai", "Hel"))
    if exchange.hold():
        exchange.chunk(samples.closing("openai"), b"")


@pytest.mark.parametrize("budget", ["the key's", "the route's"])
def test_ten_parallel_calls_cannot_overshoot(server, pool, shared_upstream, budget):
    shared_upstream.script = answer_when_let_go
    if budget == "the key's":
        path, keys = "/generate", [server.key("--tokens", str(3 * RESERVED + 1))] * 10
    else:
        path, keys = "/shared", [server.key(), server.key()] * 5
    calls = as_completed([pool.submit(server.post, path, key, json=HI) for key in keys], PATIENCE)
    assert {error_of(call.result()) for call in islice(calls, 7)} == {
        (429, "token_budget_exceeded")
    }
    shared_upstream.let_go.set()
    assert [call.result().status_code for call in calls] == [200] * 3
    assert sum(spent(server, key)[1] for key in set(keys)) == 3 * USED


def test_eight_slow_calls_hold_up_nothing_else_and_a_ninth_is_refunded(
    server, pool, shared_upstream
):
    shared_upstream.script = answer_when_let_go
    key, ninth = server.key(), server.key()
    slow = [pool.submit(server.post, "/generate", key, json=HI) for _ in range(8)]
    shared_upstream.await_calls(8)
    assert server.get("/health").status_code == server.predict(key).status_code == 200
    busy = server.post("/generate", ninth, json=HI)
    assert (error_of(busy), busy.headers["Retry-After"]) == ((503, "busy"), "1")
    assert spent(server, ninth) == (0, 0)
    shared_upstream.let_go.set()
    assert [call.result().status_code for call in slow] == [200] * 8


@pytest.mark.parametrize("script", [Exchange.hold, stream_and_stall])
@pytest.mark.parametrize("stream", [False, True])
def test_a_caller_who_leaves_stops_the_call_and_frees_its_slot(
    server, shared_upstream, script, stream
):
    shared_upstream.script = script
    key, connection = server.key(), HTTPConnection("127.0.0.1", server.port)
    body = json.dumps({**CHAT_HI, "model": "single", "stream": stream})
    connection.request("POST", CHAT, body, {**bearer(key), "Content-Type": "application/json"})
    shared_upstream.await_calls()
    seen = stream and script is stream_and_stall
    if seen:
        with connection.getresponse() as reply:
            assert any(b"Hel" in line for line in reply)
    connection.close()
    shared_upstream.await_hang_ups()
    shared_upstream.replies(samples.whole("openai"))
    assert server.post("/single", key, json=HI).status_code == 200
    assert spent(server, key) == (2, (INPUT_ESTIMATE + seen if stream else UNSEEN) + USED)


def test_text_arrives_while_the_provider_is_still_writing(server, shared_upstream):
    shared_upstream.script = stream_and_stall
    client = openai_client(server, server.key())
    chunks = client.chat.completions.create(**CHAT_HI, stream=True)
    assert [chunk.choices[0].delta.content for chunk in islice(chunks, 2)] == ["", "Hel"]
    shared_upstream.let_go.set()
    assert [chunk.choices[0].finish_reason for chunk in chunks] == ["stop"]


def test_a_stream_that_runs_out_of_time_raises_in_the_client(server, shared_upstream):
    shared_upstream.script = stream_and_stall
    client = openai_client(server, server.key())
    chunks = client.chat.completions.create(model="hasty", messages=MESSAGES, stream=True)
    with pytest.raises(openai.APIError) as caught:
        list(chunks)
    assert caught.value.code == "timeout"
    shared_upstream.await_hang_ups()


@pytest.mark.parametrize(
    ("model", "script", "code"),
    [("generate", Exchange.drop, "upstream_error"), ("hasty", Exchange.hold, "timeout")],
)
def test_the_client_does_not_repeat_paid_work(server, shared_upstream, model, script, code):
    shared_upstream.script = script
    client = openai_client(server, key := server.key())
    with pytest.raises(openai.InternalServerError) as caught:
        client.chat.completions.create(**{**CHAT_HI, "model": model})
    assert caught.value.code == code
    assert spent(server, key) == (1, UNSEEN if code == "timeout" else 0)


def test_the_client_raises_its_own_error_classes(server, shared_upstream):
    shared_upstream.replies(samples.whole("openai"))
    used_up = server.key("--daily", "1")
    server.post("/generate", used_up, json=HI)
    for key, change, kind, code in [
        (server.key(), {"n": 2}, openai.BadRequestError, "invalid_input"),
        ("dk_unknown", {}, openai.AuthenticationError, "unauthorized"),
        (server.key("--route", "predict"), {}, openai.PermissionDeniedError, "route_not_allowed"),
        (server.key(), {"model": "predict"}, openai.NotFoundError, "not_found"),
        (used_up, {}, openai.RateLimitError, "daily_quota_exceeded"),
    ]:
        with pytest.raises(kind) as caught:
            openai_client(server, key).chat.completions.create(**{**CHAT_HI, **change})
        assert caught.value.code == code
        server.await_log(f"id={caught.value.request_id} ")


def test_a_call_may_outlast_the_requests_own_limit_and_others_queue(make_server, upstream, pool):
    def slowly(exchange):
        upstream.let_go.wait(0.7)
        exchange.reply(samples.whole("openai"))

    upstream.script = slowly
    limits = {"timeout_ms": 500, "queue_ms": 60_000}
    server = make_server(llm=[route(upstream.url, concurrency=1)], limits=limits).start()
    key = server.key()
    calls = [pool.submit(server.post, "/generate", key, json=HI) for _ in range(2)]
    assert [call.result().status_code for call in calls] == [200, 200]
    assert len({call.port for call in upstream.received}) == 1


def test_a_stop_cancels_calls_and_tells_their_callers(make_server, upstream, pool):
    upstream.script = stream_and_stall
    server = make_server(llm=[route(upstream.url)]).start()
    key = server.key()
    plain = pool.submit(server.post, "/generate", key, json=HI)
    chunks = openai_client(server, key).chat.completions.create(**CHAT_HI, stream=True)
    upstream.await_calls(2)
    assert server.stop() == 0
    upstream.await_hang_ups(2)
    assert error_of(plain.result()) == (503, "unavailable")
    assert plain.result().headers["X-Should-Retry"] == "false"
    with pytest.raises(openai.APIError, match="stopping"):
        list(chunks)


def test_a_worker_killed_mid_call_leaves_the_ledger_and_the_report_in_agreement(
    make_server, upstream, pool
):
    server = make_server(llm=[route(upstream.url)]).start()
    key = server.key()
    server.post("/generate", key, json=HI)
    upstream.script = Exchange.hold
    lost = pool.submit(server.post, "/generate", key, json=HI)
    upstream.await_calls(2)
    server.workers[0].kill()
    assert lost.exception(PATIENCE)
    eventually(lambda: server.get("/ready").ok)
    assert spent(server, key) == (2, USED + RESERVED)
    assert reported(server) == [("generate", 2, USED + RESERVED)]


def test_a_missing_provider_key_stops_the_start(make_server, upstream):
    server = make_server(llm=[route(upstream.url, api_key="stored:openai")])
    assert "doorkeep secrets set openai" in server.failure()
