import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.instance import BODY, ROW, UNLIMITED, bearer
from tests.support.raw import add_tls, connect, read_to_end
from tests.support.server import CHECKOUT, DOORKEEP, GUNICORN, eventually, new_session

TOKEN = "m" * 32
METRICS = {"metrics_token": "env:METRICS"}

# The real service, whose model holds its lock (or its loading) for as long as a file exists.
HELD_MODEL = """
import pathlib, time
from doorkeep.cli import main
from doorkeep.models.tabular import model
from doorkeep.models.tabular.runtime.network import Network

def held(function, name):
    def run(*arguments):
        pathlib.Path(name + ".reached").touch()
        while pathlib.Path(name).exists():
            time.sleep(0.01)
        return function(*arguments)
    return run

Network.multiplications = 10**9
model.TabularModel._forward = held(model.TabularModel._forward, "predicting")
model.load_model = held(model.load_model, "loading")
main()
"""


def samples(server):
    families = text_string_to_metric_families(server.get("/metrics", TOKEN).text)
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


@pytest.fixture
def busy(make_server, tmp_path):
    """A server with one call in its model, and `waiting` more in the queue."""
    hold = tmp_path / "predicting"

    def start(waiting, **limits):
        hold.touch()
        server = make_server(limits={"peer_gets_per_minute": 10**6, **limits}, server=METRICS)
        server.start(
            [sys.executable, "-c", HELD_MODEL, "serve", "--port", 0], env={"METRICS": TOKEN}
        )
        server.release, server.api_key = hold.unlink, server.key(*UNLIMITED)
        server.calls = [pool.submit(server.predict, server.api_key)]
        eventually((tmp_path / "predicting.reached").exists)
        server.calls += [pool.submit(server.predict, server.api_key) for _ in range(waiting)]
        eventually(lambda: samples(server)[("doorkeep_waiting_requests",)] == waiting)
        return server

    with ThreadPoolExecutor(8) as pool:
        yield start
        hold.unlink(missing_ok=True)


def summary(reply):
    code = reply.json().get("error", {}).get("code")
    return reply.status_code, code, reply.headers.get("Retry-After")


@pytest.mark.parametrize("queue", [0, 2])
def test_a_full_queue_refuses_at_once_and_the_rest_are_served(busy, queue):
    server = busy(queue, queue=queue, queue_ms=60_000, timeout_ms=60_000)
    assert summary(server.predict(server.api_key)) == (503, "busy", "1")
    server.release()
    assert [call.result().status_code for call in server.calls] == [200] * (queue + 1)
    assert server.get("/v1/me", server.api_key).json()["remaining"]["daily"] == 10**8 - queue - 2


def test_waiting_rows_are_answered_together_and_a_bad_one_fails_alone(busy):
    server = busy(0, queue_ms=60_000, timeout_ms=60_000)
    bodies = [[[5.1, 3.5, 1.4, 0.2], ROW], [ROW, [0, 0, 1e308, 1e308]], [ROW], [[6, 2.8, 4.2, 1.3]]]

    def post(rows):
        return server.post("/predict", server.api_key, json={"inputs": rows}).json()

    with ThreadPoolExecutor(len(bodies)) as pool:
        replies = pool.map(post, bodies)
        eventually(lambda: samples(server)[("doorkeep_waiting_requests",)] == len(bodies))
        server.release()
    first, bad, *others = replies
    assert bad["error"]["message"].startswith("inputs[1] holds numbers too large")
    for rows, reply in zip([bodies[0], *bodies[2:]], [first, *others], strict=True):
        np.testing.assert_allclose(reply["probabilities"], post(rows)["probabilities"], atol=1e-12)


