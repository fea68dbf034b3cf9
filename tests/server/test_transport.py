import json
import re
import socket
import sqlite3
import struct
import time
from contextlib import ExitStack, closing, suppress

import pytest

from tests.support.instance import ROW, UNLIMITED
from tests.support.raw import PAYLOAD, connect, exchange, head, read_reply, read_to_end
from tests.support.server import eventually, open_connections

CHUNKED = "Transfer-Encoding: chunked"


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def test_one_connection_carries_chunked_expecting_refused_and_pipelined_requests(start):
    server = start()
    key = server.key(*UNLIMITED)
    with connect(server) as connection:
        connection.sendall(head(server, key, CHUNKED, length=None) + chunk(PAYLOAD[:5]))
        connection.sendall(chunk(PAYLOAD[5:]) + chunk(b""))
        assert read_reply(connection).status == 200

        connection.sendall(head(server, key, "Expect: 100-continue"))
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(PAYLOAD)
        assert read_reply(connection).status == 200

        connection.sendall(head(server, "dk_wrong"))
        assert read_reply(connection).status == 401  # before the body was even sent
        connection.sendall(PAYLOAD)

        last = head(server, start="HEAD /health HTTP/1.1", length=None)
        last += head(server, key, "Connection: close") + PAYLOAD
        connection.sendall((head(server, key) + PAYLOAD) * 50 + last)
        received = read_to_end(connection)
    assert re.findall(rb"HTTP/1.1 (\d+)", received) == [b"200"] * 52
    assert b'"loaded"' not in received


def test_the_other_forms_of_a_request_that_http_allows(server):
    key, here = server.key(*UNLIMITED), f"127.0.0.1:{server.port}"
    for path in ("/health", "/ready", "/docs", "/docs/page.css", "/openapi.json", "/v1/models"):
        got, only_head = server.get(path), server.request("HEAD", path)
        assert (only_head.status_code, only_head.content) == (200, b"")
        assert only_head.headers["Content-Length"] == str(len(got.content))
    assert server.request("HEAD", "/predict", key).headers["Allow"] == "POST"

    def absolute(target, host):
        request = f"GET {target} HTTP/1.1\r\n" + (f"Host: {host}\r\n" if host else "") + "\r\n"
        return exchange(server, request.encode()).code_name

    assert absolute(f"HTTP://{here}/health", "ignored.example") is None
    assert absolute(f"http://{here}", here) == "not_found"
    assert absolute("http://other.example/health", here) == "invalid_host"
    assert absolute(f"http://user@{here}/health", here) == "invalid_host"
    assert absolute(f"http://{here}/health", None) == "invalid_host"

    with connect(server) as connection:
        connection.sendall(
            head(server, key, "Expect: 100-continue", start="POST /predict HTTP/1.0")
        )
        server.predict(key)  # by now the first request waits for its body
        connection.sendall(PAYLOAD)
        assert read_to_end(connection).startswith(b"HTTP/1.1 200")

    upgrade = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMA"]
    with connect(server) as connection:
        for _ in range(2):
            connection.sendall(head(server, key, *upgrade) + PAYLOAD + b"\r\n")
            assert b"virginica" in read_reply(connection).body


def test_nothing_follows_the_head_of_a_not_modified_reply(server):
    tag = server.get("/docs/page.css").headers["ETag"]
    request = {"start": "GET /docs/page.css HTTP/1.1", "length": None}
    with connect(server) as connection:
        connection.sendall(head(server, None, f"If-None-Match: {tag}", **request))
        connection.sendall(head(server, None, "Connection: close", **request))
        first, _, rest = read_to_end(connection).partition(b"\r\n\r\n")
    assert first.startswith(b"HTTP/1.1 304")
    assert b"Transfer-Encoding" not in first
    assert rest.startswith(b"HTTP/1.1 200")


def test_a_caller_that_vanishes_before_100_continue_is_no_internal_error(make_server):
    server = make_server(limits={"store_wait_ms": 10_000}).start()
    request = head(server, server.key(), "Expect: 100-continue")
    with closing(sqlite3.connect(server.database)) as database:
        database.execute("BEGIN IMMEDIATE")
        with connect(server) as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.sendall(request)
            server.get("/health")  # by now the request waits for the database
        eventually(lambda: not open_connections(server))
    assert server.await_log(r"route=predict status=(\d+)")[1] == "400"


