import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from doorkeep.errors import RequestError
from doorkeep.scheduling.batching import Batcher, Work
from doorkeep.scheduling.fair_queue import FairQueue, QueueLimits
from tests.access.harness import finish, start
from tests.support.server import eventually

POISON = -1


class Route:
    """Records each pass by the marks of its items, and holds the first until it is released."""

    def __init__(self, passes, released):
        self.passes, self.released = passes, released
        self.entered = threading.Event()
        self.waited = 0
        self.queue = FairQueue()
        self.limit(max_waiting=64, wait_seconds=30)

    def limit(self, **limits):
        self.queue.set_limits(QueueLimits(count_waiting=self.count, **limits))

    def count(self, change):
        self.waited += change > 0

    def forward(self, items):
        self.entered.set()
        assert self.released.wait(30)
        self.passes.append([item[0] for item in items])
        if POISON in self.passes[-1]:
            raise RuntimeError("poisoned")
        return self.passes[-1]


class Marks(Work):
    batch_size = 100
    max_backlog = 1000

    def __init__(self, route, items, fails_in=None):
        self.forward, self.items, self.fails_in = route.forward, items, fails_in

    def split(self):
        if self.fails_in == "panic":
            raise type("poisoned", (BaseException,), {})
        if self.fails_in == "split":
            raise RuntimeError("poisoned")
        return self.items

    def finish(self, outputs):
        if self.fails_in == "late panic":
            raise type("poisoned", (BaseException,), {})
        if self.fails_in == "finish":
            raise RuntimeError("poisoned")
        return list(outputs)


@pytest.fixture
def route():
    route = Route([], threading.Event())
    yield route
    route.released.set()


@pytest.fixture
def batcher():
    return Batcher("test")


@pytest.fixture
def submit(batcher, route):
    """Returns once the request is in its first pass, or waiting, so that the order is known."""

    def submit(*marks, size=10, key="a", on=route, fails_in=None, **attributes):
        work, waited = Marks(on, [[mark] * size for mark in marks], fails_in), on.waited
        vars(work).update(attributes)
        is_first = not route.entered.is_set()
        result = pool.submit(batcher.run, work, on.queue, key)
        eventually(route.entered.is_set if is_first else lambda: on.waited > waited)
        return result

    with ThreadPoolExecutor(40) as pool:
        yield submit
        route.released.set()


def results(route, *requests):
    route.released.set()
    return [request.result(30) for request in requests]


def test_short_requests_that_are_waiting_share_a_pass_up_to_the_batch_size(submit, route):
    requests = [submit(mark) for mark in range(13)]
    assert results(route, *requests) == [[mark] for mark in range(13)]
    assert route.passes == [[0], [*range(1, 11)], [11, 12]]


def test_another_keys_request_is_in_the_next_pass_whatever_the_backlog(submit, route):
    results(route, *(submit(mark, size=50) for mark in range(7)), submit(9, size=50, key="b"))
    assert route.passes[1] == [9, 1]


def test_routes_take_turns_and_never_share_a_pass(submit, route):
    other = Route(route.passes, route.released)
    results(route, *(submit(mark, size=60) for mark in range(4)), submit(9, on=other))
    assert route.passes == [[0], [1], [9], [2], [3]]


def test_the_models_from_before_and_after_a_reload_never_share_a_pass(submit, route):
    reloaded = Route(route.passes, route.released)
    results(route, submit(0), submit(1), submit(2, forward=reloaded.forward), submit(3))
    assert route.passes == [[0], [1, 3], [2]]


def test_long_requests_take_turns_and_a_short_one_waits_for_one_pass(submit, route):
    requests = submit(10, 11, 12, size=100), submit(20, 21, size=100), submit(1)
    assert results(route, *requests) == [[10, 11, 12], [20, 21], [1]]
    assert route.passes == [[10], [1], [11], [20], [12], [21]]