def test_waiting_ends_at_queue_ms_and_a_late_result_is_dropped(busy):
    server = busy(0, queue_ms=100, timeout_ms=1000)
    assert summary(server.predict(server.api_key)) == (503, "busy", "1")
    assert summary(server.calls[0].result()) == (504, "timeout", None)
    server.release()
    assert server.predict(server.api_key).ok


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_finishes_running_work_refuses_waiting_work_and_leaves_nothing(busy, stop):
    server = busy(2, queue_ms=60_000, timeout_ms=60_000)
    (worker,), (running, *waiting) = server.workers, server.calls
    with connect(server) as idle:
        server.get("/health")
        # Ctrl+C reaches the whole process group.
        (os.killpg if stop == signal.SIGINT else os.kill)(server.process.pid, stop)
        assert [summary(call.result()) for call in waiting] == [(503, "unavailable", "1")] * 2
        assert read_to_end(idle) == b""
    server.release()
    assert running.result().json()["labels"] == ["virginica"]
    assert server.process.wait(30) == 0
    assert not worker.is_running()
    assert "Traceback" not in server.log


def test_a_second_ctrl_c_does_not_wait_for_running_work(busy):
    server = busy(0, timeout_ms=600_000)
    (worker,) = server.workers
    server.process.send_signal(signal.SIGINT)
    eventually(lambda: all(each.status != "LISTEN" for each in worker.net_connections()))
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(30) == 0
    assert not worker.is_running()


def test_a_replacement_worker_waits_for_a_database_file_that_is_away(server):
    key = server.key(*UNLIMITED)
    assert server.predict(key).ok
    (worker,), away = server.workers, server.folder / "away"
    worker.suspend()
    away.mkdir()
    for file in server.folder.glob("access.sqlite3*"):
        file.rename(away / file.name)
    worker.kill()
    assert (
        summary(server.predict(key)) == summary(server.get("/ready")) == (503, "unavailable", "1")
    )
    assert server.get("/health").ok
    assert not server.database.exists()
    assert "Requests are getting 503. The store of keys at" in server.log
    (replacement,) = server.workers
    replacement.suspend()
    for file in away.iterdir():
        file.rename(server.folder / file.name)
    replacement.resume()
    eventually(lambda: server.predict(key).ok)
    assert server.stop() == 0
    assert "Traceback" not in server.log


def test_workers_do_not_outlive_a_killed_master(server):
    (worker,) = server.workers
    server.process.kill()
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_kill_9_leaves_no_temporary_file(make_server, tmp_path):
    (tmp_path / "temporary").mkdir()
    make_server().start(env={"TMPDIR": str(tmp_path / "temporary")}).kill()
    assert not list((tmp_path / "temporary").iterdir())


def test_a_worker_that_is_killed_while_it_loads_stops_the_start(make_server, tmp_path):
    (tmp_path / "loading").touch()
    server = make_server().launch([sys.executable, "-c", HELD_MODEL, "serve", "--port", 0])
    eventually((tmp_path / "loading.reached").exists)
    server.workers[0].kill()
    assert server.process.wait(30) == 1
    assert "Error: A worker died while it loaded the models" in server.log
    assert "Traceback" not in server.log


def test_a_reload_makes_room_for_more_connections(make_server):
    few_descriptors = ["sh", "-c", 'ulimit -Sn 256; exec "$@"', "sh"]
    server = make_server().start([*few_descriptors, *DOORKEEP, "serve", "--port", 0])
    server.configure({**server.settings, "limits": {"connections": 3000}})
    server.reload()
    assert server.get("/health").ok
    if psutil.LINUX:  # no other system tells of another process's limits
        assert server.workers[0].rlimit(psutil.RLIMIT_NOFILE)[0] > 3000


def test_a_slow_start_answers_503_and_charges_nothing(make_server, tmp_path):
    (tmp_path / "loading").touch()
    server = make_server().launch([sys.executable, "-c", HELD_MODEL, "serve", "--port", 0])

    eventually((tmp_path / "loading.reached").exists)
    (listener,) = psutil.Process(server.process.pid).net_connections()
    server.url = f"http://127.0.0.1:{listener.laddr.port}"
    assert server.get("/health").json() == {"status": "starting", "auth": "keys", "loaded": []}
    key = server.key()
    assert server.get("/ready").status_code == server.predict(key).status_code == 503
    (tmp_path / "loading").unlink()
    eventually(lambda: server.get("/ready").ok)
    assert server.predict(key).headers["RateLimit"].startswith('"minute";r=9;')


