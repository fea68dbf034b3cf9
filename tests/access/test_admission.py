"""The quota rules, on both stores."""

from collections import Counter

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from doorkeep.access.clock import DAY, SECOND
from doorkeep.access.housekeeping import prune
from doorkeep.access.keys import decisions
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.intake import Submission
from doorkeep.access.quotas.callers import Caller
from doorkeep.errors import RequestError
from tests.access.harness import PEER, at_once, code

MINUTE = 60 * SECOND


def before_midnight(harness, seconds):
    harness.clock.now = (harness.clock.now // DAY + 1) * DAY - seconds * SECOND


@pytest.mark.parametrize(
    ("limits", "tokens", "refusal"),
    [
        ({"rpm": 5}, 0, "rate_limited"),
        ({"daily": 5}, 0, "daily_quota_exceeded"),
        ({"tokens": 599}, 100, "token_budget_exceeded"),
    ],
)
def test_of_100_threads_that_race_for_5_slots_exactly_5_win(harness, limits, tokens, refusal):
    _, key = harness.grant(**limits)
    assert Counter(at_once(100, lambda _: harness.call(key, tokens=tokens))) == {
        "ok": 5,
        refusal: 95,
    }
    assert harness.rows("SELECT requests, tokens FROM usage") == [(5, 5 * tokens)]


def test_racing_keys_share_the_service_limit_and_a_route_budget_exactly(harness):
    harness.use(limits={"requests_per_minute": 12, "peer_counts_approved": True})
    keys = [harness.grant()[1] for _ in range(4)]
    budgeted = at_once(40, lambda n: harness.call(keys[n % 4], "generate", 100, budget=700))
    assert Counter(budgeted) == {"ok": 7, "token_budget_exceeded": 33}
    assert Counter(at_once(40, lambda n: harness.call(keys[n % 4]))) == {
        "ok": 5,
        "rate_limited": 35,
    }
    assert sum(requests for (requests,) in harness.rows("SELECT requests FROM usage")) == 12


def test_racing_applicants_and_rotations_get_exactly_their_quota(harness):
    def attempt(work):
        try:
            return bool(work()) and "ok"
        except RequestError as refusal:
            return refusal.code

    applied = at_once(
        20, lambda _: attempt(lambda: harness.intake.apply(PEER, Submission(Applicant("A"))))
    )
    assert Counter(applied) == {"ok": 3, "rate_limited": 17}
    _, key = harness.grant()
    rotated = at_once(20, lambda _: attempt(lambda: harness.self_service.rotate(key)))
    assert Counter(rotated) == {"ok": 1, "key_replaced": 19}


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
@pytest.mark.usefixtures("keys_known_at_once")
def test_windows_and_retry_after_agree_with_a_plain_list_of_moments(harness, rpm, daily, steps):
    before_midnight(harness, 100)
    (id, key), model = harness.grant(rpm=rpm, daily=daily), Model(rpm, daily)
    for action, amount in steps:
        now = harness.clock.now
        if action == "wait":
            harness.clock.now += amount
        elif action == "rpm":
            model.rpm = amount
            decisions.approve(harness.store, [id], {"rpm": amount})
        elif action == "prune":
            prune(harness.store)
        elif refusal := harness.admit(key).error:
            assert model.allows(now + refusal.retry_after * SECOND)
            assert not model.allows(now + (refusal.retry_after - 1) * SECOND)
        else:
            assert model.allows(now)
            model.admitted.append(now)


def test_midnight_opens_a_new_day_but_not_a_new_minute(harness):
    _, key = harness.grant(rpm=2, daily=2)
    before_midnight(harness, 1)
    assert [harness.call(key), harness.call(key)] == ["ok", "ok"]
    assert harness.admit(key).error.retry_after == 60
    harness.clock.advance(2)
    assert harness.call(key) == "rate_limited"
    harness.clock.advance(58)
    assert [harness.call(key) for _ in range(3)] == ["ok", "ok", "daily_quota_exceeded"]


@pytest.mark.parametrize("seconds", [1, 59, 3600, 3 * 86_400])
def test_a_clock_that_steps_back_grants_nothing_and_retry_after_still_holds(harness, seconds):
    _, key = harness.grant(rpm=2)
    harness.call(key)
    harness.clock.advance(10)
    harness.call(key)
    harness.clock.advance(-seconds)
    prune(harness.store)
    assert harness.admit(key).error.retry_after == 50
    harness.clock.advance(50)
    assert [harness.call(key), harness.call(key)] == ["ok", "rate_limited"]


def test_a_clock_that_steps_back_over_midnight_opens_no_fresh_day(harness):
    (_, early), (_, late) = harness.grant(), harness.grant(daily=1)
    before_midnight(harness, 5)
    assert harness.call(early, "generate", 100, budget=100) == "ok"
    harness.clock.advance(10)
    assert harness.call(late) == "ok"
    prune(harness.store)
    harness.clock.advance(-10)
    assert harness.call(late) == "daily_quota_exceeded"
    assert harness.call(early, "generate", 1, budget=100) == "token_budget_exceeded"


def test_an_expiry_is_not_undone_by_a_clock_that_steps_back(harness):
    _, key = harness.grant(last_day=harness.clock.now // DAY)
    before_midnight(harness, 1)
    assert harness.call(key) == "ok"
    harness.clock.advance(1)
    assert harness.call(key) == "key_expired"
    harness.clock.advance(-3600)
    assert harness.call(key) == "key_expired"


def test_settling_frees_what_a_call_did_not_use(harness):
    _, key = harness.grant(tokens=1000)
    reserved = harness.admit(key, "generate", 900, budget=5000)
    assert harness.call(key, "generate", 200, budget=5000) == "token_budget_exceeded"
    harness.settle(reserved, 800)
    assert harness.call(key, "generate", 200, budget=5000) == "ok"
    assert harness.rows("SELECT requests, tokens FROM usage") == [(2, 1000)]
    assert harness.rows("SELECT tokens FROM tallies WHERE subject = 'route:generate'") == [(1000,)]


def test_a_reservation_is_settled_on_the_day_on_which_it_was_made(harness):
    _, key = harness.grant()
    before_midnight(harness, 1)
    reserved = harness.admit(key, "generate", 900)
    harness.clock.advance(2)
    harness.admit(key, "generate", 500)
    harness.settle(reserved, 40)
    assert harness.rows("SELECT tokens FROM usage ORDER BY day") == [(40,), (500,)]


def test_parallel_settlements_lose_no_token(harness):
    _, key = harness.grant(rpm=100)
    at_once(30, lambda n: harness.settle(harness.admit(key, "generate", 1000, 10**6), n))
    assert harness.rows("SELECT requests, tokens FROM usage") == [(30, sum(range(30)))]


def test_a_request_beyond_the_whole_budget_costs_a_request_and_no_tokens(harness):
    _, key = harness.grant(tokens=100)
    assert harness.call(key, "generate", 101) == "invalid_request"
    assert harness.rows("SELECT requests, tokens FROM usage") == [(1, 0)]


def test_a_precheck_charges_nothing_and_bad_keys_are_charged_to_the_peer(harness):
    harness.use(limits={"peer_posts_per_minute": 2})
    _, key = harness.grant(rpm=1)
    assert code(harness.admissions.precheck(Caller(PEER, "key", key), "generate")) == "ok"
    assert [harness.call("dk_no") for _ in range(3)] == [*["unauthorized"] * 2, "rate_limited"]
    assert harness.call(key) == "ok"


def test_pruning_forgets_hits_and_peers_and_keeps_totals_and_the_log(harness, monkeypatch):
    monkeypatch.setattr("doorkeep.access.housekeeping._ROWS_AT_ONCE", 2)
    id, key = harness.grant(last_day=harness.clock.now // DAY)
    for _ in range(5):
        harness.clock.advance(1)
        harness.call(key)
        harness.call("dk_no")
    prune(harness.store)
    assert len(harness.rows("SELECT * FROM hits")) == 10
    harness.clock.advance(86_400)
    prune(harness.store)
    assert harness.rows("SELECT * FROM hits") == harness.rows("SELECT * FROM tallies") == []
    assert harness.rows("SELECT subject, requests FROM usage") == [(id, 5)]
    assert harness.rows("SELECT action FROM changes ORDER BY number") == [("issued",), ("expired",)]


def test_work_that_fails_leaves_nothing_behind(harness):
    def work(transaction):
        transaction.execute("INSERT INTO routes VALUES ('half')")
        raise KeyError

    with pytest.raises(KeyError):
        harness.store.write(work)
    assert harness.rows("SELECT * FROM routes") == []
