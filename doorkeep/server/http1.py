"""One connection's life: request, app, reply, and again, each time under one absolute deadline."""

import sys
import time
from collections.abc import Callable, Iterable
from email.utils import formatdate
from functools import lru_cache
from typing import Any
from wsgiref.types import WSGIEnvironment

from doorkeep.errors import RequestError
from doorkeep.server.connection import Connection, ConnectionClosed
from doorkeep.server.loaded_app import LoadedApp
from doorkeep.server.request_parser import RequestParser
from doorkeep.webapp.request_log import record_request
from doorkeep.webapp.request_state import TRANSPORT_ERROR

# Only the log and the metrics have this code: the caller can no longer be told.
_REPLY_CUT = "reply_cut"


def connection_environ(listener: tuple[str, int], remote: str, *, tls: bool) -> WSGIEnvironment:
    return {
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "https" if tls else "http",
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
        "wsgi.input_terminated": True,
        "SERVER_NAME": listener[0],
        "SERVER_PORT": str(listener[1]),
        "REMOTE_ADDR": remote,
        "REQUEST_METHOD": "GET",
        "SCRIPT_NAME": "",
    }


class Http1Handler:
    def __init__(
        self, connection: Connection, environ: WSGIEnvironment, current: Callable[[], LoadedApp]
    ):
        self._connection = connection
        self._current = current
        self._limits = current().config.limits
        self._timeout = self._limits.timeout_ms / 1000
        self._request = RequestParser(connection, self._limits)
        self._environ = {**environ, "wsgi.input": self._request}
        self._status = ""
        self._headers: list[tuple[str, str]] = []

    def run(self) -> None:
        connection, request = self._connection, self._request
        try:
            while self._answer():
                request.finish()
                connection.await_next_request(self._timeout)
            connection.linger(expect_more=request.expects_input)
        except (ConnectionClosed, RequestError):
            return

    def _answer(self) -> bool:
        """Whether the connection can carry another request."""
        environ = self._read_head()
        with self._current() as loaded:
            request, body = loaded.app.respond(environ, self._start_response)
            keep_alive = self._request.can_be_followed and not self._connection.greenlet.stopping
            # A reload may have changed the limits that this connection holds.
            keep_alive &= loaded.config.limits == self._limits
            try:
                self._send(environ, body, keep_alive)
            except ConnectionClosed:
                request.error_code = request.error_code or _REPLY_CUT
                raise
            finally:
                getattr(body, "close", tuple)()
                if not request.streaming:
                    record_request(request)
        return keep_alive

    def _read_head(self) -> WSGIEnvironment:
        self._request.await_start()
        self._connection.start_deadline(self._timeout)
        environ = self._environ.copy()
        try:
            self._request.read_head(environ)
        except RequestError as error:
            environ[TRANSPORT_ERROR] = error
        return environ

    def _start_response(self, status: str, headers: list[tuple[str, str]], _: Any = None) -> Any:
        self._status, self._headers = status, headers

    def _send(self, environ: WSGIEnvironment, body: Iterable[bytes], keep_alive: bool) -> None:
        connection = self._connection
        fields = "\r\n".join([*map(": ".join, self._headers), ""])
        is_stream = "Content-Length: " not in fields and _has_body(environ, self._status)
        is_chunked = is_stream and environ.get("SERVER_PROTOCOL") == "HTTP/1.1"
        fields += "Transfer-Encoding: chunked\r\n" if is_chunked else ""
        fields += "" if keep_alive else "Connection: close\r\n"
        head = f"HTTP/1.1 {self._status}\r\nDate: {_date(int(time.time()))}\r\n{fields}\r\n"
        connection.send(head.encode("latin-1"))
        for piece in filter(None, body):
            if is_stream:
                # A stream has its route's time limit; this one is for a peer that stops reading.
                connection.start_deadline(self._timeout)
            connection.send(b"%x\r\n%b\r\n" % (len(piece), piece) if is_chunked else piece)
            if is_stream:
                connection.flush()
        if is_stream:
            connection.start_deadline(self._timeout)
            connection.send(b"0\r\n\r\n" if is_chunked else b"")


def _has_body(environ: WSGIEnvironment, status: str) -> bool:
    """Even an empty chunk after a reply without one would be read as the next reply's start."""
    return environ["REQUEST_METHOD"] != "HEAD" and not status.startswith(("204", "304"))


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True)
