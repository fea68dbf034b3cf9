import json
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.instance import FORM, UNLIMITED
from tests.support.server import CHECKOUT, DOORKEEP, GUNICORN, eventually


@pytest.mark.parametrize("workers", [1, 2])
def test_100_parallel_calls_at_a_limit_of_10_admit_exactly_10(make_server, workers):
    server = make_server(server={"workers": workers}).start()
    key = server.key()
    with ThreadPoolExecutor(100) as pool:
        statuses = sorted(pool.map(lambda _: server.predict(key).status_code, range(100)))
    assert statuses == [200] * 10 + [429] * 90


def test_counts_and_applications_survive_kill_9(server):
    key = server.key()
    pending = server.post("/v1/access-requests", json=FORM).json()["api_key"]
    assert [server.predict(key).status_code for _ in range(7)] == [200] * 7
    server.kill()
    server.start()
    assert [server.predict(key).status_code for _ in range(4)] == [200, 200, 200, 429]
    assert server.predict(pending).json()["error"]["code"] == "key_pending"


def test_waiting_exactly_retry_after_succeeds_on_the_real_clock(server):
    key = server.key("--rpm", "1")
    server.predict(key)
    with closing(sqlite3.connect(server.database, timeout=10)) as database, database:
        database.execute("UPDATE hits SET expires_at = expires_at - 58000000")  # rather than wait
    time.sleep(int(server.predict(key).headers["Retry-After"]))
    assert server.predict(key).status_code == 200


def test_a_checkout_serves_with_gunicorn_and_approves_with_flask(make_server):
    server = make_server().start([*GUNICORN, "-b", "127.0.0.1:0"], cwd=CHECKOUT)
    applied = server.post("/v1/access-requests", json=FORM).json()

    def flask_access(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "flask", "access", *arguments]
        env = {"DOORKEEP_INSTANCE": str(server.folder)}
        result = subprocess.run(command, cwd=CHECKOUT, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        assert "numpy" not in result.stderr
        return result.stdout

    assert server.predict(applied["api_key"]).status_code == 403
    assert json.loads(flask_access("list", "--json"))[0]["request_id"] == applied["request_id"]
    flask_access("approve", applied["request_id"])
    assert server.predict(applied["api_key"]).json()["labels"] == ["virginica"]
    server.owner("revoke", applied["request_id"])
    assert server.predict(applied["api_key"]).json()["error"]["code"] == "key_revoked"


def test_a_locked_database_gives_503_and_holds_nothing_else_up(make_server):
    server = make_server(limits={"store_wait_ms": 1500}).start()
    key = server.key()
    with (
        closing(sqlite3.connect(server.database, timeout=10)) as other,
        ThreadPoolExecutor() as pool,
    ):
        other.execute("BEGIN IMMEDIATE")
        waiting = pool.submit(server.predict, key)
        assert all(server.get("/health").ok for _ in range(5))
        assert not waiting.done()
        assert waiting.result().status_code == 503
    assert server.predict(key).headers["RateLimit"].startswith('"minute";r=9;')


def test_a_deleted_database_gives_503_rather_than_unseen_counts(server):
    key = server.key(*UNLIMITED)
    server.database.unlink()
    eventually(lambda: server.predict(key).status_code == 503)
    assert "deleted or replaced" in server.log


def test_the_instance_and_database_are_private_and_serving_imports_no_sklearn(
    make_server, iris_file
):
    server = make_server()
    (server.folder / "doorkeep.toml").unlink()
    server.folder.rmdir()
    command = [*DOORKEEP, "serve", "--port", 0, "--model", f"/predict={iris_file}"]
    server.start(command, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert server.predict(server.key()).ok
    assert server.folder.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o077 for path in server.folder.iterdir()} == {0}
    assert "numpy" in server.log
    assert "sklearn" not in server.log
