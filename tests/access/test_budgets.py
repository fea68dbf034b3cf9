"""Token budgets while calls are in flight, on both stores."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from doorkeep.cost import Cost

UNTIL_MIDNIGHT = 43_200


@pytest.mark.parametrize("budget", ["the key's", "the route's"])
def test_held_tokens_mean_a_short_wait_and_spent_ones_a_long_one(harness, budget):
    own, shared = (1000, None) if budget == "the key's" else (10**6, 1000)
    _, key = harness.grant(tokens=own)

    def admit(cost):
        return harness.admit(key, "generate", cost, shared)

    first, second = admit(Cost(100, 300)), admit(Cost(100, 300))
    refused = admit(Cost(150, 300)).error
    assert (refused.code, refused.retry_after) == ("token_budget_exceeded", 2)
    assert "200 are left while calls in flight hold 800" in refused.message
    assert "could cost 450, and max_tokens of 50 would fit" in refused.message

    harness.settle(first, 400)
    assert admit(Cost(150, 450)).error.retry_after == 2
    assert admit(Cost(150, 451)).error.retry_after == UNTIL_MIDNIGHT
    harness.settle(second, 400)
    refused = admit(Cost(200, 1)).error
    assert (refused.retry_after, "in flight" in refused.message) == (UNTIL_MIDNIGHT, False)
    assert "the input alone is too long" in refused.message
    assert admit(Cost(150, 50)).error is None


def test_the_hold_of_a_call_that_was_never_settled_lapses(harness):
    _, key = harness.grant(tokens=1000)
    harness.admit(key, "generate", 900)
    harness.clock.advance(302)
    assert harness.admit(key, "generate", 900).error.retry_after == UNTIL_MIDNIGHT - 302


def test_a_flexible_output_gets_what_is_left_but_is_not_squeezed_by_calls_in_flight(harness):
    _, key = harness.grant(tokens=2000)

    def admit(output):
        return harness.admit(key, "generate", Cost(100, output, output_is_flexible=True))

    first = admit(1000)
    assert first.reserved == Cost(100, 1000)
    second = admit(100_000)
    assert second.reserved == Cost(100, 800)
    harness.settle(second, 600)
    assert admit(1000).error.retry_after == 2
    harness.settle(first, 1100)
    last = admit(1000)
    assert last.reserved == Cost(100, 200)
    harness.settle(last, 200)
    assert admit(1000).error.retry_after == UNTIL_MIDNIGHT


def test_a_long_prompt_needs_room_for_its_estimate_but_then_has_the_budget_to_itself(harness):
    _, key = harness.grant(tokens=100_000)
    long, short = Cost(110_000, 500, likely_input_tokens=60_000), Cost(10, 10)

    def admit(cost):
        return harness.admit(key, "generate", cost)

    first = admit(long)
    assert first.reserved.most == 110_500
    assert [admit(cost).error.retry_after for cost in (long, short)] == [2, 2]
    harness.settle(first, 27_000)
    other = admit(short)
    assert admit(long).error.retry_after == 2
    harness.settle(other, 20)
    harness.settle(admit(long), 27_000)
    assert admit(long).error.retry_after == UNTIL_MIDNIGHT


def test_no_run_of_calls_overshoots_and_a_short_wait_is_always_possible(sqlite_harness):
    harness, budget = sqlite_harness, 3000
    costs = st.builds(Cost, st.integers(1, 900), st.integers(1, 2000), st.booleans())

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(st.lists(costs | st.floats(0, 1), max_size=12))
    def check(steps):
        (_, key), in_flight, used = harness.grant(tokens=budget, rpm=100), [], 0
        for step in steps:
            if isinstance(step, Cost):
                admission = harness.admit(key, "generate", step)
                if admission.error:
                    assert (admission.error.retry_after == 2) == (used + step.least <= budget)
                else:
                    assert step.least <= admission.reserved.most <= step.most
                    in_flight.append(admission)
            elif in_flight:
                admission = in_flight.pop(0)
                harness.settle(admission, cost := int(admission.reserved.most * step))
                used += cost
            assert used + sum(each.reserved.most for each in in_flight) <= budget

    check()
