"""A server on loopback that plays whatever doorkeep calls. A script writes each reply."""

import json
import select
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATIENCE = 20


@dataclass
class Received:
    path: str
    headers: Message
    body: bytes
    port: int

    @property
    def json(self):
        return json.loads(self.body)


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.received = Received(self.path, self.headers, body, self.client_address[1])
        script = self.server.script
        self.server.received.append(self.received)
        self.server.arrivals.release()
        try:
            script(self)
        except OSError:  # hung up on in the middle of a write
            self.server.hang_ups.release()
            self.drop()

    def reply(self, body, status=200, headers=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.begin(status, {"Content-Length": len(content), **(headers or {})})
        self.wfile.write(content)

    def begin(self, status=200, headers=None):
        self.send_response(status)
        for name, value in (headers or {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()

    def chunk(self, *pieces):
        """An empty piece ends the body."""
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def drop(self):
        self.close_connection = True

    def hold(self):
        """Stay silent until the test lets go. False if the other side hung up first."""
        while not self.server.let_go.is_set():
            if select.select([self.connection], [], [], 0.01)[0]:
                self.server.hang_ups.release()
                self.drop()
                return False
        return True

    def log_message(self, *args):
        pass


class Upstream(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.let_go = threading.Event()
        self.reset()

    def reset(self):
        self.script = lambda exchange: exchange.reply({})
        self.received = []
        self.arrivals = threading.Semaphore(0)
        self.hang_ups = threading.Semaphore(0)
        self.let_go.clear()

    def replies(self, body, status=200, headers=None):
        self.script = lambda exchange: exchange.reply(body, status, headers)

    def streams(self, *pieces):
        self.script = lambda exchange: (exchange.begin(), exchange.chunk(*pieces, b""))

    def await_calls(self, count=1):
        assert all(self.arrivals.acquire(timeout=PATIENCE) for _ in range(count))

    def await_hang_ups(self, count=1):
        assert all(self.hang_ups.acquire(timeout=PATIENCE) for _ in range(count))

    def handle_error(self, request, client_address):
        """Being hung up on is part of the job."""


@contextmanager
def playing(tls=None):
    with Upstream(tls) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.let_go.set()
            server.shutdown()


@contextmanager
def refusing_url():
    """An address of our own on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"
