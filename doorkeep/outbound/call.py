"""A destination, one call to it, and the connection that the call borrows."""

import http.client
import os
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

import certifi
import requests
import urllib3
from urllib3.connection import HTTPConnection

from doorkeep.outbound.authorities import verifying_context
from doorkeep.outbound.deadline import TimedResponse, seconds_until
from doorkeep.outbound.proxy import proxy_for

# Connecting is the one step that cannot be cancelled, so it is kept short.
_CONNECT_SECONDS = 5
# Many servers close an idle connection after 5 s, and a call that meets that close is lost.
_REUSE_SECONDS = 4
_READ_BYTES = 65_536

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


class ReplyHead(NamedTuple):
    status_code: int
    headers: Mapping[str, str]


class Destination:
    """A URL to POST to, with its headers and its idle connections. Shared between threads."""

    def __init__(self, url: str, headers: Mapping[str, str], *, keep_alive: bool = True) -> None:
        closing = {} if keep_alive else {"Connection": "close"}
        headers = {"User-Agent": "doorkeep", **headers, **closing}
        request = requests.Request("POST", url, headers).prepare()
        self._url, self._target = urlsplit(str(request.url)), request.path_url
        self._headers = {**request.headers}
        self._tls = None
        if self._url.scheme == "https":
            authorities = os.environ.get("REQUESTS_CA_BUNDLE") or certifi.where()
            self._tls = verifying_context(authorities, "REQUESTS_CA_BUNDLE")
        self._proxy = proxy_for(str(request.url))
        self._keep_alive = keep_alive
        self._idle: deque[tuple[float, _PooledConnection]] = deque()

    def call(self, body: bytes, *, timeout: float, max_reply_bytes: int) -> "Call":
        """The deadline runs from now. Nothing is sent before `Call.send`."""
        return Call(self, body, time.monotonic() + timeout, max_reply_bytes)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[1].discard()

    def _checkout(self) -> "_PooledConnection":
        with suppress(IndexError):
            while True:
                idle_since, pooled = self._idle.pop()
                if time.monotonic() - idle_since < _REUSE_SECONDS and pooled.is_connected:
                    return pooled
                pooled.discard()
        return _PooledConnection(self)

    def _checkin(self, pooled: "_PooledConnection") -> None:
        if self._keep_alive:
            self._idle.append((time.monotonic(), pooled))
        else:
            pooled.discard()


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
        self._response: urllib3.HTTPResponse | None = None
        self._working = False
        self._cancelled = False
        # Whether any of the request may have left. It cannot change once `cancel` has returned.
        self.sent = False

    def send(self) -> ReplyHead:
        with self._step():
            self._pooled = self._destination._checkout()
            self._response = self._pooled.exchange(self._body, self)
            return ReplyHead(self._response.status, self._response.headers)

    def read_some(self) -> bytes:
        """The next bytes of the body as soon as there are any; empty at its end."""
        with self._step():
            assert self._response is not None
            piece: bytes = self._response.read1(_READ_BYTES)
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
        except (OSError, http.client.HTTPException, urllib3.exceptions.HTTPError):
            problem = self._diagnose()
        finally:
            with self._lock:
                self._working = False
                # A shut socket reads like the end of a body that has no stated length.
                problem = "cancelled" if self._cancelled else problem
                if problem:
                    self._release(reusable=False)
        if problem:
            raise CallFailed(problem) from None

    def _diagnose(self) -> Problem:
        # Socket timeouts are rounded to whole milliseconds.
        if time.monotonic() >= self._deadline - 0.002:
            return "timeout"
        if self.sent:
            return "broken"
        if self._pooled and self._pooled.has_reached_server:
            return "tls"
        return "proxy" if self._destination._proxy else "unreachable"

    def _release(self, *, reusable: bool) -> None:
        pooled, self._pooled = self._pooled, None
        if pooled and reusable:
            self._destination._checkin(pooled)
        elif pooled:
            if self._response is not None:
                self._response.close()
            pooled.discard()

    @contextmanager
    def _unless_cancelled(self) -> Iterator[None]:
        with self._lock:
            if self._cancelled:
                raise ConnectionAbortedError
            yield


class _PooledConnection(HTTPConnection):
    """One connection, lent to one call at a time, so that cancelling can never hit another.

    It makes its own socket: one that a library makes is out of reach until the handshake is over.
    """

    def __init__(self, destination: Destination) -> None:
        url = destination._url
        default_port = 443 if destination._tls else 80
        self._address = str(url.hostname), url.port or default_port
        super().__init__(*self._address)
        self.default_port = default_port  # type: ignore[misc]
        self._destination = destination
        self._handle: socket.socket | None = None
        self.has_reached_server = False

    def exchange(self, body: bytes, call: Call) -> urllib3.HTTPResponse:
        if self.sock is None:
            self._connect_for(call)
        self.timeout = seconds_until(call._deadline)
        self.response_class = partial(TimedResponse, deadline=call._deadline)  # type: ignore[assignment]
        with call._unless_cancelled():
            call.sent = True
        destination = self._destination
        headers = {**destination._headers, "Content-Length": str(len(body))}
        # A server may refuse a body and hang up before it has all of it. Its reply says why.
        with suppress(BrokenPipeError, ConnectionResetError):
            self.request(
                "POST",
                destination._target,
                body,
                headers,
                preload_content=False,
                decode_content=False,
            )
        return self.getresponse()

    def abort(self) -> None:
        if self._handle:
            with suppress(OSError):
                self._handle.shutdown(socket.SHUT_RDWR)

    def discard(self) -> None:
        self.close()
        if self._handle:
            self._handle.close()

    def _connect_for(self, call: Call) -> None:
        seconds = min(seconds_until(call._deadline), _CONNECT_SECONDS)
        proxy = self._destination._proxy
        first_hop = proxy.address if proxy else self._address
        self.sock = connected = socket.create_connection(first_hop, seconds)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with call._unless_cancelled():
            # A duplicate outlives the TLS wrapping, and cannot be closed behind our back.
            self._handle = connected.dup()
        if proxy and not proxy.open_tunnel(connected, *self._address, call._deadline):
            raise CallFailed("proxy")
        self.has_reached_server = True
        if tls := self._destination._tls:
            connected.settimeout(seconds_until(call._deadline))
            self.sock = tls.wrap_socket(connected, server_hostname=self.host)
