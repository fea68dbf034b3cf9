import threading

import numpy as np
import pytest

from doorkeep.models.text.scheduler import Job, Scheduler

POISON = -1


class Runtime:
    """Records each pass by the first ID of its inputs, and holds the first until it is released."""

    def __init__(self):
        self.passes = []
        self.entered, self.released = threading.Event(), threading.Event()

    def logits(self, sequences):
        self.entered.set()
        assert self.released.wait(30)
        self.passes.append([ids[0] for ids in sequences])
        if POISON in self.passes[-1]:
            raise RuntimeError("poisoned")
        return np.array([ids[:1] for ids in sequences])


class Work:
    def __init__(self, inputs, fails_in):
        self.inputs, self.fails_in = inputs, fails_in

    def cut(self):
        if self.fails_in == "panic":
            raise type("poisoned", (BaseException,), {})
        if self.fails_in == "cut":
            raise RuntimeError("poisoned")
        return self.inputs

    def finish(self, logits):
        if self.fails_in == "finish":
            raise RuntimeError("poisoned")
        return [row[0] for row in logits]


@pytest.fixture
def runtime():
    runtime = Runtime()
    yield runtime
    runtime.released.set()


@pytest.fixture
def submit(runtime):
    scheduler = Scheduler()

    def submit(*marks, tokens=10, fails_in=None, on=runtime):
        work = Work([[mark] * tokens for mark in marks], fails_in)
        job = Job(work, len(marks) * tokens, on, batch_tokens=100)
        scheduler.submit(job)
        assert runtime.entered.wait(30)
        return job

    return submit


def results(runtime, *jobs):
    runtime.released.set()
    return [job.result.result(30) for job in jobs]


def test_short_texts_that_are_waiting_share_a_pass_up_to_the_budget(submit, runtime):
    jobs = [submit(mark) for mark in range(13)]
    assert results(runtime, *jobs) == [[mark] for mark in range(13)]
    assert runtime.passes == [[0], [*range(1, 11)], [11, 12]]


def test_texts_for_another_model_get_a_pass_of_their_own(submit, runtime):
    other = Runtime()
    other.released.set()
    results(runtime, submit(0), submit(1), submit(2, on=other), submit(3))
    assert (runtime.passes, other.passes) == ([[0], [1, 3]], [[2]])


def test_documents_take_turns_and_a_short_text_waits_for_one_window(submit, runtime):
    jobs = submit(10, 11, 12, tokens=100), submit(20, 21, tokens=100), submit(1)
    assert results(runtime, *jobs) == [[10, 11, 12], [20, 21], [1]]
    assert runtime.passes == [[10], [1], [11], [20], [12], [21]]


def test_a_flood_of_short_texts_does_not_starve_a_document(submit, runtime):
    results(runtime, submit(10, 11, tokens=100), *(submit(n, tokens=100) for n in range(3)))
    assert runtime.passes == [[10], [0], [11], [1], [2]]


def test_a_cancelled_job_gets_no_further_turn(submit, runtime):
    document, waiting, last = submit(10, 11, 12, tokens=100), submit(1), submit(2, 3, tokens=100)
    document.cancel()
    waiting.cancel()
    results(runtime, last)
    assert runtime.passes == [[10], [2], [3]]


@pytest.mark.parametrize(
    ("mark", "fails_in"), [(9, "cut"), (9, "panic"), (POISON, None), (9, "finish")]
)
def test_a_bad_request_never_fails_its_batch_mates(submit, runtime, mark, fails_in):
    first, before, bad, after = submit(0), submit(1), submit(mark, fails_in=fails_in), submit(2)
    assert results(runtime, first, before, after) == [[0], [1], [2]]
    assert str(bad.result.exception(30)) == "poisoned"
    assert bad.started.done()


def test_only_a_job_that_finds_others_has_to_wait(submit, runtime):
    first, second = submit(0), submit(1)
    assert (first.started.done(), second.started.done()) == (True, False)
    results(runtime, first, second)
    assert submit(2).started.done()


def test_documents_past_a_backlog_keep_waiting_so_that_the_others_finish(submit, runtime):
    results(runtime, *(submit(mark, mark, mark, tokens=40_000) for mark in (1, 2)))
    assert runtime.passes == [[1], [1], [1], [2], [2], [2]]
