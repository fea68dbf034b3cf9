"""The one thread on which all text models of a process run.

It works in turns of one forward pass. Turns alternate between the short texts that are waiting,
taken as one batch, and the next few windows of the next document. Nothing waits for a batch to
fill.
"""

import os
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar

from doorkeep.models.text.runtime import Logits, Runtime

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")

# Documents that take turns all finish late. Past this much work (eight of the longest), further
# ones stay in the waiting room, so that overload ends in some 503s and not in a timeout for all.
_MAX_TOKENS_UNDER_WAY = 8 * 128 * 128
# Cutting a longer text is real work, so one turn cuts only one of them.
_QUICK_TO_CUT = 2000


class Work(Protocol[T_co]):
    def cut(self) -> Sequence[list[int]]:
        """The model's inputs: at least one."""

    def finish(self, logits: Sequence[Logits]) -> T_co: ...


@dataclass(eq=False)
class Job(Generic[T]):
    work: Work[T]
    characters: int
    runtime: Runtime
    batch_tokens: int
    # Done once the job has stopped waiting: it had its first turn, or it failed.
    started: Future[None] = field(default_factory=Future)
    result: Future[T] = field(default_factory=Future)
    inputs: deque[list[int]] = field(default_factory=deque)
    outputs: list[Logits] = field(default_factory=list)
    cancelled: bool = False

    def cancel(self) -> None:
        """Give the job no further turn. Its futures may then never be done."""
        self.cancelled = True

    @property
    def is_live(self) -> bool:
        return not (self.cancelled or self.result.done())

    @property
    def tokens_left(self) -> int:
        return sum(map(len, self.inputs))

    def start(self) -> None:
        if not self.started.done():
            self.result.set_running_or_notify_cancel()
            self.started.set_result(None)

    def fail(self, error: BaseException) -> None:
        self.start()
        if not isinstance(error, Exception):  # A panic in a Rust library fails one request too.
            error = RuntimeError(type(error).__name__).with_traceback(error.__traceback__)
        self.result.set_exception(error)


class Scheduler:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="doorkeep-text")
        self._lock = threading.Lock()
        self._jobs: list[Job[Any]] = []
        self._is_working = False
        # Only the scheduler's thread touches these.
        self._short: list[Job[Any]] = []
        self._documents: list[Job[Any]] = []

    def submit(self, job: Job[Any]) -> None:
        """Never blocks. A job that finds no other has started by the time this returns."""
        with self._lock:
            if not any(other.is_live for other in self._jobs):
                job.start()
            self._jobs.append(job)
            if not self._is_working:
                self._is_working = True
                self._thread.submit(self._work)

    def _work(self) -> None:
        while self._has_jobs():
            self._cut_arrivals()
            self._short_turn()
            self._document_turn()

    def _has_jobs(self) -> bool:
        self._short, self._documents = _live(self._short), _live(self._documents)
        with self._lock:
            self._jobs = _live(self._jobs)
            self._is_working = bool(self._jobs)
            return self._is_working

    def _cut_arrivals(self) -> None:
        with self._lock:
            arrivals = [job for job in self._jobs if not job.inputs]
        slow = [job for job in arrivals if job.characters > _QUICK_TO_CUT]
        for job in (job for job in arrivals if job not in slow[1:]):
            try:
                job.inputs.extend(job.work.cut())
            except BaseException as error:
                job.fail(error)
                continue
            is_short = len(job.inputs) == 1 or job.tokens_left <= job.batch_tokens
            (self._short if is_short else self._documents).append(job)

    def _short_turn(self) -> None:
        if not (waiting := _live(self._short)):
            return
        first, *others = waiting
        batch, room = [first], first.batch_tokens - first.tokens_left
        for job in others:
            if job.runtime is first.runtime and job.tokens_left <= room:
                batch.append(job)
                room -= job.tokens_left
        _run({job: len(job.inputs) for job in batch})

    def _document_turn(self) -> None:
        documents = _live(self._documents)
        under_way = sum(job.tokens_left for job in documents if job.started.done())
        for job in documents:
            fits = not under_way or under_way + job.tokens_left <= _MAX_TOKENS_UNDER_WAY
            if fits and not job.started.done():
                job.start()
                under_way += job.tokens_left
        if due := next((job for job in documents if job.started.done()), None):
            self._documents.remove(due)
            self._documents.append(due)
            _run({due: max(1, due.batch_tokens // max(map(len, due.inputs)))})


def _live(jobs: list[Job[Any]]) -> list[Job[Any]]:
    return [job for job in jobs if job.is_live]


def _run(batch: dict[Job[Any], int]) -> None:
    """One forward pass over the next so many inputs of each job."""
    for job in batch:
        job.start()
    shares = {job: list(islice(job.inputs, count)) for job, count in batch.items()}
    first, *others = batch
    try:
        rows = iter(first.runtime.logits([ids for share in shares.values() for ids in share]))
    except BaseException as error:
        if not others:
            first.fail(error)
            return
        for job, count in batch.items():  # Find the culprit, and spare the rest.
            _run({job: count})
        return
    for job, share in shares.items():
        _deliver(job, list(islice(rows, len(share))))


def _deliver(job: Job[Any], rows: list[Logits]) -> None:
    job.outputs += rows
    for _ in rows:
        job.inputs.popleft()
    if not job.inputs:
        try:
            job.result.set_result(job.work.finish(job.outputs))
        except Exception as error:
            job.fail(error)


@cache
def shared_scheduler() -> Scheduler:
    return Scheduler()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=shared_scheduler.cache_clear)
