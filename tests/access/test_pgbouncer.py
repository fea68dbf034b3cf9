"""PgBouncer works in session mode, and is refused by name in the others."""

import psycopg
import pytest

from tests.support.instance import Instance
from tests.support.postgres import PASSWORD, PGBOUNCER


@pytest.fixture(scope="module")
def pooled_url(cluster):
    """Gives the URL of one blank database through a pool of that mode."""
    if PGBOUNCER is None:
        pytest.skip("PgBouncer is not installed: apt install pgbouncer, or brew install pgbouncer")
    with cluster.pgbouncer(cluster.new_database()) as url_for:
        yield url_for


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_a_pool_that_shares_sessions_is_refused_and_left_unchanged(pooled_url, tmp_path, mode):
    url = pooled_url(mode)
    with psycopg.connect(url, autocommit=True) as one:
        message = Instance(tmp_path).run("access", "--db", url, "issue", "App").stderr
        assert "PgBouncer in transaction mode" in message
        assert "pool_mode = session" in message
        assert PASSWORD not in message
        assert one.execute("SHOW enable_seqscan").fetchall() == [("on",)]
        assert one.execute("SELECT * FROM pg_locks WHERE locktype = 'advisory'").fetchall() == []


def test_a_real_service_does_not_start_in_transaction_mode_and_serves_in_session_mode(
    make_server, pooled_url, tmp_path
):
    server = make_server(access={"database": pooled_url("transaction")})
    assert "PgBouncer in transaction mode" in server.failure()
    server.configure({**server.settings, "access": {"database": pooled_url("session")}})
    key = server.start().key("--daily", "2")
    assert [server.predict(key).status_code for _ in range(3)] == [200, 200, 429]
    server.owner("backup", tmp_path / "backup")
    assert "is in use" in server.run("access", "restore", tmp_path / "backup").stderr
