import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.scheduling.fair_queue import Busy, FairQueue, QueueLimits


def make_queue(slots, max_waiting=64, wait_seconds=60):
    queue = FairQueue()
    queue.set_limits(QueueLimits(slots, max_waiting, wait_seconds))
    return queue


def is_running(ticket):
    return ticket.started.done() and not ticket.was_turned_away


def test_a_free_slot_goes_to_the_key_with_the_least_running():
    queue = make_queue(3)
    a1, a2, _, a3, b2, c1 = map(queue.join, "aababc")
    queue.leave(a1)
    assert [*map(is_running, (a3, b2, c1))] == [False, False, True]
    queue.leave(a2)
    assert [*map(is_running, (a3, b2))] == [True, False]


def test_keys_take_turns_at_a_single_slot():
    queue, served = make_queue(1), ""
    tickets = [*map(queue.join, "aaaabbc")]
    while tickets:
        (ticket,) = filter(is_running, tickets)
        served += ticket.key
        tickets.remove(ticket)
        queue.leave(ticket)
    assert served == "abcabaa"


def test_a_full_queue_turns_away_the_newest_of_the_key_with_the_most_waiting():
    queue = make_queue(1, max_waiting=3)
    tickets = [*map(queue.join, "aaaabc")]
    assert [ticket.was_turned_away for ticket in tickets] == [0, 0, 1, 1, 0, 0]
    with pytest.raises(Busy):
        queue.wait(tickets[3])
    queue.join("d")  # "a" has one waiting like the others, but also holds the slot
    assert tickets[1].was_turned_away
    for key in "abe":
        with pytest.raises(Busy):
            queue.join(key)


def test_new_limits_count_the_requests_that_are_running():
    queue = make_queue(2)
    tickets = [*map(queue.join, "abcde")]
    queue.set_limits(QueueLimits(3, 64, 60))
    assert sum(map(is_running, tickets)) == 3
    queue.set_limits(QueueLimits(1, 64, 60))
    queue.leave(tickets[0])
    queue.leave(tickets[1])
    assert not any(map(is_running, tickets[3:]))


@given(st.integers(1, 3), st.integers(0, 4), st.lists(st.sampled_from("abc") | st.integers(0, 9)))
def test_any_arrivals_and_departures_keep_the_rules(slots, max_waiting, steps):
    queue, tickets = make_queue(slots, max_waiting), []
    for step in steps:
        waited = [ticket for ticket in tickets if not is_running(ticket)]
        if isinstance(step, str):
            with suppress(Busy):
                tickets.append(queue.join(step))
        elif tickets:
            queue.leave(tickets.pop(step % len(tickets)))
        backlog = Counter(ticket.key for ticket in waited)
        for ticket in [ticket for ticket in tickets if ticket.was_turned_away]:
            assert backlog[ticket.key] == max(backlog.values()) > backlog[step]
            tickets.remove(ticket)
        running = Counter(ticket.key for ticket in tickets if is_running(ticket))
        waiting = [ticket for ticket in tickets if not is_running(ticket)]
        assert running.total() == min(slots, len(tickets))
        assert len(waiting) <= max_waiting
        for started in filter(is_running, waited):
            assert all(running[started.key] - 1 <= running[other.key] for other in waiting)
        assert all(queue.has_requests_of(k) == any(t.key == k for t in tickets) for k in "abc")


def test_slots_are_never_exceeded_or_lost_while_waiters_time_out():
    queue = make_queue(3, max_waiting=10, wait_seconds=0.002)
    inside, counts, lock = [], [], threading.Lock()

    def call(number):
        ticket = None
        try:
            queue.wait(ticket := queue.join(f"key{number % 7}"))
            with lock:
                inside.append(None)
                counts.append(len(inside))
            time.sleep(0.002)
            inside.pop()
        except Busy:
            return "busy"
        finally:
            if ticket:
                queue.leave(ticket)
        return "served"

    with ThreadPoolExecutor(20) as pool:
        assert set(pool.map(call, range(1000))) == {"served", "busy"}
    assert max(counts) == 3
    assert [is_running(queue.join("a")) for _ in range(4)] == [True, True, True, False]
