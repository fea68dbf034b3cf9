"""A peer that is refused costs the store nothing, and approved keys at its address are served."""

import secrets
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import pytest

from doorkeep.access.keys import decisions
from doorkeep.access.keys.known_keys import MAX_AGE_SECONDS
from doorkeep.access.quotas import pacing
from doorkeep.access.quotas.turns import Turns
from doorkeep.access.stores.database import StoreUnavailable
from doorkeep.errors import RequestError
from doorkeep.scheduling.waiting import current_request_greenlet
from tests.access.harness import at_once, finish, start
from tests.support.instance import BODY, FORM, UNLIMITED
from tests.support.server import eventually

LIMITS = {"peer_posts_per_minute": 3, "peer_gets_per_minute": 3}
ROUTES = [
    *(("POST", path) for path in ("/predict", "/v1/me/rotate", "/v1/me/revoke")),
    *(("GET", path) for path in ("/v1/me", "/v1/models", "/openapi.json")),
    ("POST", "/v1/access-requests"),
]
# Serves, and adds a letter to a file for each transaction that is not housekeeping.
SERVE_COUNTING = """
import sys, threading
from doorkeep.access.stores.postgres.database import PostgresDatabase
from doorkeep.access.stores.sqlite.database import SqliteDatabase
from doorkeep.cli import main

log = open(sys.argv[1], "ab", buffering=0)

def counted(method, letter):
    def run(*arguments, **options):
        if threading.current_thread().name != "housekeeper":
            log.write(letter)
        return method(*arguments, **options)
    return run

for kind in (PostgresDatabase, SqliteDatabase):
    kind.read, kind.write = counted(kind.read, b"r"), counted(kind.write, b"w")
main(["serve", "--port", "0"])
"""


def random_key():
    return f"dk_{secrets.token_urlsafe(32)}"


def count_transactions(database, monkeypatch):
    counts = Counter()

    def counted(name, method):
        def run(*arguments, **options):
            counts[name] += threading.current_thread().name != "housekeeper"
            return method(*arguments, **options)

        return run

    for name in ("read", "write"):
        monkeypatch.setattr(database, name, counted(name, getattr(database, name)))
    return counts


def stopped_keys(site):
    """Each was in use, so that the service has known it as a good one."""
    keys = {}
    for command in ("deny", "revoke", "reissue"):
        issued = site.issue()
        assert site.predict(issued["api_key"]).status_code == 200
        site.owner(command, issued["request_id"])
        keys[command] = issued["api_key"]
    applied = site.post("/v1/access-requests", json=FORM, source="127.0.2.1")
    return {**keys, "pending": applied.json["api_key"]}


def test_on_every_route_a_refused_peer_causes_no_write_and_only_shared_reads(
    make_site, location, monkeypatch
):
    site = make_site(access={"database": location}, limits=LIMITS)
    stopped = stopped_keys(site)
    counts = count_transactions(site.service.database, monkeypatch)
    for number, (method, path) in enumerate(ROUTES):
        # Revoking is a pending or denied key's right, whatever its peer has spent.
        names = ("revoke", "reissue") if path.endswith("revoke") else stopped

        def flood(rounds, method=method, path=path, names=names, source=f"127.0.3.{number}"):
            keys = [*map(stopped.get, names), None] * rounds + [random_key() for _ in range(rounds)]
            return {site.request(method, path, key, source=source).status_code for key in keys}

        flood(4)
        counts.clear()
        began = time.monotonic()
        assert flood(6) == {429}, path
        assert counts["write"] == 0, path
        assert counts["read"] <= (time.monotonic() - began) / MAX_AGE_SECONDS + 1, path


def test_every_change_holds_at_once_for_a_key_at_a_refused_address(make_site, location):
    site = make_site(access={"database": location}, limits=LIMITS)
    applied, other = (site.post("/v1/access-requests", json=FORM).json for _ in range(2))

    def status(key, method="POST", path="/predict"):
        while site.request(method, path, random_key()).status_code != 429:
            pass
        return site.request(method, path, key, json=BODY if method == "POST" else None).status_code

    assert [status(applied["api_key"]) for _ in range(4)] == [403, 403, 403, 429]
    site.owner("approve", applied["request_id"])
    assert status(applied["api_key"]) == 200
    assert status(site.key(), "GET", "/v1/me") == 200
    rotated = site.post("/v1/me/rotate", applied["api_key"]).json["api_key"]
    assert [status(rotated), status(applied["api_key"])] == [200, 429]
    site.owner("deny", applied["request_id"])
    assert status(rotated) == 429  # its calls while it was pending still count
    for key in (rotated, other["api_key"]):
        assert status(key, path="/v1/me/revoke") == 200


def test_a_late_answer_that_a_key_is_pending_does_not_hide_its_approval(sqlite_harness):
    keys, (id, key) = sqlite_harness.admissions.screen.keys, sqlite_harness.apply()
    decisions.approve(sqlite_harness.store, [id], {})
    assert keys.look_up(key)
    keys.note(key, "pending")
    eventually(lambda: keys.look_up(key), seconds=10)


def test_a_refusal_from_memory_counts_down_and_ends_exactly_when_the_stores_would(make_site):
    site = make_site(limits={"peer_posts_per_minute": 1, "peer_posts_per_day": 2})

    def after(seconds):
        site.clock.advance(seconds)
        reply = site.predict(random_key())
        return reply.json["error"]["code"], reply.headers.get("Retry-After")

    assert after(0) == ("unauthorized", None)
    assert [after(seconds)[1] for seconds in (0.5, 20, 39.499_999)] == ["60", "40", "1"]
    assert after(0.000_001) == ("unauthorized", None)
    assert after(0) == ("daily_quota_exceeded", str(12 * 3600 - 60))
    assert after(30) == ("daily_quota_exceeded", str(12 * 3600 - 90))
    assert after(12 * 3600 - 90) == ("unauthorized", None)


def test_those_who_wait_behind_a_call_that_fails_fail_with_it(sqlite_harness, monkeypatch):
    attempts = []

    def fail(work):
        attempts.append(work)
        raise StoreUnavailable("It is down.")

    def call():
        with pytest.raises(StoreUnavailable):
            sqlite_harness.call(random_key())

    monkeypatch.setattr(sqlite_harness.store, "write", fail)
    monkeypatch.setattr(sqlite_harness.admissions.screen.keys, "look_up", lambda *_, **__: False)
    finish([start(call) for _ in range(5)])
    assert len(attempts) == 1


def test_turns_go_in_order_and_past_a_caller_who_left():
    turns, order = Turns(), []

    def take(number):
        with suppress(RequestError), turns.take("peer"):
            order.append(number)
            current_request_greenlet().suspend(0)

    first, leaving, *others = [start(partial(take, number)) for number in range(4)]
    leaving.caller_gone = True
    for greenlet in (leaving, *others):
        greenlet.switch()
    assert order == [0]
    finish([*reversed(others), first])
    assert order == [0, 2, 3]
    assert not turns.is_taken("peer")


def test_a_refused_peers_replies_are_spread_out_and_none_is_held_for_long(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    pacer = pacing.Pacer()
    held = [start(lambda peer=peer: pacer.hold(peer)) for peer in ["a"] * 300 + ["b"]]

    def answered_by(seconds):
        clock.now = seconds
        for greenlet in held:
            if not greenlet.dead:
                greenlet.switch()
        return sum(greenlet.dead for greenlet in held)

    assert [answered_by(seconds) for seconds in (0.003, 0.005, 0.201, 1)] == [0, 2, 51, 301]


def test_ready_writes_once_a_second_however_often_it_is_asked(site, monkeypatch):
    counts, began = count_transactions(site.service.database, monkeypatch), time.monotonic()
    assert {site.get("/ready").status_code for _ in range(100)} == {200}
    assert 1 <= counts["write"] <= time.monotonic() - began + 1


def test_a_real_flood_reaches_the_store_only_as_far_as_its_quota(make_server, location, tmp_path):
    limits = {"peer_posts_per_minute": 999, "peer_posts_per_day": 5, "store_wait_ms": 60_000}
    server = make_server(access={"database": location}, limits=limits)
    key, log = server.key(*UNLIMITED), tmp_path / "transactions"
    server.start([sys.executable, "-c", SERVE_COUNTING, log])
    log.write_bytes(b"")

    def call(number):
        keys = [key] * 8 if number == 0 else [random_key() for _ in range(8)]
        return [
            server.predict(each, source=f"127.0.0.{number % 3 + 1}").status_code for each in keys
        ]

    approved, *flood = at_once(25, call)
    assert approved == [200] * 8
    assert Counter(status for each in flood for status in each) == {401: 15, 429: 177}
    # Each peer's five, the one that finds its quota spent, and the approved calls. Those of
    # different callers may share a transaction.
    assert 8 <= log.read_bytes().count(b"w") <= 3 * (5 + 1) + 8