def test_a_caller_that_closes_its_sending_half_still_gets_the_reply(server):
    time.sleep(1)  # so that /ready has to ask the store again
    for request in (
        head(server, start="GET /ready HTTP/1.1", length=None),
        head(server, server.key(), start="GET /v1/models HTTP/1.1", length=None),
        head(server, server.key()) + PAYLOAD,
    ):
        with connect(server) as connection:
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
            assert read_reply(connection).status == 200


def test_callers_that_vanish_while_they_wait_leave_nothing_behind(make_server):
    server = make_server(limits={"peer_connections": 50}).start()
    request = head(server, server.key(*UNLIMITED)) + PAYLOAD
    for _ in range(10):
        for connection in [connect(server) for _ in range(40)]:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            with connection, suppress(ConnectionError):
                connection.sendall(request * 2)
    eventually(lambda: not open_connections(server))
    assert server.stop() == 0  # which waits for every connection that the worker still counts
    assert "Traceback" not in server.log


def test_malformed_requests_get_our_envelope_and_nothing_is_repeated(server):
    key = server.key(*UNLIMITED)
    get = {"start": "GET /health HTTP/1.1", "length": None}
    cases = [
        (b"MARKER\r\n\r\n", "invalid_request"),
        (b"\x16\x03\x01MARKER\r\n\r\n", "invalid_request"),
        (b"GET /MARKER HTTP/9.9\r\n\r\n", "invalid_request"),
        (b"GET /health HTTP/1.1\r\n\r\n", "invalid_host"),
        (head(server, key, "MARKER : x"), "invalid_request"),
        (head(server, key, "Host: MARKER"), "invalid_request"),
        (head(server, key, CHUNKED), "invalid_request"),
        (head(server, key, "Content-Length: 3"), "invalid_request"),
        (head(server, key, length="-1"), "invalid_request"),
        (head(server, key, "Transfer-Encoding: MARKER", length=None), "invalid_request"),
        (head(server, key, CHUNKED, length=None) + b"MARKER\r\n", "invalid_request"),
        (head(server, key, "Authorization: Bearer MARKER") + PAYLOAD, "unauthorized"),
        (head(server, start=f"GET /{'a' * 8191} HTTP/1.1", length=None), "not_found"),
        (head(server, start=f"GET /{'a' * 8192} HTTP/1.1", length=None), "target_too_long"),
        (head(server, start=f"GET /{'MARKER' * 1900} HTTP/1.1", length=None), "target_too_long"),
        (head(server, None, "X: " + "a" * 8189, **get), None),
        (head(server, None, "X: " + "MARKER" * 1365, **get), "headers_too_large"),
        (head(server, None, *["X: a"] * 98, **get), None),
        (head(server, None, *["X: MARKER"] * 99, **get), "headers_too_large"),
        (b"GET / HTTP/1.1\r\nX: " + b"MARKER" * 100_000, "headers_too_large"),
    ]
    for request, expected in cases:
        reply = exchange(server, request)
        assert reply.code_name == expected, request[:200]
        assert b"MARKER" not in reply.body
        assert reply.headers["X-Request-ID"] in server.log
    assert "MARKER" not in server.log


def test_a_50_mb_body_is_refused_at_once_and_costs_no_memory(start):
    server = start()
    key = server.key(*UNLIMITED)
    server.predict(key)
    worker, megabyte = server.workers[0], b" " * 2**20
    before = peak = worker.memory_info().rss
    for opening, piece in [
        (head(server, key, length=50 * 2**20), megabyte),
        (head(server, key, CHUNKED, length=None) + chunk(megabyte + b" "), chunk(megabyte)),
    ]:
        with connect(server) as connection:
            connection.sendall(opening)
            assert read_reply(connection).code_name == "body_too_large"
            for _ in range(49):
                connection.sendall(piece)
                peak = max(peak, worker.memory_info().rss)
    # A client that reads only after it has sent everything gets the answer too.
    json_type = {"Content-Type": "application/json"}
    assert server.post("/predict", key, data=megabyte * 50, headers=json_type).status_code == 413
    assert max(peak, worker.memory_info().rss) - before < 20 * 2**20


