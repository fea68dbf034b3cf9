"""Requests that arrive together share one piece of work: a transaction, or a forward pass.

A group closes before its work begins, so no request is judged by what was true before it came.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from doorkeep.scheduling.waiting import AFTER_OTHERS, RequestGreenlet, current_request_greenlet

Item = TypeVar("Item")
T = TypeVar("T")

# A turn of the loop costs a tenth of a small request. When calls come singly, most skip it.
_CALLS_BEFORE_SKIPPING = 8
_CHECK_EVERY = 16
# A group that takes longer than this is stuck, and the next has a wait of its own ahead of it.
_STUCK_SECONDS = 0.05


class _Group(Generic[Item, T]):
    def __init__(self, leader: RequestGreenlet, item: Item) -> None:
        self.members = [leader]
        self.items = [item]
        self.results: Sequence[T] = ()
        self.failure: BaseException | None = None

    def result(self, place: int) -> T:
        while not self.results:
            if self.failure:
                raise self.failure
            self.members[place].suspend(math.inf)
        return self.results[place]


class Coalescer(Generic[Item, T]):
    """Request greenlets share one thread, so nothing here needs a lock."""

    def __init__(self, max_size: float = math.inf) -> None:
        self._max_size = max_size
        # Those whose work has not begun, oldest first.
        self._waiting: dict[Hashable, deque[_Group[Item, T]]] = {}
        self._working: set[Hashable] = set()
        self._lone_calls = 0

    def run(self, call: Hashable, item: Item, work: Callable[[list[Item]], Sequence[T]]) -> T:
        """`work` gets the items of all with an equal `call`, and gives a result for each."""
        greenlet = current_request_greenlet()
        if greenlet is None:
            return work([item])[0]
        lone_calls = self._lone_calls
        expects_others = lone_calls < _CALLS_BEFORE_SKIPPING or lone_calls % _CHECK_EVERY == 0
        if not (expects_others or self._waiting or self._working):
            return self._do(call, [item], work)[0]
        waiting = self._waiting.setdefault(call, deque())
        if waiting and len((group := waiting[-1]).items) < self._max_size:
            group.members.append(greenlet)
            group.items.append(item)
            return group.result(len(group.members) - 1)
        waiting.append(group := _Group(greenlet, item))
        if expects_others:
            greenlet.suspend(AFTER_OTHERS)
        if call in self._working:
            self._await_turn(call, greenlet)
        waiting.remove(group)
        if not waiting:
            del self._waiting[call]
        try:
            group.results = self._do(call, group.items, work)
        except BaseException as failure:
            group.failure = failure
        # They stay together for their next step. A turn of the loop at each step would leave as
        # many smaller groups under way as a request has steps.
        for member in group.members[1:]:
            member.wake_next()
        return group.result(0)

    def _await_turn(self, call: Hashable, greenlet: RequestGreenlet) -> None:
        """Only so that groups grow under load. Keeping them apart is up to the work."""
        until = time.monotonic() + _STUCK_SECONDS
        while call in self._working and time.monotonic() < until:
            greenlet.suspend(until)

    def _do(
        self, call: Hashable, items: list[Item], work: Callable[[list[Item]], Sequence[T]]
    ) -> Sequence[T]:
        self._lone_calls = self._lone_calls + 1 if len(items) == 1 else 0
        self._working.add(call)
        try:
            return work(items)
        finally:
            self._working.discard(call)
            if call in self._waiting:
                self._waiting[call][0].members[0].wake()
