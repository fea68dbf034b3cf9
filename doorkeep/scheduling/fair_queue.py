"""One route's waiting and running requests, shared fairly among the keys that call it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from doorkeep.errors import RequestError
from doorkeep.scheduling.waiting import time_left, wait_for

# For all that never wait: a future of their own costs as much as the rest of the queue.
_STARTED: Future[None] = Future()
_STARTED.set_result(None)


class Busy(RequestError):
    def __init__(self) -> None:
        super().__init__("busy", "too many requests are waiting for the model", retry_after=1)


@dataclass(frozen=True)
class QueueLimits:
    # How many requests the queue starts by itself. With 0, a `Batcher` starts them.
    slots: int = 0
    max_waiting: int = 0
    wait_seconds: float = 0
    # Gets 1 when a request begins to wait, and -1 when it stops.
    count_waiting: Callable[[int], object] = lambda _: None


@dataclass(eq=False)
class Ticket:
    """One request's place. `started` fails with `Busy` if another key's request takes it."""

    key: str
    started: Future[None]
    was_turned_away: bool = False


@dataclass
class _Share:
    waiting: list[Ticket] = field(default_factory=list)
    running: set[Ticket] = field(default_factory=set)


class FairQueue:
    """The key with the least running goes next, and the one with the most waiting is turned away.

    Any thread may call any method.
    """

    def __init__(self) -> None:
        self._limits = QueueLimits()
        self._lock = threading.RLock()
        # By key, the one served longest ago first, which is what settles a tie.
        self._shares: dict[str, _Share] = {}
        self._waiting = self._running = 0

    def set_limits(self, limits: QueueLimits) -> None:
        """Running requests keep their slots, and count against the new number."""
        with self._lock:
            self._limits = limits
            self._fill_slots()

    def join(self, key: str, *, start: bool = False) -> Ticket:
        """Raises `Busy` if there is no room. Every ticket must `leave`."""
        with self._lock:
            if start or self._running < self._limits.slots:
                self._shares.setdefault(key, _Share())
                self._run(ticket := Ticket(key, _STARTED))
                return ticket
            if self._waiting >= self._limits.max_waiting:
                self._make_room_for(key)
            self._shares.setdefault(key, _Share()).waiting.append(ticket := Ticket(key, Future()))
            self._waiting += 1
            return ticket

    def wait(self, ticket: Ticket) -> None:
        """Until the ticket has started. Raises `Busy` if that takes too long."""
        if ticket.started.done():
            return ticket.started.result()
        limits = self._limits
        limits.count_waiting(1)
        try:
            return wait_for(ticket.started, min(limits.wait_seconds, time_left()))
        except RequestError as error:
            if error.code == "timeout" and time_left() > 0:
                raise Busy from None
            raise
        finally:
            limits.count_waiting(-1)

    def start(self, ticket: Ticket) -> None:
        """Does nothing to a ticket that is no longer waiting."""
        with self._lock:
            share = self._shares.get(ticket.key)
            if share is None or ticket not in share.waiting:
                return
            share.waiting.remove(ticket)
            self._waiting -= 1
            self._run(ticket)
            ticket.started.set_result(None)

    def leave(self, ticket: Ticket) -> None:
        with self._lock:
            if (share := self._shares.get(ticket.key)) is None:
                return
            if ticket in share.running:
                share.running.remove(ticket)
                self._running -= 1
                self._move_to_back(ticket.key)
            elif ticket in share.waiting:
                share.waiting.remove(ticket)
                self._waiting -= 1
            if not (share.waiting or share.running):
                del self._shares[ticket.key]
            self._fill_slots()

    def has_requests_of(self, key: str) -> bool:
        return key in self._shares

    def waiting_in_turn(self) -> list[Ticket]:
        """In the order in which they would start if none left meanwhile."""
        with self._lock:
            ranked = [
                (len(share.running) + ahead, ticket)
                for share in self._shares.values()
                for ahead, ticket in enumerate(share.waiting)
            ]
        return [ticket for _, ticket in sorted(ranked, key=lambda entry: entry[0])]

    def _run(self, ticket: Ticket) -> None:
        self._shares[ticket.key].running.add(ticket)
        self._running += 1
        self._move_to_back(ticket.key)

    def _fill_slots(self) -> None:
        if self._waiting and (free := self._limits.slots - self._running) > 0:
            for ticket in self.waiting_in_turn()[:free]:
                self.start(ticket)

    def _make_room_for(self, key: str) -> None:
        """The newcomer loses a tie, so that nobody's wait is wasted for an equal."""
        own = self._shares.get(key, _Share())
        heaviest = max(self._shares.values(), key=_load, default=own)
        if _load(heaviest) <= (len(own.waiting) + 1, len(own.running)):
            raise Busy
        newest = heaviest.waiting[-1]
        self.leave(newest)
        newest.was_turned_away = True
        newest.started.set_exception(Busy())

    def _move_to_back(self, key: str) -> None:
        self._shares[key] = self._shares.pop(key)


def _load(share: _Share) -> tuple[int, int]:
    return len(share.waiting), len(share.running)
