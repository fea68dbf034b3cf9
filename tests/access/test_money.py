"""Budgets of money and shared budgets, on both stores."""

from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from doorkeep import money
from doorkeep.access.clock import DAY, SECOND, day_number
from doorkeep.access.housekeeping import prune
from doorkeep.access.keys import decisions, group_decisions, groups
from doorkeep.access.quotas import alerts, budgets, policies
from doorkeep.cost import Charge, Cost, Price

pytestmark = pytest.mark.usefixtures("keys_known_at_once")

# A billionth for each token, so that amounts read like counts.
PER_TOKEN = Price(input=10**6, output=10**6, cached_input=10**6)
HOURS = 3600


def flat(amount):
    return Cost(price=Price(request=amount))


def tokens(output, input=0, **options):
    return Cost(input, output, price=PER_TOKEN, **options)


def noon_of(*day):
    return day_number(date(*day)) * DAY + DAY // 2


def refusal(harness, key, cost):
    error = harness.admit(key, "generate", cost).error
    return error and (error.code, error.retry_after)


def shared(harness, name="lab"):
    def read(transaction):
        return budgets.read(transaction, [policies.of_group(name, groups.get(transaction, name))])

    return {budget.unit: budget.used for budget in harness.store.read(read)}


@pytest.fixture(params=["own", "shared"])
def with_budget(request, harness):
    """Makes a key that has this budget, as its own or as its group's."""

    def grant(amount, period):
        if request.param == "own":
            return harness.grant(rpm=1000, budget=amount, period=period)[1]
        harness.set_group("lab", rpm=1000, shared_budget=amount, shared_period=period)
        return harness.grant(group_name="lab")[1]

    return grant


@pytest.mark.parametrize(
    ("period", "wait"), [("day", 12 * HOURS), ("month", 36 * HOURS), ("total", None)]
)
def test_a_budget_is_exact_and_renews_with_its_period(harness, with_budget, period, wait):
    key = with_budget(30, period)
    harness.clock.now = noon_of(2028, 2, 28)
    assert [refusal(harness, key, flat(10)) for _ in range(3)] == [None] * 3
    assert refusal(harness, key, flat(1)) == ("budget_exceeded", wait)
    assert harness.call(key) == "ok"
    harness.clock.advance((wait or 10**8) - 1)
    prune(harness.store)
    assert refusal(harness, key, flat(1))
    harness.clock.advance(1)
    assert refusal(harness, key, flat(30)) == (None if wait else ("budget_exceeded", None))
    harness.clock.advance(-2)
    assert refusal(harness, key, flat(1))


def test_money_is_reserved_and_then_settled_on_the_day_of_the_call(harness, with_budget):
    key = with_budget(1000, "day")
    first = harness.admit(key, "generate", tokens(800))
    error = harness.admit(key, "generate", tokens(300, input=50)).error
    assert (error.code, error.retry_after) == ("budget_exceeded", 2)
    assert "0.0000002 is left while calls in flight hold 0.0000008" in error.message
    assert "max_tokens of 150 would fit" in error.message
    assert refusal(harness, key, tokens(1001)) == ("budget_exceeded", None)
    harness.clock.advance(13 * HOURS)
    harness.settle(first, 100)
    flexible = harness.admit(key, "generate", tokens(5000, input=40, output_is_flexible=True))
    assert flexible.reserved.output_tokens == 960
    assert harness.rows("SELECT cost FROM usage ORDER BY day") == [(100,), (1000,)]


def test_a_call_must_fit_both_budgets_and_is_charged_to_both_or_neither(harness):
    harness.set_group("lab", budget=60, shared_budget=100, shared_tokens=500)
    one, other = (harness.grant(group_name="lab")[1] for _ in range(2))
    assert harness.call(one, "predict", flat(60)) == "ok"
    assert harness.admit(one, "predict", flat(1)).error.message.startswith("this key is")
    assert harness.admit(other, "predict", flat(41)).error.message.startswith("this key's group is")
    assert harness.call(other, "predict", flat(40)) == "ok"
    assert [harness.call(key, "generate", 300) for key in (one, other)] == [
        "ok",
        "token_budget_exceeded",
    ]
    assert shared(harness) == {"money": 100, "tokens": 300}


def test_what_a_key_spent_stays_with_the_group_that_it_was_in(harness):
    harness.set_group("lab")
    harness.set_group("other", shared_budget=1000)
    id, key = harness.grant(group_name="lab")
    in_flight = harness.admit(key, "generate", tokens(500))
    decisions.approve(harness.store, [id], {"group_name": "other"})
    harness.call(key, "generate", flat(7))
    harness.settle(in_flight, 20)
    harness.set_group("lab", shared_budget=1000, shared_tokens=1000)
    assert (shared(harness), shared(harness, "other")) == (
        {"money": 20, "tokens": 20},
        {"money": 7},
    )
    rows = harness.rows("SELECT group_name, cost FROM usage ORDER BY group_name")
    assert rows == [("lab", 20), ("other", 7)]
    group_decisions.delete_group(harness.store, "lab")
    harness.set_group("lab", shared_budget=1000, shared_tokens=1000)
    assert shared(harness) == {"money": 0, "tokens": 0}


def test_the_parts_of_a_charge_are_recorded_and_an_unsettled_call_is_an_estimate(harness):
    _, key = harness.grant()
    query = "SELECT tokens, input_tokens, output_tokens, cached_tokens, estimated_tokens FROM usage"
    first, second = (harness.admit(key, "generate", tokens(200, input=100)) for _ in range(2))
    assert harness.rows(query) == [(600, 200, 400, 0, 600)]
    harness.admissions.settle(first, Charge(30, 5, cached_tokens=20))
    harness.admissions.settle(second, Charge(8, 2, is_estimate=True))
    assert harness.rows(query) == [(45, 38, 7, 20, 10)]
    assert harness.rows("SELECT * FROM holds") == []


