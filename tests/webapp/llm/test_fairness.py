"""Keys that share a real server's slots, on default settings unless a test says otherwise."""

import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import pytest

from tests.models.llm import samples
from tests.models.text import tiny
from tests.support.instance import UNLIMITED
from tests.support.server import eventually
from tests.upstream import PATIENCE
from tests.webapp.llm.calls import CHAT, CHAT_HI, USED, error_of, route, spent

METRICS = "m" * 32


class Provider:
    """Answers one call for each `release`, and notes whose calls came and how many at once."""

    def __init__(self, upstream):
        self.prompts, self.running, self.most_running = [], 0, 0
        self._answers, self._lock = threading.Semaphore(0), threading.Lock()
        self.release = self._answers.release
        upstream.script = self._answer

    def _answer(self, exchange):
        body = exchange.received.json
        with self._lock:
            self.prompts.append(body["messages"][0]["content"])
            self.running += 1
            self.most_running = max(self.most_running, self.running)
        if body.get("stream"):
            exchange.begin()
            exchange.chunk(samples.opening("openai", "Hel"))
        self._answers.acquire(timeout=PATIENCE * 3)
        with self._lock:
            self.running -= 1
        if body.get("stream"):
            exchange.chunk(samples.closing("openai"), b"")
        else:
            exchange.reply(samples.whole("openai"))


@pytest.fixture
def provider(upstream):
    return Provider(upstream)


@pytest.fixture
def start(make_server, upstream, provider):
    def start(llm=(), **tables):
        routes = [route(upstream.url, **dict(llm))]
        server = make_server(llm=routes, server={"metrics_token": "env:METRICS"}, **tables)

        def ask(key, prompt="Hi", stream=False):
            body = {**CHAT_HI, "messages": [{"role": "user", "content": prompt}], "stream": stream}
            return pool.submit(server.post, CHAT, key, json=body)

        def await_waiting(count):
            line = f"doorkeep_waiting_requests {count}.0"
            eventually(lambda: line in server.get("/metrics", METRICS).text)

        server.ask, server.await_waiting = ask, await_waiting
        return server.start(env={"METRICS": METRICS})

    with ThreadPoolExecutor(100) as pool:
        yield start
        provider.release(200)


def test_one_keys_backlog_shuts_out_no_other_key_and_no_other_route(start, provider, tmp_path):
    server = start(text=[{"path": "/text", "model": str(tiny.write_model(tmp_path / "model"))}])
    greedy, other = server.key(*UNLIMITED), server.key()
    backlog = [server.ask(greedy, stream=True) for _ in range(8 + 64)]
    server.await_waiting(64)

    with ThreadPoolExecutor(4) as pool:
        texts = pool.map(lambda _: server.post("/text", other, json={"text": "rain"}), range(4))
        assert [reply.status_code for reply in texts] == [200] * 4
    wanted = server.ask(other, "Mine")
    (displaced,) = islice(as_completed(backlog, PATIENCE), 1)
    assert error_of(displaced.result()) == (503, "busy")
    eventually(lambda: len(provider.prompts) == 8)
    provider.release()
    assert eventually(lambda: provider.prompts[8:]) == ["Mine"]

    provider.release(100)
    assert wanted.result().ok
    assert sum(call.result().ok for call in backlog) == 8 + 63
    assert (spent(server, other), spent(server, greedy)) == ((5, USED), (72, 71 * USED))


@pytest.mark.usefixtures("keys_known_at_once")
def test_fifty_keys_are_all_served_after_waiting_longer_than_other_routes_may(start, provider):
    server = start()
    calls = [server.ask(key) for key in [server.key() for _ in range(50)]]
    server.await_waiting(42)
    with pytest.raises(TimeoutError):
        next(as_completed(calls, 5.5))
    provider.release(50)
    assert [call.result().status_code for call in calls] == [200] * 50
    assert provider.most_running == 8


def test_the_owners_queue_ms_holds_and_the_key_that_lost_out_pays_nothing(start, provider):
    server = start({"concurrency": 1}, limits={"queue_ms": 50})
    first, second = server.key(), server.key()
    server.ask(first)
    eventually(lambda: provider.running)
    for key in (first, second):
        assert error_of(server.ask(key).result()) == (503, "busy")
    assert (spent(server, first)[0], spent(server, second)) == (2, (0, 0))
    assert server.get("/v1/me", second).json()["remaining"]["rpm"] == 9


def test_slots_outlast_a_reload_and_follow_its_concurrency(start, provider):
    server = start({"concurrency": 2})
    key, calls = server.key(*UNLIMITED), []
    for waiting in (0, 2, 4):
        calls += [server.ask(key) for _ in range(2)]
        eventually(lambda: provider.running == 2)
        server.await_waiting(waiting)
        assert server.reload().startswith("Reloaded")
    assert provider.most_running == 2

    server.settings["llm"][0] |= {"concurrency": 6, "api_key": "env:UNSET"}
    server.configure(server.settings)
    assert "failed" in server.reload()
    server.settings["llm"][0] |= {"concurrency": 3, "api_key": "env:METRICS"}
    server.configure(server.settings)
    server.reload()
    eventually(lambda: provider.running == 3)
    provider.release(6)
    assert [call.result().status_code for call in calls] == [200] * 6
    assert provider.most_running == 3
