"""Waiting without holding up other requests.

In a doorkeep worker every connection runs in a `Strand`, a greenlet on the event loop's thread,
and these functions hand control back to the loop. Anywhere else (a command, a thread, Flask's test
client) they simply block, so the code that calls them is the same in both places.
"""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, TypeVarTuple

from greenlet import getcurrent, greenlet

from doorkeep.errors import Refusal

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# Threads start on demand. Gates and the connection limit bound their number long before this does.
_MOST_THREADS = 4096


class Strand(greenlet):  # type: ignore[misc]
    """One connection's line of execution. `wake` may be called from any thread."""

    def __init__(self, run: Callable[[], None], wake: Callable[[], object]) -> None:
        super().__init__(run)
        self.wake = wake
        self.deadline = math.inf
        self.caller_gone = False
        self.stopping = False

    def park(self, until: float) -> None:
        """Let the loop run until something happens or `until` passes. May return early."""
        self.parent.switch(until)


def timed_out() -> Refusal:
    return Refusal("timeout", "the request was not finished within its time limit")


def stopping() -> Refusal:
    return Refusal("unavailable", "the service is stopping", retry_after=1)


def busy() -> Refusal:
    return Refusal("busy", "too many requests are waiting for the model", retry_after=1)


def current_strand() -> Strand | None:
    current = getcurrent()
    return current if isinstance(current, Strand) else None


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="doorkeep")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_threads.cache_clear)


def in_thread(work: Callable[[*Arguments], T], *arguments: *Arguments) -> Future[T]:
    """Starts at once: it never queues behind other work."""
    return _threads().submit(work, *arguments)


def wait_for(future: Future[T], timeout: float, *, abandon_on_stop: bool = False) -> T:
    """The future's result, or a `Refusal` on a timeout, when the caller leaves, or on a stop.

    A stop lets work that is already running finish, unless `abandon_on_stop`. Ending the work
    after a refusal is up to whoever started it.
    """
    strand = current_strand()
    if strand is None:
        if not futures.wait([future], None if math.isinf(timeout) else timeout).done:
            raise timed_out()
        return future.result()
    until = time.monotonic() + timeout
    future.add_done_callback(lambda _: strand.wake())
    while not future.done():
        if strand.caller_gone:
            raise Refusal("unavailable", "the caller closed the connection")
        if strand.stopping and (abandon_on_stop or not future.running()):
            raise stopping()
        if time.monotonic() >= until:
            raise timed_out()
        strand.park(until)
    return future.result()


def blocking(
    work: Callable[[*Arguments], T],
    *arguments: *Arguments,
    threads: ThreadPoolExecutor | None = None,
) -> T:
    """Run short work that may block, such as a disk flush, to its end. Never interrupted.

    Given `threads`, it queues for one of those instead of starting another.
    """
    strand = current_strand()
    if strand is None:
        return work(*arguments)
    future = (threads or _threads()).submit(work, *arguments)
    future.add_done_callback(lambda _: strand.wake())
    while not future.done():
        strand.park(math.inf)
    return future.result()


def pause(seconds: float) -> None:
    """Give others a turn for up to `seconds`."""
    if (strand := current_strand()) is None:
        time.sleep(seconds)
    else:
        strand.park(time.monotonic() + seconds)


def time_left() -> float:
    """Seconds until the current request's deadline."""
    strand = current_strand()
    return math.inf if strand is None else strand.deadline - time.monotonic()


@contextmanager
def deadline_paused() -> Iterator[None]:
    """For work that has a time limit of its own."""
    strand, left = current_strand(), time_left()
    if strand is not None:
        strand.deadline = math.inf
    try:
        yield
    finally:
        if strand is not None:
            strand.deadline = time.monotonic() + left


class WaitingRoom:
    """Bounds how many requests wait for models, and for how long."""

    def __init__(self, seats: int, seconds: float, on_change: Callable[[int], object]) -> None:
        self._seats = threading.Semaphore(seats)
        self._seconds = seconds
        self._on_change = on_change

    def wait(self, turn: Future[Any]) -> None:
        """Wait until `turn` is done, or raise 503 `busy`."""
        if not self._seats.acquire(blocking=False):
            raise busy()
        self._on_change(1)
        try:
            wait_for(turn, min(self._seconds, time_left()))
        except Refusal as refusal:
            if refusal.code == "timeout" and time_left() > 0:
                raise busy() from None
            raise
        finally:
            self._on_change(-1)
            self._seats.release()


class Gate:
    """Lets `slots` holders through, first come first served. Any thread may `leave`."""

    def __init__(self, slots: int) -> None:
        self._free = slots
        self._turns: deque[Future[None]] = deque()
        self._lock = threading.Lock()

    def enter(self, room: WaitingRoom) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn: Future[None] = Future()
            self._turns.append(turn)
        try:
            room.wait(turn)
        except BaseException:
            self._give_up(turn)
            raise

    def leave(self) -> None:
        with self._lock:
            if self._turns:
                self._turns.popleft().set_result(None)
            else:
                self._free += 1

    def _give_up(self, turn: Future[None]) -> None:
        with self._lock:
            if not turn.done():
                self._turns.remove(turn)
                return
        self.leave()  # the slot arrived just as the wait ended
