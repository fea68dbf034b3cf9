"""One POST and its reply. In a worker it waits on the event loop, and elsewhere it blocks."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from selectors import EVENT_READ, EVENT_WRITE
from typing import Literal, Protocol, TypeVar

from doorkeep.errors import RequestError
from doorkeep.outbound.connection import Connection, Server
from doorkeep.outbound.reply import Reply, ReplyHead
from doorkeep.scheduling.sockets import wait_for_socket
from doorkeep.scheduling.waiting import current_request_greenlet, in_thread, wait_for

T = TypeVar("T")

Problem = Literal["unreachable", "proxy", "tls", "timeout", "broken", "too_large", "cancelled"]
_DESCRIPTIONS: Mapping[Problem, str] = {
    "unreachable": "no connection could be made",
    "proxy": "the proxy in HTTPS_PROXY is unreachable, or did not put the call through",
    "tls": "the TLS handshake failed (for a private authority, set REQUESTS_CA_BUNDLE)",
    "timeout": "the reply did not arrive in time",
    "broken": "the connection broke before the reply was complete",
    "too_large": "the reply was too large",
    "cancelled": "the call was cancelled",
}


class CallFailed(Exception):
    """Safe to log: it holds no address, header or body, and chains no error that might."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(_DESCRIPTIONS[problem])
        self.problem = problem


class StillWaiting(Exception):
    """`until` has passed. The same method may be called again, and goes on where it was."""


class Pool(Protocol):
    server: Server

    def borrow(self) -> Connection: ...

    def give_back(self, connection: Connection) -> None: ...


class Call:
    """`send` and the reads are for one thread at a time, and raise `CallFailed`.

    In a worker they raise a `RequestError` once the caller has left, or on a stop. A call that is
    not read to its end must be cancelled, which frees its connection.
    """

    def __init__(self, pool: Pool, request: bytes, deadline: float, limit: int) -> None:
        self._pool = pool
        self._unsent = memoryview(request)
        self._deadline = deadline
        self._limit = limit
        self._reply = Reply()
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._opening: Future[None] | None = None
        self._is_working = False
        self._problem: Problem | None = None
        # Whether any of the request may have left. It cannot change once `cancel` has returned.
        self.sent = False

    def send(self, until: float = math.inf) -> ReplyHead:
        return self._step(self._send, until)

    def read_some(self, until: float = math.inf) -> bytes:
        """The next bytes of the body as soon as there are any; empty at its end."""
        return self._step(self._read_some, until)

    def read_all(self, until: float = math.inf) -> bytes:
        return self._step(self._read_all, until)

    def cancel(self) -> None:
        """End the call at once, from any thread, without blocking. Harmless after its end."""
        with self._lock:
            self._problem = self._problem or "cancelled"
            if self._connection:
                self._connection.abort()
            if not self._is_working:
                self._release()

    def _step(self, work: Callable[[float], T], until: float) -> T:
        with self._lock:
            if self._problem:
                raise CallFailed(self._problem)
            self._is_working = True
        problem: Problem | None = None
        try:
            result = work(until)
        except CallFailed as failure:
            problem = failure.problem
        except OSError:
            problem = self._diagnose()
        finally:
            with self._lock:
                self._is_working = False
                # A cancel comes first: a shut socket reads like the end of a body of no set length.
                self._problem = problem = self._problem or problem
                if problem or self._reply.is_complete:
                    self._release()
        if problem:
            raise CallFailed(problem)
        return result

    def _send(self, until: float) -> ReplyHead:
        if not self.sent:
            self._open(until)
            with self._lock:
                if self._problem:
                    raise CallFailed(self._problem)
                self.sent = True
        self._write(until)
        while not self._reply.head:
            self._receive(until)
        return self._reply.head

    def _open(self, until: float) -> None:
        if self._connection is None:
            with self._lock:
                if self._problem:
                    raise CallFailed(self._problem)
                self._connection = self._pool.borrow()
        connection = self._connection
        if current_request_greenlet() is None and not (connection.is_open or self._opening):
            connection.open(self._pool.server, self._deadline)
        while not connection.is_open:
            # Looking up a name blocks, and a handshake takes a millisecond of the processor.
            self._opening = self._opening or in_thread(
                connection.open, self._pool.server, self._deadline
            )
            try:
                wait_for(
                    self._opening, self._wake_at(until) - time.monotonic(), abandon_on_stop=True
                )
            except RequestError as error:
                if error.code != "timeout":
                    raise
        self._opening = None

    def _write(self, until: float) -> None:
        while self._unsent:
            assert self._connection
            try:
                self._unsent = self._unsent[self._connection.send(self._unsent) :]
            except OSError:
                # A server may refuse a body and hang up before its end. The reply says why.
                break
            if self._unsent:
                wait_for_socket(self._connection.socket, EVENT_WRITE, self._wake_at(until))
        self._unsent = memoryview(b"")

    def _read_some(self, until: float) -> bytes:
        while not (self._reply.pieces or self._reply.is_complete):
            self._receive(until)
        return self._take_body()

    def _read_all(self, until: float) -> bytes:
        while not self._reply.is_complete and self._reply.body_bytes <= self._limit:
            self._receive(until)
        return self._take_body()

    def _take_body(self) -> bytes:
        if self._reply.body_bytes > self._limit:
            raise CallFailed("too_large")
        body = b"".join(self._reply.pieces)
        self._reply.pieces.clear()
        return body

    def _receive(self, until: float) -> None:
        if self._reply.is_broken:
            raise CallFailed("broken")
        assert self._connection
        # Also where data is waiting, so that a server that keeps sending holds up nobody else.
        wait_for_socket(self._connection.socket, EVENT_READ, self._wake_at(until))
        if (data := self._connection.receive()) is not None:
            self._reply.feed(data)

    def _wake_at(self, until: float) -> float:
        now = time.monotonic()
        if now >= self._deadline:
            raise CallFailed("timeout")
        if now >= until:
            raise StillWaiting
        return min(until, self._deadline)

    def _diagnose(self) -> Problem:
        # Socket timeouts are rounded to whole milliseconds.
        if time.monotonic() >= self._deadline - 0.002:
            return "timeout"
        if self.sent:
            return "broken"
        if self._connection and self._connection.has_reached_server:
            return "tls"
        return "proxy" if self._pool.server.proxy else "unreachable"

    def _release(self) -> None:
        connection, self._connection = self._connection, None
        self._reply.close()
        if connection is None:
            return
        if self._opening:
            connection.abort()
            self._opening.add_done_callback(lambda _: connection.close())
        elif self._reply.keeps_connection and not self._problem:
            self._pool.give_back(connection)
        else:
            connection.close()