def test_200_stallers_hold_nobody_up_and_are_all_cut_off(start):
    server = start(limits={"timeout_ms": 4000})
    key = server.key(*UNLIMITED)
    big = json.dumps({"inputs": [ROW] * 256}).encode()
    stalls = {
        "handshake": None,
        "headers": head(server, key)[:40],
        "body": head(server, key) + PAYLOAD[:5],
        "never reads": (head(server, key, length=len(big)) + big) * 4,
        "never closes": head(server, key, "Connection: close") + PAYLOAD,
    }
    with ExitStack() as stack:
        for data in [*stalls.values()] * 40:
            staller = connect(server, "127.0.0.2", handshake=data is not None, receive_buffer=2048)
            stack.enter_context(staller).sendall(data or b"")
        assert server.predict(key).ok
        assert len(open_connections(server)) > 40  # so that answer did not wait for them
        eventually(lambda: not open_connections(server), seconds=30)
    assert "Traceback" not in server.log


@pytest.mark.parametrize("sent_at_once", [1, -20], ids=["headers", "body"])
def test_a_trickle_does_not_renew_the_deadline(start, sent_at_once):
    server = start(limits={"timeout_ms": 400})
    request = head(server, server.key()) + PAYLOAD
    with connect(server) as connection:
        connection.sendall(request[:sent_at_once])
        with suppress(OSError):
            for byte in request[sent_at_once:][:15]:
                time.sleep(0.1)
                connection.sendall(bytes([byte]))
                if "status=408" in server.log:
                    break
        assert "status=408 code=request_timeout" in server.log
        eventually(lambda: not open_connections(server), seconds=5)


def test_a_reader_that_stops_is_cut_off_and_buffers_little(start):
    server = start(limits={"timeout_ms": 1000, "peer_gets_per_minute": 10**6})
    request = head(server, start="GET /openapi.json HTTP/1.1", length=None)
    with connect(server, receive_buffer=2048) as connection:
        connection.sendall(request * 1000)
        eventually(lambda: "status=200" in server.log and not open_connections(server), seconds=15)
    assert server.log.count("status=200") < 1000


def test_a_marker_reaches_no_log_error_or_database_file(start):
    server, marker = start(), "zqMARKERzq"
    key = server.key(*UNLIMITED)
    replies = [
        server.predict(f"dk_{marker}"),
        server.get(f"/v1/me?{marker}={marker}", key),
        server.get(f"/{marker}", headers={"User-Agent": marker, "X-Request-ID": marker}),
        server.request(marker.upper(), "/predict"),
        server.post("/predict", key, json={"inputs": [[marker] * 4]}),
        server.post("/predict", key, json={"inputs": [{marker: 1}]}),
        server.post("/predict", key, json={"inputs": [[123456.789] * 4]}),
        *(
            server.predict(key, headers={name: marker})
            for name in ("Host", "Origin", "Content-Type", "Content-Encoding", "X-Forwarded-For")
        ),
    ]
    written = [server.log, *(f"{reply.headers}{reply.text}" for reply in replies)]
    written += [path.read_text("latin-1") for path in server.folder.glob("access.sqlite3*")]
    for text in written:
        assert not re.search(f"(?i){marker}|{key[3:]}|123456\\.789", text)
    assert server.log.count(" status=") == len(replies)


def test_a_token_right_or_wrong_reaches_no_log_reply_or_database_file(make_server):
    token = "zqMARKERzq" * 4
    server = make_server(access={"token": "env:TOKEN"}).start(env={"TOKEN": token})
    replies = [server.predict(token), server.predict(token[:-1]), server.get("/health", token[1:])]
    assert [reply.status_code for reply in replies] == [200, 401, 401]
    written = [server.log, *(f"{reply.headers}{reply.text}" for reply in replies)]
    written += [path.read_text("latin-1") for path in server.folder.glob("access.sqlite3*")]
    assert "MARKER" not in "".join(written)
