"""Running the requests of several routes on one thread, in turns of one forward pass.

Turns alternate between short requests, taken together as one batch, and the next part of a long
one. Routes, and the keys of a route, take turns. Nothing waits for a batch to fill.
"""

import math
import os
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, chain, islice, takewhile
from typing import Any, Generic, TypeVar

from doorkeep.scheduling.coalescing import Coalescer
from doorkeep.scheduling.fair_queue import FairQueue, Ticket
from doorkeep.scheduling.waiting import time_left, wait_for

Item = TypeVar("Item", bound=Sized)
T = TypeVar("T")
_Outputs = list[Any] | BaseException


class Work(ABC, Generic[Item, T]):
    """One request, as items that are never divided. Sizes are sums of the items' lengths."""

    # Gives an output for each item. Requests with an equal `forward` may share a pass.
    forward: Callable[[list[Item]], Iterable[Any]]
    batch_size: int
    # Long requests that take turns all finish late. One that would have to sit through more than
    # this keeps waiting, so that overload ends in some 503s and not in a timeout for all.
    max_backlog: float = math.inf
    # Quick work that finds the model free runs on the caller's thread. Its `split` must not fail.
    is_quick = False
    # A pass costs much more than this work's share of it, so quick work that arrives together is
    # worth a turn of the event loop to join.
    is_worth_joining = False
    # Of these, one turn splits only one.
    is_slow_to_split = False

    @abstractmethod
    def split(self) -> list[Item]:
        """At least one."""

    @abstractmethod
    def finish(self, outputs: Sequence[Any]) -> T: ...


@dataclass(eq=False)
class _Job:
    work: Work[Any, Any]
    queue: FairQueue
    ticket: Ticket
    result: Future[Any] = field(default_factory=Future)
    items: deque[Sized] = field(default_factory=deque)
    outputs: list[Any] = field(default_factory=list)
    size_left: int = 0
    is_abandoned: bool = False

    @property
    def is_live(self) -> bool:
        return not (self.is_abandoned or self.result.done() or self.ticket.was_turned_away)

    @property
    def has_started(self) -> bool:
        return self.ticket.started.done()

    @property
    def caller(self) -> tuple[FairQueue, str]:
        return self.queue, self.ticket.key

    def items_in_next_turn(self) -> int:
        sizes = accumulate(map(len, self.items))
        return max(1, sum(1 for _ in takewhile(lambda size: size <= self.work.batch_size, sizes)))

    def start(self) -> None:
        self.queue.start(self.ticket)

    def deliver(self, outputs: list[Any]) -> None:
        self.outputs += outputs
        self.size_left -= sum(len(self.items.popleft()) for _ in outputs)
        if not self.items:
            try:
                self.result.set_result(self.work.finish(self.outputs))
            except BaseException as error:
                self.fail(error)

    def fail(self, error: BaseException) -> None:
        self.start()
        if not isinstance(error, Exception):  # A panic in a Rust library fails one request too.
            error = RuntimeError(type(error).__name__).with_traceback(error.__traceback__)
        self.result.set_exception(error)