def test_a_providers_route_without_a_price_is_closed_to_a_budget(harness, with_budget):
    unpriced = Cost(5, 5, price=None)
    assert harness.call(with_budget(100, "month"), "generate", unpriced) == "route_not_priced"
    assert harness.rows("SELECT * FROM usage") == []
    assert harness.call(harness.grant()[1], "generate", unpriced) == "ok"


def test_a_reset_gives_back_the_period_but_not_what_is_in_flight_or_reported(harness):
    harness.set_group("lab", rpm=2, daily=2, tokens=1000, budget=1000, shared_budget=1500)
    id, key = harness.grant(group_name="lab")
    harness.clock.now = noon_of(2028, 2, 27)
    harness.call(key, "predict", flat(100))
    harness.clock.advance(24 * HOURS)
    harness.settle(harness.admit(key, "generate", tokens(300)), 300)
    in_flight = harness.admit(key, "generate", tokens(500))
    for _ in range(2):
        decisions.reset(harness.store, [id])
    assert shared(harness) == {"money": 900}
    group_decisions.reset_shared(harness.store, "lab")
    assert shared(harness) == {"money": 500}
    harness.settle(in_flight, 50)
    assert refusal(harness, key, tokens(951))
    state = harness.admit(key, "generate", tokens(950)).states[0]
    assert (state.in_window, state.requests_today, state.tokens_today) == (1, 1, 1000)
    assert (state.spent, shared(harness)) == (1000, {"money": 1000})
    assert sum(cost for (cost,) in harness.rows("SELECT cost FROM usage")) == 1400


def announced(harness):
    due = harness.store.read(alerts.find_due)
    claims = [harness.store.write(lambda t, a=each: alerts.claim(t, a)) for each in due * 2]
    assert claims == [True] * len(due) + [False] * len(due)
    return [(each.budget.unit, each.percent) for each in due]


def test_each_mark_of_a_shared_budget_is_announced_once_and_only_for_settled_calls(harness):
    harness.set_group("lab", rpm=1000, shared_budget=1000, shared_period="day")
    _, key = harness.grant(group_name="lab")
    first = harness.admit(key, "generate", tokens(900))
    assert refusal(harness, key, tokens(200))
    harness.settle(first, 799)
    assert refusal(harness, key, tokens(900))
    assert announced(harness) == []
    harness.call(key, "predict", flat(1))
    assert (announced(harness), announced(harness)) == ([("money", 80)], [])
    assert refusal(harness, key, tokens(201))
    assert announced(harness) == [("money", 100)]
    harness.call(key, "predict", flat(200))
    assert announced(harness) == []

    harness.set_group("lab", shared_budget=1100, shared_tokens=799)
    assert announced(harness) == [("money", 80), ("tokens", 80), ("tokens", 100)]
    harness.clock.advance(DAY / SECOND)
    assert [harness.call(key, "predict", flat(600)) for _ in range(2)] == ["ok", "budget_exceeded"]
    assert announced(harness) == [("money", 100)]
    prune(harness.store)
    assert harness.rows("SELECT budget, percent FROM budget_alerts") == [(1100, 100)]


def test_no_run_of_calls_overshoots_and_the_report_equals_the_ledger(sqlite_harness):
    harness, own, together = sqlite_harness, 2000, 3000
    prices = st.builds(Price, st.integers(0, 99), *[st.integers(0, 3 * 10**6)] * 2)
    costs = st.builds(Cost, st.integers(0, 400), st.integers(1, 900), st.booleans(), price=prices)
    names = (f"group{number}" for number in range(10**6))

    @settings(max_examples=20, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.tuples(st.integers(0, 1), costs | st.floats(0, 1)), min_size=6, max_size=14))
    def check(steps):
        harness.set_group(name := next(names), rpm=100, budget=own, shared_budget=together)
        keys, in_flight = [harness.grant(group_name=name)[1] for _ in range(2)], []
        for caller, step in steps:
            if isinstance(step, Cost):
                admission = harness.admit(keys[caller], "generate", step)
                in_flight += [] if admission.error else [admission]
            elif in_flight:
                admission = in_flight.pop(0)
                harness.settle(admission, int(admission.reserved.output_tokens * step))
            rows = harness.rows("SELECT cost FROM usage WHERE group_name = ?", name)
            assert all(0 <= cost <= own for (cost,) in rows)
            assert sum(cost for (cost,) in rows) == shared(harness, name)["money"] <= together

    check()


@given(st.integers(0, 10**15 - 1))
def test_an_amount_survives_text_and_json(billionths):
    assert money.parse(money.text(billionths)) == billionths
    assert money.parse(repr(money.number(billionths))) == billionths


@given(st.builds(Price, *[st.integers(0, 10**7)] * 3), st.integers(0, 99), st.integers(0, 10**7))
def test_the_output_that_money_pays_for_is_the_most_that_fits(price, inputs, amount):
    output = Cost(inputs, 10**6, price=price).output_for(amount)
    assert output < 0 or price.of(Charge(inputs, output)) <= amount
    assert output == 10**6 or price.of(Charge(inputs, output + 1)) > amount


def test_one_token_at_the_lowest_price_is_not_free():
    assert Price(input=money.parse("0.000000001")).of(Charge(1)) == 1
