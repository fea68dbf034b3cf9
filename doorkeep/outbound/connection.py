"""One connection to a server. One call has it at a time, so cancelling never hits another."""

import ssl
import time
from contextlib import suppress
from socket import IPPROTO_TCP, SHUT_RDWR, TCP_NODELAY, create_connection
from socket import socket as Socket
from typing import NamedTuple

from doorkeep.outbound.proxy import Proxy
from doorkeep.outbound.reply import Reply

# Connecting is the one step that cannot be cancelled, so it is kept short.
_CONNECT_SECONDS = 5
_READ_BYTES = 65_536
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Server(NamedTuple):
    host: str
    port: int
    tls: ssl.SSLContext | None
    proxy: Proxy | None


class Connection:
    """Only `open` blocks. Any method may raise `OSError`."""

    socket: Socket

    def __init__(self) -> None:
        self.is_open = False
        self.has_reached_server = False
        self._is_aborted = False

    def open(self, server: Server, deadline: float) -> None:
        first_hop = server.proxy.address if server.proxy else (server.host, server.port)
        seconds = min(_seconds_until(deadline), _CONNECT_SECONDS)
        self._use(create_connection(first_hop, seconds))
        self.socket.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
        if server.proxy:
            self._open_tunnel(server.proxy.request_for(server.host, server.port), deadline)
        self.has_reached_server = True
        if server.tls:
            self.socket.settimeout(_seconds_until(deadline))
            secure = server.tls.wrap_socket(
                self.socket, server_hostname=server.host.rstrip("."), do_handshake_on_connect=False
            )
            self._use(secure)
            secure.do_handshake()
        self.socket.setblocking(False)
        self.is_open = True

    def send(self, data: memoryview) -> int:
        """How much of it the system took."""
        try:
            return self.socket.send(data)
        except _WOULD_BLOCK:
            return 0

    def receive(self) -> bytes | None:
        """None if nothing has arrived, and empty at the end.

        This takes a whole TLS record, so none is left where a selector would not see it.
        """
        try:
            return self.socket.recv(_READ_BYTES)
        except _WOULD_BLOCK:
            return None

    @property
    def is_idle(self) -> bool:
        """Whether the server has neither closed it nor sent anything."""
        try:
            return self.receive() is None
        except OSError:
            return False

    def abort(self) -> None:
        """From any thread. Whoever is waiting for the socket finds it at its end."""
        self._is_aborted = True
        with suppress(AttributeError, OSError):
            # A TLS socket's own method would drop its state while another thread is using it.
            Socket.shutdown(self.socket, SHUT_RDWR)

    def close(self) -> None:
        with suppress(AttributeError):
            self.socket.close()

    def _use(self, connected: Socket) -> None:
        self.socket = connected
        if self._is_aborted:
            raise ConnectionAbortedError

    def _open_tunnel(self, request: bytes, deadline: float) -> None:
        self.socket.sendall(request)
        reply = Reply()
        while not (reply.head or reply.is_broken):
            self.socket.settimeout(_seconds_until(deadline))
            reply.feed(self.socket.recv(_READ_BYTES))
        if not (reply.head and reply.head.status_code < 300):
            raise ConnectionRefusedError


def _seconds_until(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds
