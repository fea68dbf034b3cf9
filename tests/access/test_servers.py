"""Real servers on each store."""

import json
from collections import Counter
from contextlib import ExitStack, closing

import pytest

from doorkeep.access.stores.opening import open_store
from tests.access.harness import at_once, contents
from tests.support.instance import FORM, UNLIMITED
from tests.support.postgres import PASSWORD
from tests.support.server import DOORKEEP, Server, eventually


def configured(folder, url, iris_file, **settings):
    server = Server(folder)
    route = {"path": "/predict", "checkpoint": str(iris_file)}
    server.configure({"access": {"database": url}, "classifier": [route], **settings})
    return server


def recorded(server, issued):
    (row,) = json.loads(server.owner("usage", issued["request_id"], "--by", "route", "--json"))
    return row["requests"]


@pytest.fixture(scope="module")
def pair(cluster, iris_file, tmp_path_factory):
    """Two servers of two workers each, started together on one blank database."""
    url, folder = cluster.new_database(), tmp_path_factory.mktemp("pair")
    settings = {
        "server": {"workers": 2},
        "limits": {"store_wait_ms": 60_000, "timeout_ms": 60_000, "queue": 256},
    }
    servers = [configured(folder / name, url, iris_file, **settings) for name in "ab"]
    with ExitStack() as stack:
        for server in servers:
            stack.callback(server.kill)
        yield at_once(2, lambda number: servers[number].start())


def test_two_servers_of_two_workers_admit_exactly_the_limit_of_200_parallel_calls(pair):
    assert [len(server.workers) for server in pair] == [2, 2]
    issued = pair[0].issue("--rpm", "1000", "--daily", "50")
    statuses = at_once(200, lambda n: pair[n % 2].predict(issued["api_key"]).status_code)
    assert Counter(statuses) == {200: 50, 429: 150}
    assert recorded(pair[1], issued) == 50


def test_an_approval_and_a_revocation_hold_on_all_of_them_at_once(pair):
    applied = pair[0].post("/v1/access-requests", json=FORM).json()
    for command, status in (["approve", *UNLIMITED], 200), (["revoke"], 403):
        pair[1].owner(*command, applied["request_id"])
        replies = at_once(24, lambda n: pair[n % 2].predict(applied["api_key"]))
        assert {reply.status_code for reply in replies} == {status}


def test_an_outage_of_postgres_gives_503_then_recovery_and_nothing_uncounted(
    cluster, postgres_url, iris_file, tmp_path, request
):
    server = configured(tmp_path / "a", postgres_url, iris_file, limits={"store_wait_ms": 400})
    request.addfinalizer(server.kill)
    issued, statuses = server.issue(*UNLIMITED), []
    (worker,) = server.start().workers

    def call():
        statuses.append(server.predict(issued["api_key"]).status_code)
        return statuses[-1]

    for outage in (cluster.stop, cluster.crash):
        eventually(lambda: call() == 200)
        at_once(10, lambda _: call())
        outage()
        try:
            assert at_once(3, lambda _: call()) == [503] * 3
            assert server.get("/ready").status_code == 503
            assert server.get("/health").status_code == 200
        finally:
            cluster.start()
    eventually(lambda: call() == 200)
    assert set(statuses) == {200, 503}
    assert statuses.count(200) <= recorded(server, issued) <= len(statuses) - 6
    assert server.workers == [worker]
    assert server.stop() == 0
    assert "Requests are getting 503. Cannot use postgresql://127.0.0.1" in server.log
    assert f"--instance {server.folder} access approve ID" in server.log
    assert PASSWORD not in server.log
    assert "Traceback" not in server.log


def test_a_worker_that_dies_while_postgres_is_down_is_replaced_but_a_start_fails(
    cluster, postgres_url, iris_file, tmp_path, request
):
    server, late = (configured(tmp_path / name, postgres_url, iris_file) for name in "ab")
    request.addfinalizer(server.kill)
    key = server.key(*UNLIMITED)
    (worker,) = server.start().workers
    cluster.stop()
    try:
        worker.kill()
        assert server.predict(key).status_code == server.get("/ready").status_code == 503
        assert server.get("/health").ok
        assert "Error: Cannot use postgresql://127.0.0.1" in late.failure()
    finally:
        cluster.start()
    eventually(lambda: server.predict(key).ok)
    assert server.stop() == 0
    assert PASSWORD not in server.log
    assert "Traceback" not in server.log


def test_an_owner_moves_to_postgres_by_changing_one_setting(make_server, postgres_url):
    server = make_server()
    issued = server.issue("--daily", "3")
    server.start([*DOORKEEP, "serve", "--port", 0, "--workers", 2])
    assert [server.predict(issued["api_key"]).status_code for _ in range(2)] == [200, 200]
    assert "is in use" in server.run("access", "copy-to", postgres_url).stderr
    server.kill()
    server.run("secrets", "set", "db", input=postgres_url)
    eventually(lambda: server.run("access", "copy-to", "stored:db").exit_code == 0)
    server.configure({**server.settings, "access": {"database": "stored:db"}})
    server.start()
    assert [server.predict(issued["api_key"]).status_code for _ in range(2)] == [200, 429]


def test_forget_and_backup_work_beside_a_running_service_and_restore_does_not(server, tmp_path):
    applied = server.post("/v1/access-requests", json=FORM).json()
    server.owner("approve", applied["request_id"])
    server.owner("backup", tmp_path / "backup")
    server.owner("forget", applied["request_id"])
    assert server.predict(applied["api_key"]).status_code == 200

    def stored():
        return b"".join(file.read_bytes() for file in server.folder.glob("access.sqlite3*"))

    assert FORM["contact"].encode() not in stored()
    assert "is in use" in server.run("access", "restore", tmp_path / "backup").stderr
    server.stop()
    server.owner("restore", tmp_path / "backup")
    assert FORM["contact"].encode() not in stored()
    with closing(
        open_store("access.sqlite3", server.folder, create=False, wait_seconds=9)
    ) as store:
        assert [row[4] for row in contents(store)["usage"]] == [1]
