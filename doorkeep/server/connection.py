"""A socket as a greenlet sees it: `receive` and `send` that wait, but never past a deadline.

Only the loop's own greenlet touches the transport and the timers. libuv keeps pointers into its C
stack, and that stack is moved aside while a greenlet runs.
"""

import asyncio
import math
import socket
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar, cast

from doorkeep.scheduling.waiting import AFTER_OTHERS, RequestGreenlet

_READ_AHEAD_BYTES = 64 * 1024
# A reply is written in slices of this size, so that a slow reader can be told from a stalled one.
_SLICE_BYTES = 64 * 1024
# An admitted caller's deadline moves by a second for this many bytes of its body or reply.
_BYTES_PER_SECOND = 8 * 1024
# A Python that was built on old headers, as conda's is, lacks this name in `socket`.
_TCP_NOTSENT_LOWAT = 0x201 if sys.platform == "darwin" else 25


class ConnectionClosed(Exception):
    """The peer has gone, or the deadline has passed."""


class Connection(asyncio.Protocol):
    # Those that run before the loop looks for more input. A process has one loop.
    _ready: ClassVar[deque["Connection"]] = deque()

    def __init__(
        self,
        handler: Callable[["Connection"], None],
        on_closed: Callable[["Connection"], None],
        timeout: float,
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_closed = on_closed
        self.greenlet = RequestGreenlet(
            lambda: handler(self), self._wake_from_any_thread, self._resume, self._wake_next
        )
        self.start_deadline(timeout)
        self._received: deque[bytes] = deque()
        self._unread = 0
        self._unsent = bytearray()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = math.inf
        self._turn_queued = False
        self._reading = True
        self._backed_up = False
        self._is_paced = False
        self._wants_eof = False
        self._closing = False
        self._lost = False
        self._transport: asyncio.Transport | None = None

    # The greenlet's side

    @property
    def has_input(self) -> bool:
        return bool(self._received)

    def start_deadline(self, timeout: float) -> None:
        self._timeout = timeout
        self.greenlet.deadline = time.monotonic() + timeout

    def allow_time_for(self, size: int, *, ahead: float = 0) -> None:
        """Time cannot be saved up: whoever stalls has the timeout and `ahead` left at most."""
        greenlet = self.greenlet
        if greenlet.is_admitted and not greenlet.stopping:
            latest = time.monotonic() + self._timeout + ahead
            greenlet.deadline = min(greenlet.deadline + size / _BYTES_PER_SECOND, latest)

    def receive(self, *, unless_stopping: bool = False) -> bytes:
        greenlet = self.greenlet
        while not self._received:
            if greenlet.caller_gone or (unless_stopping and greenlet.stopping):
                raise ConnectionClosed
            self._suspend()
        data = self._received.popleft()
        self._unread -= len(data)
        return data

    def send(self, data: bytes) -> None:
        """A slice at most is queued until the greenlet next waits. More is sent now."""
        if self._closing:
            raise ConnectionClosed
        self._unsent += data
        if len(self._unsent) > _SLICE_BYTES:
            self.flush()

    def flush(self) -> None:
        """Wait until the system has taken all that was sent. Others get a turn meanwhile."""
        self.greenlet.suspend(0)
        self._await_sent()

    def await_next_request(self, timeout: float) -> None:
        """Like `flush` and then waiting for input, in one turn of the loop where possible."""
        greenlet = self.greenlet
        idle_deadline = time.monotonic() + timeout
        if self._unsent:
            at_once = self._received or greenlet.stopping or greenlet.caller_gone
            greenlet.suspend(0 if at_once else min(greenlet.deadline, idle_deadline))
        if self._unsent or self._backed_up:
            self._await_sent()
            idle_deadline = time.monotonic() + timeout
        greenlet.deadline, greenlet.is_admitted = idle_deadline, False

    def linger(self, *, expect_more: bool) -> None:
        """Closing with input unread would reset the connection, and the peer lose our reply."""
        self.flush()
        self._wants_eof = True
        while expect_more:
            self.receive(unless_stopping=True)
            self._check_deadline()

    def _await_sent(self) -> None:
        while self._unsent or self._backed_up:
            if self._closing:
                raise ConnectionClosed
            self._check_deadline()
            self.greenlet.suspend(self.greenlet.deadline if self._backed_up else 0)

    def _suspend(self) -> None:
        self._check_deadline()
        self.greenlet.suspend(self.greenlet.deadline)

    def _check_deadline(self) -> None:
        if time.monotonic() >= self.greenlet.deadline:
            raise ConnectionClosed

    # The loop's side

    def stop(self) -> None:
        self.greenlet.stopping = True
        self._resume()

    def abort(self) -> None:
        if self._transport:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # With no buffer allowed, a write goes out at once and anything left over is reported.
        self._transport.set_write_buffer_limits(high=0 if self._is_plain() else 1)
        self._resume()

    def data_received(self, data: bytes) -> None:
        self._received.append(data)
        self._unread += len(data)
        self._resume()

    def eof_received(self) -> bool:
        self.greenlet.caller_gone = True
        self._resume()
        return self._is_plain()  # a reply may still be owed; TLS cannot be half closed

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost = self._closing = self.greenlet.caller_gone = True
        if self.greenlet.dead:
            self._finish()
        else:
            self._resume()

    def pause_writing(self) -> None:
        self._backed_up = True

    def resume_writing(self) -> None:
        self._backed_up = False
        self._queue_turn()

    def _is_plain(self) -> bool:
        return self._transport is not None and self._transport.get_extra_info("sslcontext") is None

    def _wake_from_any_thread(self) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._resume)

    def _wake_next(self) -> None:
        self._ready.append(self)

    def _resume(self) -> None:
        ready = self._ready
        try:
            self._run()
            while ready:
                ready.popleft()._run()
        finally:
            if ready:  # one has failed, and the others have no timer
                self._loop.call_soon(ready.popleft()._resume)

    def _run(self) -> None:
        transport = self._transport
        if transport is None or self.greenlet.dead:
            return
        try:
            until = self.greenlet.switch()
        finally:
            self._apply_to_transport(transport)
        if not self.greenlet.dead:
            self._wake_by(until)

    def _apply_to_transport(self, transport: asyncio.Transport) -> None:
        self._closing = self._lost or transport.is_closing()
        if not self._closing:
            self._exchange_bytes(transport)
        if not self.greenlet.dead:
            return
        if self._lost:
            self._finish()
        elif self._backed_up:
            transport.abort()
        else:
            transport.close()
            # A TLS peer that never answers the goodbye must not keep the socket, or hold up a stop.
            seconds = 1 if self.greenlet.stopping else self.greenlet.deadline - time.monotonic()
            self._set_timer(max(seconds, 0.05), transport.abort)

    def _exchange_bytes(self, transport: asyncio.Transport) -> None:
        if self._unsent and not self._backed_up:
            self._write_slice(transport)
        if self._wants_eof and transport.can_write_eof():
            self._wants_eof = False
            transport.write_eof()
        if self._reading != (self._unread < _READ_AHEAD_BYTES) and not self.greenlet.caller_gone:
            self._reading = not self._reading
            transport.resume_reading() if self._reading else transport.pause_reading()

    def _write_slice(self, transport: asyncio.Transport) -> None:
        piece = self._unsent[:_SLICE_BYTES]
        del self._unsent[:_SLICE_BYTES]
        if self._unsent and not self._is_paced:
            # Or the system would take megabytes, and show no progress until much of it is read.
            self._is_paced = True
            with suppress(OSError):
                option = socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT
                transport.get_extra_info("socket").setsockopt(*option, _SLICE_BYTES)
        transport.write(piece)
        if self._unsent or self._backed_up:
            self.allow_time_for(len(piece), ahead=_SLICE_BYTES / _BYTES_PER_SECOND)

    def _wake_by(self, until: float) -> None:
        """An earlier timer is left alone: waking early is harmless, and timers are not free."""
        if until == AFTER_OTHERS and self._ready:
            self._wake_next()
        elif until <= 0:
            self._queue_turn()
        elif until < self._timer_due:
            self._timer_due = until
            self._set_timer(until - time.monotonic(), self._on_timer)

    def _queue_turn(self) -> None:
        """At most one, or a peer that keeps sending would get more turns than others."""
        if not self._turn_queued:
            self._turn_queued = True
            self._loop.call_soon(self._take_turn)

    def _take_turn(self) -> None:
        self._turn_queued = False
        self._resume()

    def _set_timer(self, seconds: float, callback: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(seconds, callback)

    def _on_timer(self) -> None:
        self._timer_due = math.inf
        self._resume()

    def _finish(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._transport = None
        self._received.clear()
        self._on_closed(self)
