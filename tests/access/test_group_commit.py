"""Calls that share a transaction get what they would have got one after the other."""

import asyncio
from functools import partial
from unittest.mock import Mock

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from doorkeep.access.quotas.callers import Caller
from doorkeep.cost import Charge, Cost, Price
from doorkeep.scheduling.coalescing import Coalescer
from doorkeep.scheduling.waiting import current_request_greenlet
from doorkeep.server.connection import Connection
from tests.access.harness import PEER, code, finish, start
from tests.support.server import eventually


def test_a_call_that_comes_after_the_transaction_began_is_in_the_next_group(monkeypatch):
    monkeypatch.setattr("doorkeep.scheduling.coalescing._STUCK_SECONDS", 60)
    groups, sizes = Coalescer(), []

    def work(items):
        sizes.append(count := len(items))
        number = len(sizes)
        current_request_greenlet().suspend(0)
        if number == 2:
            raise OSError
        return [(number, place) for place in range(count)]

    early = [start(lambda: groups.run("same", None, work)) for _ in range(3)]
    early[0].switch()
    late = [start(lambda: groups.run("same", None, work)) for _ in range(2)]
    late[0].switch()
    assert sizes == [3]
    assert finish(early) == [(1, 0), (1, 1), (1, 2)]
    assert [type(outcome) for outcome in finish(late)] == [OSError, OSError]
    assert finish([start(lambda: groups.run("same", None, work))]) == [(3, 0)]


def test_a_group_does_not_sit_out_the_wait_of_a_stuck_one_before_it():
    groups, sizes = Coalescer(), []

    def work(items):
        sizes.append(count := len(items))
        while len(sizes) < 2:
            current_request_greenlet().suspend(0)
        return [count] * count

    stuck = start(lambda: groups.run("same", None, work))
    stuck.switch()
    late = [start(lambda: groups.run("same", None, work)) for _ in range(2)]

    def has_ended():
        late[0].switch()
        return late[0].dead

    eventually(has_ended, seconds=5)
    assert finish([*late, stuck]) == [2, 2, 1]


def test_a_full_group_is_followed_by_another():
    groups = Coalescer(max_size=3)
    calls = [start(partial(groups.run, "same", n, lambda items: [items] * 3)) for n in range(7)]
    assert finish(calls) == [[0, 1, 2]] * 3 + [[3, 4, 5]] * 3 + [[6]]


CALLS = st.tuples(
    st.integers(0, 3),
    st.sampled_from(["predict", "generate"]),
    st.builds(
        replace,
        st.sampled_from([Cost(), Cost(5, 20), Cost(5, 60, output_is_flexible=True), Cost(0, 500)]),
        price=st.sampled_from([Price(), Price(15), Price(1, 10**6, 10**6), None]),
    ),
    st.booleans(),
)


