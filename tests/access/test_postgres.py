"""What only the PostgreSQL store has to get right."""

import threading
import time
from contextlib import closing, suppress

import psycopg
import pytest

from doorkeep.access.clock import DAY, SECOND
from doorkeep.access.keys import decisions
from doorkeep.access.stores.database import StoreUnavailable
from doorkeep.access.stores.postgres.connection import PostgresConnection
from tests.access.harness import Harness, at_once, finish, locked, start
from tests.support.instance import Instance
from tests.support.postgres import PASSWORD
from tests.support.server import eventually
from tests.upstream import refusing_url


@pytest.fixture
def location(postgres_url):
    return postgres_url


def recovers(harness, key):
    def attempt():
        with suppress(StoreUnavailable):
            return harness.call(key)

    return eventually(attempt) == "ok"


def test_a_key_does_not_wait_for_another_keys_rows_and_gives_up_on_its_own(harness):
    (id, held), (_, free) = harness.grant(), harness.grant()
    harness.call(held)
    with locked(harness, id):
        assert harness.call(free) == "ok"
        harness.reopen(0.5)
        with pytest.raises(StoreUnavailable):
            harness.call(held)
    assert recovers(harness, held)


def test_a_key_does_not_wait_for_a_locked_key_that_it_arrived_with(harness):
    (id, held), (_, free) = harness.grant(), harness.grant()
    assert [harness.call(held), harness.call(free)] == ["ok", "ok"]
    with locked(harness, id):
        waiting, other = start(lambda: harness.call(held)), start(lambda: harness.call(free))

        def other_has_ended():
            waiting.switch()
            other.switch()
            return other.dead

        eventually(other_has_ended)
        assert (other.outcome, waiting.dead) == ("ok", False)
    assert finish([waiting]) == ["ok"]
    assert harness.rows("SELECT requests FROM usage") == [(2,), (2,)]


def test_time_comes_from_the_server_whatever_the_hosts_clock_says(harness, monkeypatch):
    _, key = harness.grant(rpm=1)
    harness.reopen(60)
    real = time.time_ns()
    assert harness.call(key) == "ok"
    monkeypatch.setattr(time, "time_ns", lambda: real + 3 * DAY * 1000)
    admission = harness.admit(key)
    assert admission.error.code == "rate_limited"
    assert 0 <= admission.states[0].now - real // 1000 < 60 * SECOND


def test_a_server_that_hangs_is_given_up_on_and_used_again_when_it_wakes(harness, cluster):
    _, key = harness.grant()
    harness.reopen(0.5)
    assert recovers(harness, key)
    with cluster.hanging():
        for reason in ("did not answer in time", "in time|no connection"):
            with pytest.raises(StoreUnavailable, match=reason):
                harness.call(key)
    assert recovers(harness, key)


def test_a_transaction_is_not_begun_without_the_time_to_finish_it(harness):
    """Or, under overload, each would be cut off in turn and none would commit."""
    harness.reopen(60)
    with pytest.raises(StoreUnavailable, match="no connection"):
        harness.store._run("BEGIN", lambda _: pytest.fail("begun"), time.monotonic() + 10)


def test_connections_that_broke_while_idle_cost_no_request(harness, cluster):
    _, key = harness.grant(rpm=100)
    at_once(20, lambda _: harness.call(key))
    cluster.administer(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'owner'"
    )
    assert harness.call(key) == "ok"
    assert harness.rows("SELECT requests FROM usage") == [(21,)]


def test_a_deadlock_is_tried_again(harness, cluster):
    name = harness.location.rpartition("/")[2]
    cluster.administer(f"ALTER DATABASE {name} SET deadlock_timeout = '20ms'")
    harness.reopen(60)
    both_hold_one, attempts = threading.Barrier(2), []

    def lock_in_opposite_order(number):
        def work(transaction):
            attempts.append(number)
            transaction.lock("ab"[number])
            if attempts.count(number) == 1:
                both_hold_one.wait(60)
            transaction.lock("ba"[number])
            transaction.execute("INSERT INTO routes VALUES (?)", (str(number),))

        harness.store.write(work)

    at_once(2, lock_in_opposite_order)
    assert len(attempts) > 2
    assert harness.rows("SELECT name FROM routes ORDER BY name") == [("0",), ("1",)]


