"""The one way in which doorkeep calls another server.

A call is one POST: TLS is verified, and there is no redirect, retry, proxy or cookie. It has an
absolute deadline and a bounded reply, and any thread can cancel it.
"""

import http.client
import io
import os
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Literal

import requests
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection

# Connecting is the one step that cannot be cancelled, so it is kept short.
_CONNECT_SECONDS = 5
# Many servers close an idle connection after 5 s, and a call that meets that close is lost.
_REUSE_SECONDS = 4
_READ_BYTES = 65_536

Problem = Literal["unreachable", "tls", "timeout", "broken", "too_large", "cancelled"]
_DESCRIPTIONS: Mapping[Problem, str] = {
    "unreachable": "no connection could be made",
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


class Destination:
    """A URL to POST to, with its headers and its idle connections. Shared between threads."""

    def __init__(self, url: str, headers: Mapping[str, str], *, keep_alive: bool = True) -> None:
        closing = {} if keep_alive else {"Connection": "close"}
        headers = {"User-Agent": "doorkeep", **headers, **closing}
        self._request = requests.Request("POST", url, headers).prepare()
        self._keep_alive = keep_alive
        self._idle: deque[tuple[float, _PooledConnection]] = deque()

    def call(self, body: bytes, *, timeout: float, max_reply_bytes: int) -> "Call":
        """The deadline runs from now. Nothing is sent before `Call.send`."""
        return Call(self, body, time.monotonic() + timeout, max_reply_bytes)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[1].close()

    def _checkout(self) -> "_PooledConnection":
        with suppress(IndexError):
            while True:
                idle_since, pooled = self._idle.pop()
                if time.monotonic() - idle_since < _REUSE_SECONDS:
                    return pooled
                pooled.close()
        return _PooledConnection(self._request.copy())

    def _checkin(self, pooled: "_PooledConnection") -> None:
        if self._keep_alive:
            self._idle.append((time.monotonic(), pooled))
        else:
            pooled.close()


class Call:
    """One exchange. `send` and the reads block, one thread at a time, and raise `CallFailed`.

    A call that is not read to its end must be cancelled, which frees its connection.
    """

    def __init__(self, destination: Destination, body: bytes, deadline: float, limit: int) -> None:
        self._destination = destination
        self._body = body
        self._deadline = deadline
        self._bytes_left = limit
        self._lock = threading.Lock()
        self._pooled: _PooledConnection | None = None
        self._response: requests.Response | None = None
        self._working = False
        self._cancelled = False
        # Whether any of the request may have left. It cannot change once `cancel` has returned.
        self.sent = False

    def send(self) -> requests.Response:
        """Wait for the status and headers. Read the body through this call, not the response."""
        with self._step():
            self._pooled = self._destination._checkout()
            self._response = self._pooled.exchange(self._body, self)
            return self._response

    def read_some(self) -> bytes:
        """The next bytes of the body as soon as there are any; empty at its end."""
        with self._step():
            assert self._response is not None
            piece: bytes = self._response.raw.read1(_READ_BYTES)
            self._bytes_left -= len(piece)
            if self._bytes_left < 0:
                raise CallFailed("too_large")
            if not piece:
                with self._lock:
                    self._release(reusable=not self._cancelled)
            return piece

    def read_all(self) -> bytes:
        return b"".join(iter(self.read_some, b""))

    def cancel(self) -> None:
        """End the call at once, from any thread, without blocking. Harmless after its end."""
        with self._lock:
            self._cancelled = True
            if self._pooled:
                self._pooled.abort()
            if not self._working:
                self._release(reusable=False)

    @contextmanager
    def _step(self) -> Iterator[None]:
        with self._lock:
            if self._cancelled:
                raise CallFailed("cancelled")
            self._working = True
        problem: Problem | None = None
        try:
            yield
        except CallFailed as failure:
            problem = failure.problem
        except (OSError, urllib3.exceptions.HTTPError) as error:
            problem = self._diagnose(error)
        finally:
            with self._lock:
                self._working = False
                # A shut socket reads like the end of a body that has no stated length.
                problem = "cancelled" if self._cancelled else problem
                if problem:
                    self._release(reusable=False)
        if problem:
            raise CallFailed(problem) from None

    def _diagnose(self, error: Exception) -> Problem:
        # Socket timeouts are rounded to whole milliseconds.
        if time.monotonic() >= self._deadline - 0.002:
            return "timeout"
        if self.sent:
            return "broken"
        return "tls" if isinstance(error, requests.exceptions.SSLError) else "unreachable"

    def _release(self, *, reusable: bool) -> None:
        pooled, self._pooled = self._pooled, None
        if pooled and reusable:
            self._destination._checkin(pooled)
        elif pooled:
            if self._response is not None:
                self._response.close()
            pooled.close()

    @contextmanager
    def _unless_cancelled(self) -> Iterator[None]:
        with self._lock:
            if self._cancelled:
                raise ConnectionAbortedError
            yield


class _PooledConnection(HTTPAdapter):
    """One connection, lent to one call at a time, so that cancelling can never hit another."""

    call: Call

    def __init__(self, request: requests.PreparedRequest) -> None:
        super().__init__(pool_connections=1, pool_maxsize=1, max_retries=0)
        self._request = request
        self._verify = os.environ.get("REQUESTS_CA_BUNDLE") or True
        self._pool: Any = None
        self._handle: socket.socket | None = None

    def exchange(self, body: bytes, call: Call) -> requests.Response:
        seconds, request = _seconds_until(call._deadline), self._request
        self.call, request.body = call, body
        request.headers["Content-Length"] = str(len(body))
        try:
            timeout = (min(seconds, _CONNECT_SECONDS), seconds)
            return self.send(request, stream=True, timeout=timeout, verify=self._verify)
        finally:
            del self.call
            request.body = None

    def watch(self, connected: socket.socket) -> None:
        # A duplicate outlives the TLS wrapping, and cannot be closed behind our back.
        if self._handle:
            self._handle.close()
        self._handle = connected.dup()

    def abort(self) -> None:
        if self._handle:
            with suppress(OSError):
                self._handle.shutdown(socket.SHUT_RDWR)

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        if self._pool is None:
            self._pool = super().get_connection_with_tls_context(*args, **kwargs)
            kind = _SecureConnection if self._pool.scheme == "https" else _Connection
            self._pool.ConnectionCls = partial(kind, pooled=self)
        return self._pool

    def build_response(self, req: Any, resp: Any) -> requests.Response:
        """Without the search for cookies and a charset, which is a tenth of a call's work."""
        response = requests.Response()
        response.status_code, response.headers, response.raw = resp.status, resp.headers, resp
        return response

    def close(self) -> None:
        for part in filter(None, (self._pool, self._handle)):
            part.close()


class _Connection(HTTPConnection):
    """Hands over its socket, which requests keeps to itself until the headers are in."""

    def __init__(self, *args: Any, pooled: _PooledConnection, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._pooled = pooled

    def _new_conn(self) -> socket.socket:
        call = self._pooled.call
        self.sock = connected = super()._new_conn()
        with call._unless_cancelled():
            self._pooled.watch(connected)
        connected.settimeout(_seconds_until(call._deadline))
        return connected

    def request(self, *args: Any, **kwargs: Any) -> None:
        call = self._pooled.call
        if self.sock is None:
            self.connect()
        self.timeout = _seconds_until(call._deadline)
        self.response_class = partial(_TimedResponse, deadline=call._deadline)  # type: ignore[assignment]
        with call._unless_cancelled():
            call.sent = True
        super().request(*args, **kwargs)


class _SecureConnection(_Connection, HTTPSConnection):
    pass


class _TimedResponse(http.client.HTTPResponse):
    def __init__(
        self, connected: socket.socket, *args: Any, deadline: float, **kwargs: Any
    ) -> None:
        super().__init__(connected, *args, **kwargs)
        self.fp = io.BufferedReader(_TimedReader(self.fp.detach(), connected, deadline))


class _TimedReader(io.RawIOBase):
    """A socket's timeout restarts with each byte; this one shrinks, so a trickle gains nothing."""

    def __init__(self, source: io.RawIOBase, connected: socket.socket, deadline: float) -> None:
        self._source = source
        self._socket = connected
        self._deadline = deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._socket.settimeout(_seconds_until(self._deadline))
        return self._source.readinto(buffer)

    def close(self) -> None:
        self._source.close()
        super().close()


def _seconds_until(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds
