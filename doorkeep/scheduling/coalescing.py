"""Identical calls that arrive together share one transaction, and so one lock and one commit.

A group closes before its transaction begins, so no call is judged by what was true before it came.
"""

import math
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from doorkeep.scheduling.waiting import RequestGreenlet, current_request_greenlet

T = TypeVar("T")

# A turn of the loop costs a tenth of a small request. When calls come singly, most skip it.
_CALLS_BEFORE_SKIPPING = 8
_CHECK_EVERY = 16
# A group that takes longer than this is stuck, and the next has a wait of its own ahead of it.
_STUCK_SECONDS = 0.05


class _Group(Generic[T]):
    def __init__(self, leader: RequestGreenlet) -> None:
        self.members = [leader]
        self.results: Sequence[T] = ()
        self.failure: BaseException | None = None

    def result(self, place: int) -> T:
        while not self.results:
            if self.failure:
                raise self.failure
            self.members[place].suspend(math.inf)
        return self.results[place]


class GroupCommit(Generic[T]):
    """Request greenlets share one thread, so nothing here needs a lock."""

    def __init__(self) -> None:
        self._forming: dict[Hashable, _Group[T]] = {}
        self._working: set[Hashable] = set()
        self._lone_calls = 0

    def run(self, call: Hashable, work: Callable[[int], Sequence[T]]) -> T:
        """`work` gets the size of the group, and gives a result for each member in order."""
        greenlet = current_request_greenlet()
        if greenlet is None:
            return work(1)[0]
        if group := self._forming.get(call):
            group.members.append(greenlet)
            return group.result(len(group.members) - 1)
        group = self._forming[call] = _Group(greenlet)
        if self._lone_calls < _CALLS_BEFORE_SKIPPING or self._lone_calls % _CHECK_EVERY == 0:
            # One turn of the loop, for those whose requests have already arrived.
            greenlet.suspend(0)
        if call in self._working:
            self._await_turn(call, greenlet)
        self._lead(call, work)
        return group.result(0)

    def _await_turn(self, call: Hashable, greenlet: RequestGreenlet) -> None:
        """Only so that groups grow under load. It is the store that keeps them apart."""
        until = time.monotonic() + _STUCK_SECONDS
        while call in self._working and time.monotonic() < until:
            greenlet.suspend(until)

    def _lead(self, call: Hashable, work: Callable[[int], Sequence[T]]) -> None:
        group = self._forming.pop(call)
        self._lone_calls = self._lone_calls + 1 if len(group.members) == 1 else 0
        self._working.add(call)
        try:
            group.results = work(len(group.members))
        except BaseException as failure:
            group.failure = failure
        self._working.discard(call)
        next_leader = self._forming[call].members[:1] if call in self._forming else []
        for member in (*next_leader, *group.members[1:]):
            member.wake()
