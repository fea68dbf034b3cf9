"""Letting the calls that share a name use the store one at a time, in their order of arrival."""

import math
import threading
from collections.abc import Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from doorkeep.access.stores.database import StoreUnavailable
from doorkeep.scheduling.waiting import wait_for

# Ends with the store's failure, if there was one.
_Turn = Future[StoreUnavailable | None]


class Turns:
    """Each call waits for the one before it, so the end of a turn wakes only one."""

    def __init__(self) -> None:
        self._last: dict[Hashable, _Turn] = {}
        self._lock = threading.Lock()

    def is_taken(self, name: Hashable) -> bool:
        return name in self._last

    @contextmanager
    def take(self, name: Hashable) -> Iterator[None]:
        """If the store fails, so do all who wait: each would otherwise time out in turn."""
        turn: _Turn = Future()
        with self._lock:
            previous, self._last[name] = self._last.get(name), turn
        failure = None
        try:
            if previous and (failure := wait_for(previous, math.inf)):
                raise failure
            yield
        except StoreUnavailable as error:
            if failure is None:
                failure = error
                self._last.pop(name, None)  # those who come later try the store afresh
            raise
        finally:
            if previous and not previous.done():  # the caller left while it waited
                previous.add_done_callback(lambda done: self._end(name, turn, done.result()))
            else:
                self._end(name, turn, failure)

    def _end(self, name: Hashable, turn: _Turn, failure: StoreUnavailable | None) -> None:
        with self._lock:
            if self._last.get(name) is turn:
                del self._last[name]
        turn.set_result(failure)
