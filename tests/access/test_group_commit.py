"""Calls that share a transaction get what they would have got one after the other."""

from doorkeep.access.quotas.callers import Caller
from doorkeep.cost import Cost
from doorkeep.scheduling.coalescing import Coalescer
from doorkeep.scheduling.waiting import current_request_greenlet
from tests.access.harness import finish, start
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
