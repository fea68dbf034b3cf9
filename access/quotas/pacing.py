"""Slowing the replies to a peer that is over its limit, so that it leaves the worker time."""

import threading
import time
from collections import Counter

from doorkeep.scheduling.waiting import pause

# For each of the peer's replies that is being held: one peer gets about 250 a second.
_SECONDS_EACH = 0.004
# Behind a proxy, one peer's connections are not limited.
_MAX_SECONDS = 1.0


class Pacer:
    def __init__(self) -> None:
        self._held: Counter[str] = Counter()
        self._lock = threading.Lock()

    def hold(self, peer: str) -> None:
        until = time.monotonic() + min(self._count(peer, 1) * _SECONDS_EACH, _MAX_SECONDS)
        try:
            while (left := until - time.monotonic()) > 0:
                pause(max(left, 0.001))  # the loop's timers are no finer
        finally:
            self._count(peer, -1)

    def _count(self, peer: str, change: int) -> int:
        with self._lock:
            self._held[peer] += change
            return self._held[peer] or self._held.pop(peer)