@pytest.mark.parametrize(
    "launch", [None, [*GUNICORN, "-b", "127.0.0.1:0"]], ids=["serve", "gunicorn"]
)
def test_a_reload_changes_the_model_without_dropping_a_request(make_server, iris_file, launch):
    server = make_server(classifier=[{"path": "/predict", "checkpoint": "m.safetensors"}])
    checkpoint = server.folder / "m.safetensors"
    checkpoint.write_bytes(iris_file.read_bytes())
    server.start(launch, cwd=CHECKOUT)
    key, done = server.key(*UNLIMITED), threading.Event()
    other = ["--model", "linear", "--out", checkpoint, "--force"]
    assert server.run("train", "iris", *other).exit_code == 0

    def call_until_done():
        with new_session() as session:
            while not done.is_set():
                reply = session.post(f"{server.url}/predict", json=BODY, headers=bearer(key))
                seen.add((reply.status_code, reply.headers.get("X-Model-Fingerprint")))

    seen = set()
    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(call_until_done) for _ in range(3)]
        try:
            eventually(lambda: seen)
            for timeout_ms in (9000, 8000, 7000):
                server.configure({**server.settings, "limits": {"timeout_ms": timeout_ms}})
                assert server.reload().startswith("Reloaded")
            eventually(lambda: len(seen) > 1)
        finally:
            done.set()
        assert [caller.result() for caller in callers] == [None] * 3
    assert [status for status, _ in seen] == [200, 200]


def test_a_broken_reload_changes_nothing_even_for_a_replacement_worker(server):
    key = server.key()
    for settings, expected in [
        ({**server.settings, "limits": {"qeue": 1}}, "qeue"),
        ({"classifier": [{"path": "/predict", "checkpoint": "gone.safetensors"}]}, "gone"),
        ({**server.settings, "access": {"token": "env:UNSET"}}, "UNSET"),
        ({**server.settings, "server": {"workers": 2}}, "server.workers needs a restart"),
    ]:
        server.configure(settings)
        assert expected in server.reload()
        assert server.predict(key).ok
    (server.folder / "doorkeep.toml").write_text("not TOML")
    server.workers[0].kill()
    server.await_log("SIGKILL")
    assert server.predict(key).ok


def test_a_reload_takes_up_a_new_certificate_and_token(make_server):
    server = add_tls(make_server(access={"token": "stored:lab"}))
    server.run("secrets", "set", "lab", input="a" * 32)
    assert server.start().predict("a" * 32).ok
    add_tls(server).run("secrets", "set", "lab", "--force", input="b" * 32)
    server.reload()
    assert [server.predict(letter * 32).status_code for letter in "ab"] == [401, 200]
    assert "a" * 32 not in server.log + server.database.read_text("latin-1")


def test_metrics_cover_all_workers_and_no_caller_controls_a_label(make_server):
    # As an owner's script might, this imports the library before doorkeep can configure it.
    script = "import prometheus_client, doorkeep.cli; doorkeep.cli.main()"
    server = make_server(server={"workers": 2, **METRICS})
    server.start([sys.executable, "-c", script, "serve", "--port", 0], env={"METRICS": TOKEN})
    key = server.key(*UNLIMITED)
    eventually(lambda: len(server.workers) == 2)
    for paused in server.workers:  # so that each of them answers
        paused.suspend()
        assert all(server.predict(key).ok for _ in range(3))
        paused.resume()
    server.get("/MARKER")
    assert server.get("/metrics", key).status_code == 401
    server.reload()
    counted = samples(server)
    assert counted[("doorkeep_requests_total", "predict", "200")] == 6
    assert counted[("doorkeep_request_seconds_count", "predict")] == 6
    assert counted[("doorkeep_refusals_total", "not_found")] == 1
    assert "MARKER" not in str(counted)
