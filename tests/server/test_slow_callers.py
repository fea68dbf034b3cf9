"""An honest caller on a slow line is served, and one that stalls is cut off all the same."""

import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse, IncompleteRead

import pytest

from tests.support.instance import UNLIMITED
from tests.support.raw import PAYLOAD, connect, head, read_reply
from tests.upstream import playing

TIMEOUT = 1.5
ANSWER = "a" * 2_000_000
PROMPT = b'{"prompt": "Hello"}'


@pytest.fixture
def provider():
    with playing() as provider:
        message = b'{"message": {"content": "%b"}, "done": true, "done_reason": "stop"}'
        provider.replies(message % ANSWER.encode())
        yield provider


def send_slowly(connection, pieces):
    for piece in pieces:
        time.sleep(TIMEOUT / 10)
        connection.sendall(piece)
    return read_reply(connection)


def uploads_slowly(server, key):
    with connect(server) as connection:
        connection.sendall(head(server, key, length=len(PAYLOAD) + 20 * 2500))
        assert send_slowly(connection, [*[b" " * 2500] * 20, PAYLOAD]).status == 200


def uploads_chunks_slowly(server, key):
    with connect(server) as connection:
        connection.sendall(head(server, key, "Transfer-Encoding: chunked", length=None))
        last = b"%x\r\n%b\r\n0\r\n\r\n" % (len(PAYLOAD), PAYLOAD)
        assert send_slowly(connection, [*[b"5\r\n     \r\n" * 500] * 20, last]).status == 200


def stalls_after_a_fast_start(server, key):
    with connect(server) as connection:
        connection.sendall(head(server, key, length=10**6) + b" " * 900_000)
        reply = read_reply(connection)  # which gives up long before 900 kB's worth of time
        assert (reply.status, reply.headers["Connection"]) == (408, "close")


def uploads_slowly_without_a_key(server, key):
    with connect(server) as connection:
        connection.sendall(head(server, None, length=10**6))
        assert read_reply(connection).status == 401
        with pytest.raises(OSError):  # noqa: PT011
            send_slowly(connection, [b" " * 2500] * 100)


def begins_late(server, key):
    with connect(server) as connection:
        time.sleep(TIMEOUT * 0.55)
        connection.sendall(head(server, key))
        time.sleep(TIMEOUT * 0.55)
        connection.sendall(PAYLOAD)
        assert read_reply(connection).status == 200


def long_reply(connection, server, key):
    connection.sendall(head(server, key, start="POST /generate HTTP/1.1", length=len(PROMPT)))
    connection.sendall(PROMPT)
    reply = HTTPResponse(connection)
    reply.begin()
    return reply


def logged_code(server, reply):
    return server.await_log(rf"id={reply.headers['X-Request-ID']} .* status=200 code=(\S+)")[1]


def reads_slowly(server, key):
    with connect(server, receive_buffer=32_768) as connection:
        reply, body = long_reply(connection, server, key), b""
        while piece := reply.read(100_000):
            body += piece
            time.sleep(TIMEOUT / 10)
        assert ANSWER.encode() in body
        assert logged_code(server, reply) == "-"


def stops_reading(server, key):
    with connect(server, receive_buffer=32_768) as connection:
        reply = long_reply(connection, server, key)
        assert logged_code(server, reply) == "reply_cut"
        with pytest.raises((IncompleteRead, OSError)):
            reply.read()


def leaves_while_reading(server, key):
    with connect(server, receive_buffer=32_768) as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        (reply := long_reply(connection, server, key)).close()
    assert logged_code(server, reply) == "reply_cut"


def test_time_is_added_for_size_and_for_nothing_else(start, provider, iris_file):
    """Side by side, since they all spend their time waiting."""
    server = start(
        limits={"timeout_ms": int(TIMEOUT * 1000)},
        classifier=[{"path": "/predict", "checkpoint": str(iris_file)}],
        llm=[{"path": "/generate", "provider": "ollama", "model": "m", "base_url": provider.url}],
    )
    key = server.key(*UNLIMITED)
    callers = [uploads_slowly, uploads_chunks_slowly, stalls_after_a_fast_start, begins_late]
    callers += [uploads_slowly_without_a_key, reads_slowly, stops_reading, leaves_while_reading]
    with ThreadPoolExecutor(len(callers)) as pool:
        list(pool.map(lambda caller: caller(server, key), callers))
    assert "Traceback" not in server.log