def test_commits_wait_for_the_disk_even_where_the_server_says_they_need_not(cluster, tmp_path):
    url = cluster.new_database()
    cluster.administer(f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    with closing(Harness(tmp_path / "instance", url)) as harness:
        assert harness.rows("SHOW synchronous_commit") == [("on",)]


def test_an_admission_takes_four_round_trips(harness, monkeypatch):
    _, key = harness.grant()
    harness.call(key)
    trips, wait = [], PostgresConnection.wait

    def counting(connection, generator, *arguments):
        awaited = generator.__name__ == "_fetch_gen" and connection._pipeline.result_queue
        trips.extend([generator] if awaited or generator.__name__ == "_exit_gen" else [])
        return wait(connection, generator, *arguments)

    monkeypatch.setattr(PostgresConnection, "wait", counting)
    assert harness.call(key) == "ok"
    assert 1 <= len(trips) <= 4


def test_after_forget_the_contact_is_in_no_table_or_index_file(harness, cluster):
    name = harness.location.rpartition("/")[2]
    ids = [harness.apply(contact=f"person{number}@example.com")[0] for number in range(3)]
    cluster.administer("ANALYZE doorkeep.applicants", name)
    decisions.forget(harness.store, ids[1])
    cluster.administer("CHECKPOINT")
    paths = cluster.administer(
        "SELECT pg_relation_filepath(oid) FROM pg_class "
        "WHERE relnamespace = 'doorkeep'::regnamespace OR relname = 'pg_statistic'",
        name,
    )
    stored = b"".join((cluster.data / path).read_bytes() for (path,) in paths)
    assert b"person0@example.com" in stored
    assert b"person1@example.com" not in stored


@pytest.mark.parametrize(
    ("password", "reason"),
    [
        ("hunter2", "password authentication failed"),
        ("hun@ter2", "malformed"),
        ("hun/ter2", "malformed"),
        ("hun%ter2", "malformed"),
        ("hun%ffter2", "malformed"),
        ("hun/x?ter2", "malformed"),
    ],
)
def test_no_message_shows_any_of_a_password(location, tmp_path, password, reason):
    url = location.replace(PASSWORD, password)
    result = Instance(tmp_path).run("access", "--db", url, "list")
    assert reason in result.stderr
    assert "hun" not in result.output
    assert "ter2" not in result.output


def test_a_server_that_is_down_or_holds_nothing_is_a_plain_error(location, tmp_path):
    with refusing_url() as url:
        down = Instance(tmp_path).run("access", "--db", url.replace("http", "postgres"), "list")
    assert "Connection refused" in down.stderr
    for _ in range(2):
        blank = Instance(tmp_path).run("access", "--db", location, "list")
        assert "holds no doorkeep data" in blank.stderr
        assert PASSWORD not in blank.output


def test_other_tables_in_the_database_are_no_obstacle_but_others_in_the_schema_are(
    cluster, tmp_path
):
    url, instance = cluster.new_database(), Instance(tmp_path)
    with psycopg.connect(url, autocommit=True) as other:
        other.execute("CREATE TABLE applications (a int); CREATE SCHEMA doorkeep")
        other.execute("CREATE TABLE doorkeep.things (a int)")
        assert "another program's" in instance.run("access", "--db", url, "issue", "A").stderr
        other.execute("DROP TABLE doorkeep.things")
    assert "is approved" in instance.owner("--db", url, "issue", "A")


def test_a_database_that_cannot_hold_all_text_is_refused(cluster, tmp_path):
    url = cluster.new_database("TEMPLATE template0 ENCODING LATIN1")
    assert "--encoding UTF8" in Instance(tmp_path).run("access", "--db", url, "issue", "A").stderr