class Batcher:
    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=f"doorkeep-{name}")
        # Held for every forward pass, on whichever thread.
        self._model_lock = threading.Lock()
        self._arrivals: Coalescer[Work[Any, Any], _Outputs | None] = Coalescer()
        self._jobs_lock = threading.Lock()
        self._jobs: list[_Job] = []
        self._is_working = False
        # Jobs that are split, the next to be served first. Only the batcher's thread touches these.
        self._short: list[_Job] = []
        self._long: list[_Job] = []

    def run(self, work: Work[Any, T], queue: FairQueue, key: str, seconds: float = math.inf) -> T:
        """Wait in `queue`, and then for the result, for `seconds` or the request's own deadline."""
        if work.is_quick and not self._is_working:
            if work.is_worth_joining:
                outputs = self._arrivals.run(work.forward, work, self._forward_if_free)
                if isinstance(outputs, BaseException):
                    raise outputs
                if outputs is not None:
                    return work.finish(outputs)
            elif self._model_lock.acquire(blocking=False):
                try:
                    return work.finish([*work.forward(work.split())])
                finally:
                    self._model_lock.release()
        return self._run_in_turn(work, queue, key, seconds)

    def _run_in_turn(self, work: Work[Any, T], queue: FairQueue, key: str, seconds: float) -> T:
        until = time.monotonic() + min(seconds, time_left())
        job = self._submit(work, queue, key)
        try:
            queue.wait(job.ticket)
            result: T = wait_for(job.result, until - time.monotonic())
            return result
        finally:
            job.is_abandoned = True
            queue.leave(job.ticket)

    def _forward_if_free(self, works: list[Work[Any, Any]]) -> Sequence[_Outputs | None]:
        if not self._model_lock.acquire(blocking=False):
            return [None] * len(works)
        try:
            return _forward(works[0], [work.split() for work in works])
        finally:
            self._model_lock.release()

    def _submit(self, work: Work[Any, Any], queue: FairQueue, key: str) -> _Job:
        with self._jobs_lock:
            job = _Job(work, queue, queue.join(key, start=not _live(self._jobs)))
            job.result.set_running_or_notify_cancel()  # so that a stop lets it finish
            self._jobs.append(job)
            if not self._is_working:
                self._is_working = True
                self._thread.submit(self._work)
        return job

    def _work(self) -> None:
        while self._has_jobs():
            self._split_arrivals()
            with self._model_lock:
                self._short_turn()
                self._long_turn()

    def _has_jobs(self) -> bool:
        self._short, self._long = _live(self._short), _live(self._long)
        with self._jobs_lock:
            self._jobs = _live(self._jobs)
            self._is_working = bool(self._jobs)
            return self._is_working

    def _split_arrivals(self) -> None:
        with self._jobs_lock:
            arrivals = [job for job in self._jobs if not job.items]
        slow = _in_turn([job for job in arrivals if job.work.is_slow_to_split])
        for job in [*(job for job in arrivals if not job.work.is_slow_to_split), *slow[:1]]:
            try:
                job.items.extend(job.work.split())
            except BaseException as error:
                job.fail(error)
                continue
            job.size_left = sum(map(len, job.items))
            is_short = len(job.items) == 1 or job.size_left <= job.work.batch_size
            (self._short if is_short else self._long).append(job)

    def _short_turn(self) -> None:
        if not (short := _live(self._short)):
            return
        queue = short[0].queue
        self._short.sort(key=lambda job: job.queue is queue)
        batch: list[_Job] = []
        size = 0
        for job in _in_turn([job for job in short if job.queue is queue]):
            fits = size + job.size_left <= job.work.batch_size
            if not batch or (fits and job.work.forward == batch[0].work.forward):
                batch.append(job)
                size += job.size_left
        _take_turn({job: len(job.items) for job in batch})

    def _long_turn(self) -> None:
        self._start_long_jobs()
        if due := next((job for job in _live(self._long) if job.has_started), None):
            self._long.sort(key=lambda job: (job.caller == due.caller, job is due))
            _take_turn({due: due.items_in_next_turn()})

    def _start_long_jobs(self) -> None:
        started: Counter[tuple[FairQueue, str]] = Counter()
        for job in _in_turn(_live(self._long)):
            own = started[job.caller] + job.size_left
            # Keys take turns, so no other key can hold this one up for longer than its own work.
            others = sum(min(size, own) for caller, size in started.items() if caller != job.caller)
            if job.has_started or not started or own + others <= job.work.max_backlog:
                job.start()
                started[job.caller] = own


def _live(jobs: list[_Job]) -> list[_Job]:
    return [job for job in jobs if job.is_live]


def _in_turn(jobs: list[_Job]) -> list[_Job]:
    """Those that have started, and then the others in their queues' order."""
    places = {
        ticket: place
        for queue in {job.queue for job in jobs}
        for place, ticket in enumerate(queue.waiting_in_turn())
    }
    return sorted(jobs, key=lambda job: places.get(job.ticket, -1))


def _take_turn(batch: dict[_Job, int]) -> None:
    """One pass over the next so many items of each job."""
    for job in batch:
        job.start()
    parts = [list(islice(job.items, count)) for job, count in batch.items()]
    for job, outputs in zip(batch, _forward(next(iter(batch)).work, parts), strict=True):
        job.fail(outputs) if isinstance(outputs, BaseException) else job.deliver(outputs)


def _forward(work: Work[Any, Any], parts: list[list[Any]]) -> list[_Outputs]:
    """One pass over several requests' items. If it fails, only the request at fault does."""
    try:
        items = [*chain.from_iterable(parts)]
        outputs = [*work.forward(items)]
        if len(outputs) != len(items):
            raise ValueError("the model did not give one output for each item")
        if len(parts) == 1:
            return [outputs]
        rest = iter(outputs)
        return [list(islice(rest, len(part))) for part in parts]
    except BaseException as error:
        return [_forward(work, [part])[0] for part in parts] if parts[1:] else [error]


@cache
def batcher(name: str) -> Batcher:
    """The process's one batcher of that name. Models that share one never run at the same time."""
    return Batcher(name)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=batcher.cache_clear)
