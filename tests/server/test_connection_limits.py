import select
from contextlib import ExitStack, suppress

import pytest

from tests.support.instance import UNLIMITED
from tests.support.raw import PAYLOAD, connect, head, read_reply
from tests.support.server import DOORKEEP, eventually, open_connections


@pytest.fixture
def keep():
    with ExitStack() as stack:
        yield stack.enter_context


def status_on(connection, server, key):
    with suppress(ConnectionError):
        connection.sendall(head(server, key) + PAYLOAD)
        return read_reply(connection).status
    return None


def test_admitted_callers_are_limited_per_peer_and_in_all_but_not_as_a_proxy(make_server):
    limits = {"connections": 8, "peer_connections": 2}
    server = make_server(limits=limits, server={"trusted_proxies": ["127.0.0.9"]}).start()
    key = server.key(*UNLIMITED)
    with ExitStack() as stack:

        def status_from(source):
            return status_on(stack.enter_context(connect(server, source)), server, key)

        assert [status_from("127.0.0.2") for _ in range(3)] == [200, 200, None]
        assert [status_from("127.0.0.9") for _ in range(7)] == [200] * 6 + [None]
    eventually(lambda: not open_connections(server))
    assert server.get("/health", source="127.0.0.2").ok


def test_when_all_are_taken_the_oldest_without_a_key_makes_room(start, keep):
    server = start(limits={"connections": 8, "peer_connections": 4, "timeout_ms": 60_000})
    key = server.key(*UNLIMITED)
    oldest = keep(connect(server))
    assert status_on(oldest, server, key) == 200
    wrong_key, trickling = keep(connect(server, "127.0.0.2")), keep(connect(server, "127.0.0.2"))
    assert status_on(wrong_key, server, "dk_wrong") == 401
    trickling.sendall(b"POST /pre")
    silent = [keep(connect(server, f"127.0.0.{3 + n % 4}", handshake=False)) for n in range(12)]
    assert server.predict(key).ok
    assert status_on(oldest, server, key) == 200
    strangers = [wrong_key, trickling, *silent]
    eventually(lambda: select.select(strangers, [], [], 0)[0] == strangers[:-6])
    assert "Closing connections without a key" in server.log
    assert server.stop() == 0
    assert "Traceback" not in server.log


def test_few_descriptors_lower_the_limit_and_break_nothing(make_server, keep):
    few_descriptors = ["sh", "-c", 'ulimit -n 128; exec "$@"', "sh"]
    server = make_server().start([*few_descriptors, *DOORKEEP, "serve", "--port", 0])
    for _ in range(200):
        keep(connect(server, "127.0.0.2"))
    assert server.get("/docs").ok
    assert server.predict(server.key()).ok
    assert server.log.count("room for 64 connections, not the 1024 of limits.connections") == 1
    assert "Cannot accept" not in server.log
