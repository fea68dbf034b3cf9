"""A call is charged what it cost, also if the store could not be written when it ended."""

import sqlite3
import subprocess
from contextlib import closing

import psycopg
import pytest

from doorkeep.access.stores.postgres.transaction import PostgresTransaction
from tests.access.harness import locked
from tests.models.llm import samples
from tests.support.server import eventually
from tests.upstream import playing
from tests.webapp.llm.calls import HI, RESERVED, USED, reported, route

only_postgres = pytest.mark.parametrize("location", ["postgres"], indirect=True)


def test_a_settlement_that_meets_a_locked_database_is_stored_later_and_before_a_stop(make_server):
    with playing() as upstream:
        server = make_server(llm=[route(upstream.url)], limits={"store_wait_ms": 300}).start()
        key = server.key()
        connection = sqlite3.connect(server.database, timeout=60, check_same_thread=False)
        with closing(connection) as other:

            def lock_then_reply(exchange):
                other.execute("BEGIN IMMEDIATE")
                exchange.reply(samples.whole("openai"))

            upstream.script = lock_then_reply
            assert server.post("/generate", key, json=HI).json()["text"] == "Hello"
            assert reported(server) == [("generate", 1, RESERVED)]
            other.rollback()
            eventually(lambda: reported(server) == [("generate", 1, USED)])
            assert eventually(lambda: server.post("/generate", key, json=HI))
            server.process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                server.process.wait(1)
    assert server.process.wait(60) == 0
    assert reported(server) == [("generate", 2, 2 * USED)]


@only_postgres
def test_one_that_timed_out_on_a_lock_is_stored_exactly_once(harness):
    id, key = harness.grant()
    reserved = harness.admit(key, "generate", 655, budget=1000)
    harness.reopen(0.4)
    with locked(harness, id):
        harness.settle(reserved, 15, refund=True)
        assert harness.rows("SELECT requests, tokens FROM tallies") == [(1, 655)]
    harness.admissions.close()
    assert harness.rows("SELECT requests, tokens FROM tallies") == [(0, 15)]


@only_postgres
def test_one_whose_commit_was_cut_off_is_not_stored_twice(harness, monkeypatch, caplog):
    id, key = harness.grant()
    reserved, run = harness.admit(key, "generate", 655), PostgresTransaction.run

    def lose_the_reply(transaction, begin, work):
        run(transaction, begin, work)
        monkeypatch.undo()
        raise psycopg.OperationalError("server closed the connection unexpectedly")

    monkeypatch.setattr(PostgresTransaction, "run", lose_the_reply)
    harness.settle(reserved, 15)
    harness.admissions.close()
    assert harness.rows("SELECT tokens FROM usage") == [(15,)]
    assert f"key={id} to route=generate may keep its reservation" in caplog.text


def test_a_stop_gives_up_on_a_store_that_stays_down_and_says_so(
    sqlite_harness, monkeypatch, caplog
):
    monkeypatch.setattr("doorkeep.access.quotas.settlement._CLOSING_SECONDS", 0)
    harness = sqlite_harness
    _, key = harness.grant()
    reserved = [harness.admit(key, "generate", 655) for _ in range(2)]
    harness.reopen(0.01)
    with closing(sqlite3.connect(harness.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        for each in reserved:
            harness.settle(each, 15)
        harness.admissions.close()
    assert caplog.text.count("keeps its reservation") == 2
