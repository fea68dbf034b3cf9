"""A URL to POST to, with its headers and its idle connections."""

import os
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import certifi
import requests

from doorkeep.outbound.authorities import verifying_context
from doorkeep.outbound.call import Call
from doorkeep.outbound.connection import Connection, Server
from doorkeep.outbound.proxy import proxy_for

# Many servers close an idle connection after 5 s, and a call that meets that close is lost.
_REUSE_SECONDS = 4


class Destination:
    """Shared between threads."""

    def __init__(self, url: str, headers: Mapping[str, str], *, keep_alive: bool = True) -> None:
        closing = {} if keep_alive else {"Connection": "close"}
        # This quotes the URL, and refuses a header that holds a line break.
        request = requests.Request("POST", url, {**headers, **closing}).prepare()
        parts, tls, default_port = urlsplit(str(request.url)), None, 80
        if parts.scheme == "https":
            authorities = os.environ.get("REQUESTS_CA_BUNDLE") or certifi.where()
            tls, default_port = verifying_context(authorities, "REQUESTS_CA_BUNDLE"), 443
        proxy = proxy_for(str(request.url))
        self.server = Server(str(parts.hostname), parts.port or default_port, tls, proxy)
        del request.headers["Content-Length"]
        fields = {
            "Host": parts.netloc.rpartition("@")[2].removesuffix(f":{default_port}"),
            "User-Agent": "doorkeep",
            "Accept-Encoding": "identity",
            **request.headers,
        }
        lines = [f"POST {request.path_url} HTTP/1.1", *map(": ".join, fields.items())]
        self._head = "\r\n".join(lines).encode("latin-1")
        self._keep_alive = keep_alive
        self._idle: deque[tuple[float, Connection]] = deque()

    def call(self, body: bytes, *, timeout: float, max_reply_bytes: int) -> Call:
        """The deadline runs from now. Nothing is sent before `Call.send`."""
        request = b"%b\r\nContent-Length: %d\r\n\r\n%b" % (self._head, len(body), body)
        return Call(self, request, time.monotonic() + timeout, max_reply_bytes)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[1].close()

    def borrow(self) -> Connection:
        """An idle one, or one that has yet to be opened."""
        with suppress(IndexError):
            while True:
                idle_since, connection = self._idle.pop()
                if time.monotonic() - idle_since < _REUSE_SECONDS and connection.is_idle:
                    return connection
                connection.close()
        return Connection()

    def give_back(self, connection: Connection) -> None:
        if self._keep_alive:
            self._idle.append((time.monotonic(), connection))
        else:
            connection.close()