@given(calls=st.lists(CALLS, min_size=8, max_size=24))
@settings(max_examples=15, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@pytest.mark.usefixtures("keys_known_at_once")
def test_calls_of_several_keys_get_together_what_they_get_in_turn(harness, calls):
    harness.use(limits={"requests_per_minute": 12}, access={"allow_anonymous": True})
    harness.set_group("lab", period="day", shared_tokens=120, shared_budget=90, shared_period="day")
    limits = [
        {"rpm": 3, "budget": 50, "group_name": "lab"},
        {"daily": 4, "tokens": 100, "group_name": "lab"},
        {"routes": "generate"},
    ]
    callers = [Caller(PEER, "key", harness.grant(**each)[1]) for each in limits]
    assert all(harness.admissions.screen.keys.look_up(caller.key) for caller in callers)
    callers.append(Caller(PEER, "anonymous"))

    def call(number, route, cost, charges):
        if charges:
            admission = harness.admissions.admit(callers[number], route, cost, 150)
        else:
            admission = harness.admissions.precheck(callers[number], route)
        used = [(own.in_window, own.requests_today, own.tokens_today) for own in admission.states]
        wait = admission.error and admission.error.retry_after
        return code(admission), wait, admission.reserved, used[:1]

    def on_a_new_day(make_calls):
        harness.clock.advance(3 * 86_400)
        outcomes = make_calls([partial(call, *each) for each in calls])
        stored = """
            SELECT subject, route, requests, tokens, cost FROM usage WHERE day = ?
            UNION ALL SELECT subject, '', 0, 0, cost FROM spending WHERE day = ? ORDER BY 1, 2"""
        after = [call(number, "generate", None, charges=False) for number in range(4)]
        return outcomes, after, harness.rows(stored, *[harness.clock() // 86_400_000_000] * 2)

    together = on_a_new_day(lambda pending: finish([start(each) for each in pending]))
    assert together == on_a_new_day(lambda pending: [each() for each in pending])


def test_calls_of_different_keys_share_one_transaction(sqlite_harness, monkeypatch):
    harness, writes = sqlite_harness, []
    keys = [harness.grant()[1] for _ in range(3)]
    assert all(map(harness.admissions.screen.keys.look_up, keys))
    write = harness.store.write
    monkeypatch.setattr(harness.store, "write", lambda work: writes.append(work) or write(work))
    assert finish([start(partial(harness.call, key)) for key in keys]) == ["ok"] * 3
    assert len(writes) == 1


def test_settlements_share_one_transaction_and_each_keeps_its_day(harness, monkeypatch):
    admissions, writes = [], []
    callers = [Caller(PEER, "key", harness.grant()[1]) for _ in range(2)]
    for _ in range(2):
        admissions += [harness.admissions.admit(c, "chat", Cost(0, 100), 999) for c in callers * 2]
        harness.clock.advance(86_400)
    write = harness.store.write
    monkeypatch.setattr(harness.store, "write", lambda work: writes.append(work) or write(work))
    settle = harness.admissions.settle
    finish([start(partial(settle, each, Charge(0, 2**n))) for n, each in enumerate(admissions)])
    assert len(writes) == 1
    used = harness.rows("SELECT requests, tokens FROM usage ORDER BY day, tokens")
    assert used == [(2, 1 + 4), (2, 2 + 8), (2, 16 + 64), (2, 32 + 128)]
    of_route = "SELECT tokens FROM tallies WHERE subject = 'route:chat' ORDER BY day"
    assert harness.rows(of_route) == [(15,), (240,)]
    assert harness.rows("SELECT * FROM holds") == []


def test_only_money_adds_statements_to_an_admission(sqlite_harness):
    harness, statements = sqlite_harness, []
    harness.set_group("lab", budget=100, shared_budget=100, shared_tokens=100)
    plain, member = (harness.grant(**limits)[1] for limits in ({}, {"group_name": "lab"}))
    harness.store.write(lambda connection: connection.set_trace_callback(statements.append))

    def count(key, cost):
        statements.clear()
        assert harness.call(key, "predict", cost) == "ok"
        return len([each for each in statements if not each.startswith(("BEGIN", "COMMIT"))])

    priced = Cost(price=Price(1))
    assert [count(key, cost) for key in (plain, member) for cost in (0, priced)] == [5, 5, 5, 7]


def admit_together(site, key, count, tokens=0):
    caller, cost = Caller("127.0.0.1", "key", key), Cost(0, tokens)
    admit = site.service.admissions.admit
    admissions = finish([start(lambda: admit(caller, "predict", cost)) for _ in range(count)])
    return [
        admission.error and (admission.error.code, admission.error.retry_after)
        for admission in admissions
    ]


def test_a_group_is_admitted_up_to_the_limit_and_expires_as_one(site):
    issued = site.issue()
    key = issued["api_key"]
    assert admit_together(site, key, 4) == [None] * 4
    site.clock.advance(10)
    assert admit_together(site, key, 8) == [None] * 6 + [("rate_limited", 50)] * 2
    for rpm, wait in ((8, 50), (7, 50), (6, 60), (3, 60)):
        site.owner("approve", issued["request_id"], "--rpm", rpm)
        assert admit_together(site, key, 1) == [("rate_limited", wait)]
    site.owner("approve", issued["request_id"], "--rpm", 10)
    site.clock.advance(50)
    assert site.get("/v1/me", key).json["remaining"] == {"rpm": 4, "daily": 490, "tokens": 100_000}


def test_a_group_cannot_overshoot_a_budget_and_each_bad_key_in_it_is_charged(site):
    key = site.key("--tokens", 100)
    assert admit_together(site, key, 5, tokens=30).count(None) == 3
    assert site.get("/v1/me", key).json["remaining"]["tokens"] == 10
    codes = [code for code, _ in admit_together(site, "dk_wrong", 62)]
    assert codes == ["unauthorized"] * 60 + ["rate_limited"] * 2


def test_requests_that_arrive_together_stay_together_from_step_to_step():
    first, second, sizes = Coalescer(), Coalescer(), []

    def work(items):
        sizes.append(len(items))
        return items

    def handle(connection):
        second.run("forward", first.run("admit", connection.receive(), work), work)

    async def serve():
        connections = [Connection(handle, lambda _: None, 60) for _ in range(5)]
        for connection in connections:
            connection.connection_made(Mock())
            connection.data_received(b"request")
        await asyncio.sleep(0)
        return [connection.greenlet.dead for connection in connections]

    assert asyncio.run(serve()) == [True] * 5
    assert sizes == [5, 5]
