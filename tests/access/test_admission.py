"""The quota rules, on both stores."""

from collections import Counter

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from doorkeep.access import decisions
from doorkeep.access.admission import Caller
from doorkeep.access.applicants import Applicant
from doorkeep.access.clock import DAY, SECOND
from doorkeep.access.housekeeping import prune
from doorkeep.errors import Refusal
from tests.access.door import PEER, at_once, code

MINUTE = 60 * SECOND


def before_midnight(door, seconds):
    door.clock.now = (door.clock.now // DAY + 1) * DAY - seconds * SECOND


@pytest.mark.parametrize(
    ("terms", "tokens", "refusal"),
    [
        ({"rpm": 5}, 0, "rate_limited"),
        ({"daily": 5}, 0, "daily_quota_exceeded"),
        ({"tokens": 599}, 100, "token_budget_exceeded"),
    ],
)
def test_of_100_threads_that_race_for_5_slots_exactly_5_win(door, terms, tokens, refusal):
    _, key = door.grant(**terms)
    assert Counter(at_once(100, lambda _: door.call(key, tokens=tokens))) == {"ok": 5, refusal: 95}
    assert door.rows("SELECT requests, tokens FROM usage") == [(5, 5 * tokens)]


def test_racing_keys_share_the_service_limit_and_a_route_budget_exactly(door):
    door.use(limits={"requests_per_minute": 12, "peer_counts_approved": True})
    keys = [door.grant()[1] for _ in range(4)]
    budgeted = at_once(40, lambda n: door.call(keys[n % 4], "generate", 100, budget=700))
    assert Counter(budgeted) == {"ok": 7, "token_budget_exceeded": 33}
    assert Counter(at_once(40, lambda n: door.call(keys[n % 4]))) == {"ok": 5, "rate_limited": 35}
    assert sum(requests for (requests,) in door.rows("SELECT requests FROM usage")) == 12


def test_racing_applicants_and_rotations_get_exactly_their_allowance(door):
    def attempt(work):
        try:
            return bool(work()) and "ok"
        except Refusal as refusal:
            return refusal.code

    applied = at_once(20, lambda _: attempt(lambda: door.self_service.apply(PEER, Applicant("A"))))
    assert Counter(applied) == {"ok": 3, "rate_limited": 17}
    _, key = door.grant()
    rotated = at_once(20, lambda _: attempt(lambda: door.self_service.rotate(key)))
    assert Counter(rotated) == {"ok": 1, "unauthorized": 19}


class Model:
    """The rules in their plainest form: every admitted moment, in a list."""

    def __init__(self, rpm, daily):
        self.rpm, self.daily, self.admitted = rpm, daily, []

    def allows(self, now):
        in_window = sum(now - MINUTE < moment for moment in self.admitted)
        today = sum(moment // DAY == now // DAY for moment in self.admitted)
        return in_window < self.rpm and today < self.daily


CALL = ("call", 0)
STEPS = st.one_of(
    st.just(CALL),
    st.just(CALL),
    st.tuples(
        st.just("wait"), st.sampled_from([1, 7 * SECOND + 1, 30 * SECOND, MINUTE - 1, MINUTE])
    ),
    st.tuples(st.just("rpm"), st.integers(1, 4)),
    st.just(("prune", 0)),
)


@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(rpm=st.integers(1, 4), daily=st.integers(1, 8), steps=st.lists(STEPS, min_size=12))
@example(3, 8, [CALL, ("wait", 7 * SECOND), CALL, ("wait", 9 * SECOND), CALL, ("rpm", 1), CALL])
@example(1, 8, [CALL, ("wait", MINUTE - 1), CALL, ("wait", 1), CALL])
def test_windows_and_retry_after_agree_with_a_plain_list_of_moments(door, rpm, daily, steps):
    before_midnight(door, 100)
    (id, key), model = door.grant(rpm=rpm, daily=daily), Model(rpm, daily)
    for action, amount in steps:
        now = door.clock.now
        if action == "wait":
            door.clock.now += amount
        elif action == "rpm":
            model.rpm = amount
            decisions.approve(door.store, [id], {"rpm": amount})
        elif action == "prune":
            prune(door.store)
        elif refusal := door.admit(key).refusal:
            assert model.allows(now + refusal.retry_after * SECOND)
            assert not model.allows(now + (refusal.retry_after - 1) * SECOND)
        else:
            assert model.allows(now)
            model.admitted.append(now)


def test_midnight_opens_a_new_day_but_not_a_new_minute(door):
    _, key = door.grant(rpm=2, daily=2)
    before_midnight(door, 1)
    assert [door.call(key), door.call(key)] == ["ok", "ok"]
    assert door.admit(key).refusal.retry_after == 60
    door.clock.advance(2)
    assert door.call(key) == "rate_limited"
    door.clock.advance(58)
    assert [door.call(key) for _ in range(3)] == ["ok", "ok", "daily_quota_exceeded"]


@pytest.mark.parametrize("seconds", [1, 59, 3600, 3 * 86_400])
def test_a_clock_that_steps_back_grants_nothing_and_retry_after_still_holds(door, seconds):
    _, key = door.grant(rpm=2)
    door.call(key)
    door.clock.advance(10)
    door.call(key)
    door.clock.advance(-seconds)
    prune(door.store)
    assert door.admit(key).refusal.retry_after == 50
    door.clock.advance(50)
    assert [door.call(key), door.call(key)] == ["ok", "rate_limited"]


def test_a_clock_that_steps_back_over_midnight_opens_no_fresh_day(door):
    (_, early), (_, late) = door.grant(), door.grant(daily=1)
    before_midnight(door, 5)
    assert door.call(early, "generate", 100, budget=100) == "ok"
    door.clock.advance(10)
    assert door.call(late) == "ok"
    prune(door.store)
    door.clock.advance(-10)
    assert door.call(late) == "daily_quota_exceeded"
    assert door.call(early, "generate", 1, budget=100) == "token_budget_exceeded"


def test_an_expiry_is_not_undone_by_a_clock_that_steps_back(door):
    _, key = door.grant(last_day=door.clock.now // DAY)
    before_midnight(door, 1)
    assert door.call(key) == "ok"
    door.clock.advance(1)
    assert door.call(key) == "key_expired"
    door.clock.advance(-3600)
    assert door.call(key) == "key_expired"


def test_settling_frees_what_a_call_did_not_use(door):
    _, key = door.grant(tokens=1000)
    reserved = door.admit(key, "generate", 900, budget=5000)
    assert door.call(key, "generate", 200, budget=5000) == "token_budget_exceeded"
    door.admissions.settle(reserved, 800)
    assert door.call(key, "generate", 200, budget=5000) == "ok"
    assert door.rows("SELECT requests, tokens FROM usage") == [(2, 1000)]
    assert door.rows("SELECT tokens FROM tallies WHERE subject = 'route:generate'") == [(1000,)]


def test_a_reservation_is_settled_on_the_day_on_which_it_was_made(door):
    _, key = door.grant()
    before_midnight(door, 1)
    reserved = door.admit(key, "generate", 900)
    door.clock.advance(2)
    door.admit(key, "generate", 500)
    door.admissions.settle(reserved, 40)
    assert door.rows("SELECT tokens FROM usage ORDER BY day") == [(40,), (500,)]


def test_parallel_settlements_lose_no_token(door):
    _, key = door.grant(rpm=100)
    at_once(30, lambda n: door.admissions.settle(door.admit(key, "generate", 1000, 10**6), n))
    assert door.rows("SELECT requests, tokens FROM usage") == [(30, sum(range(30)))]


def test_a_request_beyond_the_whole_budget_costs_a_request_and_no_tokens(door):
    _, key = door.grant(tokens=100)
    assert door.call(key, "generate", 101) == "invalid_request"
    assert door.rows("SELECT requests, tokens FROM usage") == [(1, 0)]


def test_looking_charges_nothing_and_bad_keys_are_charged_to_the_peer(door):
    door.use(limits={"peer_posts_per_minute": 2})
    _, key = door.grant(rpm=1)
    assert code(door.admissions.look(Caller(PEER, "key", key), "generate")) == "ok"
    assert [door.call("dk_no") for _ in range(3)] == [*["unauthorized"] * 2, "rate_limited"]
    assert door.call(key) == "ok"


def test_pruning_forgets_hits_and_peers_and_keeps_totals_and_the_log(door, monkeypatch):
    monkeypatch.setattr("doorkeep.access.housekeeping._ROWS_AT_ONCE", 2)
    id, key = door.grant(last_day=door.clock.now // DAY)
    for _ in range(5):
        door.clock.advance(1)
        door.call(key)
        door.call("dk_no")
    prune(door.store)
    assert len(door.rows("SELECT * FROM hits")) == 10
    door.clock.advance(86_400)
    prune(door.store)
    assert door.rows("SELECT * FROM hits") == door.rows("SELECT * FROM tallies") == []
    assert door.rows("SELECT subject, requests FROM usage") == [(id, 5)]
    assert door.rows("SELECT action FROM changes ORDER BY number") == [("issued",), ("expired",)]


def test_work_that_fails_leaves_nothing_behind(door):
    def work(transaction):
        transaction.execute("INSERT INTO routes VALUES ('half')")
        raise KeyError

    with pytest.raises(KeyError):
        door.store.write(work)
    assert door.rows("SELECT * FROM routes") == []
