"""The limit on GETs per peer. They cost no quota, so this one stays in memory."""

import threading
import time
from collections import OrderedDict, deque

from doorkeep.access.clock import SECOND, Clock
from doorkeep.access.quotas.pacing import Pacer
from doorkeep.access.quotas.rules import quota_error
from doorkeep.access.quotas.states import Quota, QuotaState
from doorkeep.errors import RequestError

# Past this many peers in one minute, the one that has been quiet the longest is forgotten.
_MAX_PEERS = 20_000


def _steady_clock() -> int:
    return time.monotonic_ns() // 1000


class GetLimiter:
    def __init__(
        self, per_minute: int, clock: Clock = _steady_clock, holder: str = "your address"
    ) -> None:
        self._quota = Quota("", holder, per_minute, unit="GET requests")
        self._clock = clock
        self._expiries: OrderedDict[str, deque[int]] = OrderedDict()
        self._lock = threading.Lock()
        self._pacer = Pacer()

    def charge(self, peer: str) -> None:
        if error := self._try_to_charge(peer):
            self._pacer.hold(peer)
            raise error

    def _try_to_charge(self, peer: str) -> RequestError | None:
        with self._lock:
            now = self._clock()
            self._forget_quiet_peers(now)
            expiries = self._expiries.get(peer) or deque()
            while expiries and expiries[0] <= now:
                expiries.popleft()
            frees_at = expiries[0] if expiries else now
            state = QuotaState(self._quota, now, len(expiries), window_frees_at=frees_at)
            if error := quota_error([state]):
                return error
            expiries.append(now + self._quota.window_seconds * SECOND)
            self._expiries[peer] = expiries
            self._expiries.move_to_end(peer)
            return None

    def _forget_quiet_peers(self, now: int) -> None:
        while self._expiries:
            quietest = next(iter(self._expiries.values()))
            if quietest[-1] > now and len(self._expiries) < _MAX_PEERS:
                return
            self._expiries.popitem(last=False)