def test_a_key_gets_no_more_turns_by_sending_more_long_requests(submit, route):
    backlog = [submit(mark, mark, mark, size=100) for mark in (1, 2, 3)]
    results(route, *backlog, submit(9, 9, 9, size=100, key="b"))
    assert [marks == [9] for marks in route.passes[1:8]].count(True) == 3


def test_a_flood_of_short_requests_does_not_starve_a_long_one(submit, route):
    results(route, submit(10, 11, size=100), *(submit(mark, size=100) for mark in range(3)))
    assert route.passes == [[10], [0], [11], [1], [2]]


def test_long_requests_past_the_backlog_keep_waiting_so_that_the_others_finish(submit, route):
    results(route, *(submit(mark, mark, mark, size=300, key=f"key{mark}") for mark in (1, 2)))
    assert route.passes == [[1], [1], [1], [2], [2], [2]]


def test_one_keys_full_backlog_does_not_keep_anothers_shorter_request_waiting(submit, route):
    results(route, submit(*[1] * 10, size=100), submit(2, 2, size=100, key="b"))
    assert route.passes[:5].count([2]) == 2


def test_a_request_that_gave_up_or_was_turned_away_gets_no_turn(submit, route, batcher):
    route.limit(max_waiting=2, wait_seconds=30)
    first, kept, displaced, other = submit(0), submit(1), submit(2), submit(3, key="b")
    assert displaced.exception(30).code == "busy"
    route.limit(max_waiting=3, wait_seconds=0.01)
    with pytest.raises(RequestError, match="too many"):
        batcher.run(Marks(route, [[4]]), route.queue, "c")
    results(route, first, kept, other)
    assert sorted(sum(route.passes, [])) == [0, 1, 3]  # noqa: RUF017


@pytest.mark.parametrize(
    ("mark", "fails_in"),
    [(9, "split"), (9, "panic"), (POISON, None), (9, "finish"), (9, "late panic")],
)
def test_a_bad_request_never_fails_its_batch_mates(submit, route, mark, fails_in):
    first, before, bad, after = submit(0), submit(1), submit(mark, fails_in=fails_in), submit(2)
    assert results(route, first, before, after) == [[0], [1], [2]]
    assert str(bad.exception(30)) == "poisoned"


@pytest.mark.parametrize(
    ("forward", "failure"),
    [(lambda items: (1 / 0 for _ in items), ZeroDivisionError), (lambda items: [], ValueError)],
)
def test_a_model_that_gives_too_few_outputs_fails_one_request(batcher, route, forward, failure):
    route.released.set()
    bad = Marks(route, [[1]])
    bad.forward = forward
    with pytest.raises(failure):
        batcher.run(bad, route.queue, "key", seconds=10)
    assert batcher.run(Marks(route, [[2]]), route.queue, "key", seconds=10) == [2]


def test_quick_work_stays_on_its_thread_unless_the_model_is_in_use(submit, route, batcher):
    requests = submit(0), submit(1, is_quick=True), submit(2, is_quick=True)
    results(route, *requests)
    assert route.passes == [[0], [1, 2]]
    work = Marks(route, [[3]])
    work.is_quick, work.forward = True, lambda _: [threading.current_thread()]
    eventually(lambda: batcher.run(work, route.queue, "a") == [threading.current_thread()])


def test_quick_requests_that_arrive_together_share_a_pass_and_a_bad_one_fails_alone(route, batcher):
    def arrive(*marks):
        works = [Marks(route, [[mark]]) for mark in marks]
        for work in works:
            work.is_quick = work.is_worth_joining = True
        return finish([start(partial(batcher.run, work, route.queue, "a")) for work in works])

    route.released.set()
    assert arrive(1, 2, 3) == [[1], [2], [3]]
    assert route.passes == [[1, 2, 3]]
    before, bad, after = arrive(4, POISON, 5)
    assert (before, str(bad), after) == ([4], "poisoned", [5])
