"""Waiting without holding up other requests.

In a doorkeep worker every connection runs in a `RequestGreenlet` on the event loop's thread,
and these functions hand control back to the loop. Anywhere else (a command, a thread, Flask's test
client) they simply block, so the code that calls them is the same in both places.
"""

import math
import os
import time
from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar, TypeVarTuple

from greenlet import getcurrent
from greenlet import greenlet as Greenlet

from doorkeep.errors import RequestError

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# Threads start on demand. Slots and the connection limit bound their number long before this does.
_MAX_THREADS = 4096
# For `suspend`: until those have run that `wake_next` woke or, if none, for a turn of the loop.
AFTER_OTHERS = -1


class RequestGreenlet(Greenlet):  # type: ignore[misc]
    """One connection's line of execution.

    `wake` has it run soon, and may be called from any thread. `resume` runs it now, and is for the
    event loop's own greenlet. `wake_next` is for another request's greenlet, and has it run before
    the loop looks for more input.
    """

    def __init__(
        self,
        run: Callable[[], None],
        wake: Callable[[], object],
        resume: Callable[[], object] | None = None,
        wake_next: Callable[[], object] | None = None,
    ) -> None:
        super().__init__(run)
        self.wake = wake
        self.resume = resume or wake
        self.wake_next = wake_next or wake
        self.deadline = math.inf
        self.caller_gone = False
        self.stopping = False
        # Of the current request, and of any request on this connection.
        self.is_admitted = False
        self.was_admitted = False

    def suspend(self, until: float) -> None:
        """Let the loop run until something happens or `until` passes. May return early."""
        self.parent.switch(until)


def timed_out() -> RequestError:
    return RequestError("timeout", "the request was not finished within its time limit")


def stopping() -> RequestError:
    return RequestError("unavailable", "the service is stopping", retry_after=1)


def current_request_greenlet() -> RequestGreenlet | None:
    current = getcurrent()
    return current if isinstance(current, RequestGreenlet) else None


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="doorkeep")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_threads.cache_clear)


def in_thread(work: Callable[[*Arguments], T], *arguments: *Arguments) -> Future[T]:
    """Starts at once: it never queues behind other work."""
    return _threads().submit(work, *arguments)


def check_still_wanted(greenlet: RequestGreenlet, *, ends_on_stop: bool = True) -> None:
    if greenlet.caller_gone:
        raise RequestError("unavailable", "the caller closed the connection")
    if greenlet.stopping and ends_on_stop:
        raise stopping()


def wait_for(future: Future[T], timeout: float, *, abandon_on_stop: bool = False) -> T:
    """The future's result, or a `RequestError` on a timeout, when the caller leaves, or on a stop.

    A stop lets work that is already running finish, unless `abandon_on_stop`. Ending the work
    after a refusal is up to whoever started it.
    """
    greenlet = current_request_greenlet()
    if greenlet is None:
        if not futures.wait([future], None if math.isinf(timeout) else timeout).done:
            raise timed_out()
        return future.result()
    until = time.monotonic() + timeout
    future.add_done_callback(lambda _: greenlet.wake())
    while not future.done():
        check_still_wanted(greenlet, ends_on_stop=abandon_on_stop or not future.running())
        if time.monotonic() >= until:
            raise timed_out()
        greenlet.suspend(until)
    return future.result()


def blocking(
    work: Callable[[*Arguments], T],
    *arguments: *Arguments,
    threads: ThreadPoolExecutor | None = None,
) -> T:
    """Run short work that may block, such as a disk flush, to its end. Never interrupted.

    Given `threads`, it queues for one of those instead of starting another.
    """
    if current_request_greenlet() is None:
        return work(*arguments)
    future = (threads or _threads()).submit(work, *arguments)
    wait_until_done(future)
    return future.result()


def wait_until_done(future: Future[T]) -> None:
    """For short work. A caller that has closed only its sending half is still owed the result."""
    if (greenlet := current_request_greenlet()) is None:
        futures.wait([future])
    elif not future.done():
        future.add_done_callback(lambda _: greenlet.wake())
        while not future.done():
            greenlet.suspend(math.inf)


def pause(seconds: float) -> None:
    """Give others a turn for up to `seconds`."""
    if (greenlet := current_request_greenlet()) is None:
        time.sleep(seconds)
    else:
        greenlet.suspend(time.monotonic() + seconds)


def note_admission() -> None:
    """The caller gets time for a large body or reply, and its connection is never evicted."""
    if (greenlet := current_request_greenlet()) is not None:
        greenlet.is_admitted = greenlet.was_admitted = True


def time_left() -> float:
    """Seconds until the current request's deadline."""
    greenlet = current_request_greenlet()
    return math.inf if greenlet is None else greenlet.deadline - time.monotonic()


class deadline_paused:
    """For work that has a time limit of its own. A generator would cost each event of a stream."""

    def __enter__(self) -> None:
        self._greenlet = greenlet = current_request_greenlet()
        if greenlet is not None:
            self._left, greenlet.deadline = greenlet.deadline - time.monotonic(), math.inf

    def __exit__(self, *_: object) -> None:
        if self._greenlet is not None:
            self._greenlet.deadline = time.monotonic() + self._left
