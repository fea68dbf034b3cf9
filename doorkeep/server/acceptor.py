"""Accepting connections, within the limits, before anything is spent on a handshake."""

import asyncio
import socket
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from doorkeep.server.connection import Connection
from doorkeep.server.descriptors import connections_allowed
from doorkeep.server.http1 import Http1Handler, connection_environ
from doorkeep.server.loaded_app import LoadedApp
from doorkeep.webapp.peers import direct_peer

_ACCEPT_RETRY_SECONDS = 0.1
# A worker takes one connection in a turn of its loop, so that several workers share a burst. A busy
# one has few turns, and takes one more for each millisecond that it has worked since the last.
_MAX_ACCEPTS_PER_TURN = 16
_LONGEST_TURN_SECONDS = 0.5


class Acceptor:
    def __init__(self, listeners: Sequence[socket.socket], current: Callable[[], LoadedApp]):
        self._loop = asyncio.get_running_loop()
        self._listeners = listeners
        self._current = current
        self._peer_of: dict[Connection, str] = {}
        self._per_peer: Counter[str] = Counter()
        # Oldest first. One that has since been admitted leaves when its turn comes.
        self._evictable: OrderedDict[Connection, None] = OrderedDict()
        self._handshakes: dict[Connection, asyncio.Task[Any]] = {}
        self._capacity = 0
        self._closed = False
        self._accepted_at = self._cpu_at_accept = 0.0

    @property
    def is_empty(self) -> bool:
        return not self._peer_of

    def open(self) -> None:
        self._set_capacity(self._current())
        for listener in () if self._closed else self._listeners:
            address = listener.getsockname()[:2]
            self._loop.add_reader(listener, self._accept_some, listener, address)

    def close(self) -> None:
        """Take no more connections, and tell the open ones to wind up."""
        self._closed = True
        self._stop_accepting()
        for listener in self._listeners:
            listener.close()
        for handshake in self._handshakes.values():
            handshake.cancel()
        for connection in list(self._peer_of):
            connection.stop()

    def _set_capacity(self, loaded: LoadedApp) -> None:
        wanted = loaded.config.limits.connections
        self._capacity = connections_allowed(wanted)
        if self._capacity < wanted:
            loaded.service.warnings.once(
                "descriptors",
                f"The limit on open files leaves room for {self._capacity} connections, not the "
                f"{wanted} of limits.connections. Raise `ulimit -n`, or LimitNOFILE under systemd.",
            )

    def _stop_accepting(self) -> None:
        for listener in self._listeners:
            self._loop.remove_reader(listener)

    def _accept_some(self, listener: socket.socket, address: tuple[str, int]) -> None:
        is_recent = time.monotonic() - self._accepted_at < _LONGEST_TURN_SECONDS
        worked = time.thread_time() - self._cpu_at_accept if is_recent else 0
        for _ in range(min(1 + int(worked * 1000), _MAX_ACCEPTS_PER_TURN)):
            if not self._accept(listener, address):
                break
        self._accepted_at, self._cpu_at_accept = time.monotonic(), time.thread_time()

    def _accept(self, listener: socket.socket, address: tuple[str, int]) -> bool:
        """Whether another may follow in this turn."""
        try:
            accepted, (remote, *_) = listener.accept()
        except (BlockingIOError, ConnectionError):  # another worker was first, or the peer left
            return False
        except OSError as error:  # out of descriptors: asking again at once would only spin
            self._current().service.warnings.throttled("accept", f"Cannot accept: {error}.")
            self._evict()
            self._stop_accepting()
            self._loop.call_later(_ACCEPT_RETRY_SECONDS, self.open)
            return False
        loaded = self._current()
        if not self._make_room(loaded, remote):
            accepted.close()
            return True
        environ = connection_environ(address, remote, tls=loaded.tls is not None)
        timeout = loaded.config.limits.timeout_ms / 1000
        connection = Connection(
            lambda connection: Http1Handler(connection, environ, self._current).run(),
            self._forget,
            timeout,
        )
        self._peer_of[connection] = direct_peer(remote)
        self._per_peer[direct_peer(remote)] += 1
        self._evictable[connection] = None
        tls: dict[str, Any] = (
            {"ssl": loaded.tls, "ssl_handshake_timeout": timeout} if loaded.tls else {}
        )
        connecting = self._loop.connect_accepted_socket(lambda: connection, accepted, **tls)
        self._handshakes[connection] = handshake = self._loop.create_task(connecting)
        handshake.add_done_callback(partial(self._after_handshake, connection))
        # One that was evicted keeps its descriptor until the next turn.
        return len(self._peer_of) < self._capacity

    def _after_handshake(self, connection: Connection, handshake: asyncio.Task[Any]) -> None:
        del self._handshakes[connection]
        if handshake.cancelled() or handshake.exception():
            self._forget(connection)

    def _make_room(self, loaded: LoadedApp, remote: str) -> bool:
        service, from_peer = loaded.service, self._per_peer[direct_peer(remote)]
        warn = service.warnings.throttled
        if from_peer >= loaded.config.limits.peer_connections and not service.peers.is_proxy(
            remote
        ):
            warn("peer_connections", "Closing new connections: limits.peer_connections is reached.")
            return False
        if len(self._peer_of) < self._capacity:
            return True
        if self._evict():
            warn("eviction", "Closing connections without a key: limits.connections is reached.")
            return True
        warn("connections", "Closing new connections: limits.connections is reached.")
        return False

    def _evict(self) -> bool:
        """Close the oldest connection on which no request was ever admitted, if there is one."""
        while self._evictable:
            connection, _ = self._evictable.popitem(last=False)
            if not connection.greenlet.was_admitted:
                if handshake := self._handshakes.get(connection):
                    handshake.cancel()
                connection.abort()
                return True
        return False

    def _forget(self, connection: Connection) -> None:
        self._evictable.pop(connection, None)
        if (peer := self._peer_of.pop(connection, None)) is not None:
            self._per_peer[peer] -= 1
            if not self._per_peer[peer]:
                del self._per_peer[peer]
