"""Accepting connections, within the limits, before anything is spent on a handshake."""

import asyncio
import resource
import socket
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from doorkeep.server.connection import Connection
from doorkeep.server.http1 import Http1Handler, connection_environ
from doorkeep.server.loaded_app import LoadedApp
from doorkeep.webapp.peers import direct_peer

# Beside connections: the store, model files and calls to providers.
_OTHER_DESCRIPTORS = 1024
_ACCEPT_RETRY_SECONDS = 0.1


class Acceptor:
    def __init__(self, listeners: Sequence[socket.socket], current: Callable[[], LoadedApp]):
        self._loop = asyncio.get_running_loop()
        self._listeners = listeners
        self._current = current
        self._peer_of: dict[Connection, str] = {}
        self._per_peer: Counter[str] = Counter()
        self._handshakes: set[asyncio.Task[Any]] = set()
        self._closed = False

    @property
    def is_empty(self) -> bool:
        return not self._peer_of

    def open(self) -> None:
        _allow_descriptors(self._current().config.limits.connections + _OTHER_DESCRIPTORS)
        for listener in () if self._closed else self._listeners:
            self._loop.add_reader(listener, self._accept, listener, listener.getsockname()[:2])

    def close(self) -> None:
        """Take no more connections, and tell the open ones to wind up."""
        self._closed = True
        self._stop_accepting()
        for listener in self._listeners:
            listener.close()
        for handshake in self._handshakes:
            handshake.cancel()
        for connection in list(self._peer_of):
            connection.stop()

    def _stop_accepting(self) -> None:
        for listener in self._listeners:
            self._loop.remove_reader(listener)

    def _accept(self, listener: socket.socket, address: tuple[str, int]) -> None:
        try:
            accepted, (remote, *_) = listener.accept()
        except (BlockingIOError, ConnectionError):  # another worker was first, or the peer left
            return
        except OSError as error:  # out of descriptors: asking again at once would only spin
            self._current().service.warnings.throttled("accept", f"Cannot accept: {error}.")
            self._stop_accepting()
            self._loop.call_later(_ACCEPT_RETRY_SECONDS, self.open)
            return
        loaded = self._current()
        if not self._has_room(loaded, remote):
            accepted.close()
            return
        environ = connection_environ(address, remote, tls=loaded.tls is not None)
        timeout = loaded.config.limits.timeout_ms / 1000
        connection = Connection(
            lambda connection: Http1Handler(connection, environ, self._current).run(),
            self._forget,
            time.monotonic() + timeout,
        )
        self._peer_of[connection] = direct_peer(remote)
        self._per_peer[direct_peer(remote)] += 1
        tls: dict[str, Any] = (
            {"ssl": loaded.tls, "ssl_handshake_timeout": timeout} if loaded.tls else {}
        )
        connecting = self._loop.connect_accepted_socket(lambda: connection, accepted, **tls)
        handshake = self._loop.create_task(connecting)
        self._handshakes.add(handshake)
        handshake.add_done_callback(partial(self._after_handshake, connection))

    def _after_handshake(self, connection: Connection, handshake: asyncio.Task[Any]) -> None:
        self._handshakes.discard(handshake)
        if handshake.cancelled() or handshake.exception():
            self._forget(connection)

    def _has_room(self, loaded: LoadedApp, remote: str) -> bool:
        limits, service = loaded.config.limits, loaded.service
        if len(self._peer_of) >= limits.connections:
            setting = "connections"
        elif self._per_peer[
            direct_peer(remote)
        ] < limits.peer_connections or service.peers.is_proxy(remote):
            return True
        else:
            setting = "peer_connections"
        service.warnings.throttled(
            setting, f"Closing new connections: limits.{setting} is reached."
        )
        return False

    def _forget(self, connection: Connection) -> None:
        if (peer := self._peer_of.pop(connection, None)) is not None:
            self._per_peer[peer] -= 1
            if not self._per_peer[peer]:
                del self._per_peer[peer]


def _allow_descriptors(wanted: int) -> None:
    """The usual soft limit of 1,024, or 256 on macOS, is below our own."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            raised = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
