import socket
import ssl
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import trustme

import doorkeep
from doorkeep.client.errors import ClientError
from doorkeep.outbound import CallFailed, Destination, StillWaiting
from doorkeep.outbound import destination as outbound
from tests.support.server import eventually
from tests.upstream import PATIENCE, Exchange, playing, refusing_url


@pytest.fixture
def upstream():
    with playing() as server:
        yield server


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def trusted(authority, monkeypatch):
    with authority.cert_pem.tempfile() as path:
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", path)
        yield


def tls_for(authority, host):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(host).configure_cert(context)
    return context


@pytest.fixture(params=["http", "https"])
def either(request, authority, trusted):
    with playing(tls_for(authority, "127.0.0.1") if request.param == "https" else None) as server:
        yield server


def call_to(target, timeout=PATIENCE, limit=1000):
    destination = target if isinstance(target, Destination) else Destination(target, {})
    return destination.call(b"hello", timeout=timeout, max_reply_bytes=limit)


def fetch(call):
    return call.send().status_code, call.read_all()


def problem_of(call):
    with pytest.raises(CallFailed) as failure:
        fetch(call)
    assert "127.0.0.1" not in "".join(traceback.format_exception(failure.value))
    return failure.value.problem


def test_calls_in_a_row_share_one_connection(either):
    either.replies(b"fine", headers={"Set-Cookie": "a=b"})
    destination = Destination(f"{either.url}/hook?x=1", {"X-Token": "t"})
    for _ in range(3):
        call = call_to(destination)
        assert fetch(call) == (200, b"fine")
        call.cancel()
    last = either.received[-1]
    assert (last.path, last.body, last.headers["X-Token"]) == ("/hook?x=1", b"hello", "t")
    assert "Cookie" not in last.headers
    assert last.headers["Host"] == either.url.partition("//")[2]
    assert len({received.port for received in either.received}) == 1


def test_a_chunked_reply_leaves_its_connection_usable(upstream):
    upstream.streams(b"fi", b"ne")
    destination = Destination(upstream.url, {})
    assert fetch(call_to(destination)) == fetch(call_to(destination)) == (200, b"fine")
    assert upstream.received[0].port == upstream.received[1].port


def test_a_connection_left_idle_is_not_trusted_again(upstream, monkeypatch):
    monkeypatch.setattr(outbound, "_REUSE_SECONDS", 0)
    destination = Destination(upstream.url, {})
    fetch(call_to(destination))
    fetch(call_to(destination))
    assert upstream.received[0].port != upstream.received[1].port


def test_a_connection_that_the_server_closed_is_not_used_again(either):
    either.script = lambda exchange: (exchange.reply(b"fine"), exchange.drop())
    destination = Destination(either.url, {})
    assert fetch(call_to(destination)) == (200, b"fine")
    eventually(lambda: not destination._idle[0][1].is_idle)
    assert fetch(call_to(destination)) == (200, b"fine")


def test_a_refusal_that_comes_before_the_body_is_sent_is_read():
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        destination = Destination(f"http://127.0.0.1:{listener.getsockname()[1]}", {})
        call = destination.call(b" " * 2**25, timeout=PATIENCE, max_reply_bytes=9)
        waiting = pool.submit(fetch, call)
        with listener.accept()[0] as refusing:
            refusing.recv(1)
            refusing.sendall(b"HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n")
        assert waiting.result(PATIENCE) == (413, b"")


def test_what_is_not_http_is_a_failure(upstream):
    upstream.script = lambda exchange: (exchange.wfile.write(b"SSH-2.0\r\n"), exchange.drop())
    assert problem_of(call_to(upstream.url)) == "broken"


@pytest.mark.parametrize(
    ("content", "reason"), [(None, "No such file"), ("", "as PEM"), ("not PEM", "as PEM")]
)
def test_a_wrong_file_of_authorities_is_named(tmp_path, monkeypatch, content, reason):
    bundle = tmp_path / "authority.pem"
    if content is not None:
        bundle.write_text(content)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(bundle))
    expected = f"authority.pem, which REQUESTS_CA_BUNDLE .*{reason}"
    with pytest.raises(doorkeep.ConfigError, match=expected):
        Destination("https://127.0.0.1:1", {})
    with pytest.raises(ClientError, match=expected):
        doorkeep.Client("https://127.0.0.1:1", "key")
    Destination("http://127.0.0.1:1", {})


def test_a_wrong_file_of_authorities_stops_the_start(make_server):
    route = {"path": "/ask", "provider": "ollama", "model": "m", "base_url": "https://127.0.0.1:1"}
    output = make_server(llm=[route]).failure(env={"REQUESTS_CA_BUNDLE": "missing.pem"})
    assert "Cannot use missing.pem, which REQUESTS_CA_BUNDLE names" in output


def test_a_redirect_is_not_followed(upstream):
    upstream.replies(b"", 307, {"Location": f"{upstream.url}/elsewhere"})
    assert fetch(call_to(upstream.url)) == (307, b"")
    assert len(upstream.received) == 1


def test_a_dropped_call_is_not_repeated(upstream):
    upstream.script = Exchange.drop
    call = call_to(upstream.url)
    assert (problem_of(call), call.sent, len(upstream.received)) == ("broken", True, 1)


def test_netrc_is_ignored_and_plain_http_takes_no_proxy(upstream, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login a password b")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("no_proxy", "")
    with playing() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        fetch(call_to(upstream.url))
    assert not proxy.received
    assert "Authorization" not in upstream.received[0].headers


def test_a_refused_connection_sent_nothing():
    with refusing_url() as url:
        call = call_to(url)
        assert (problem_of(call), call.sent) == ("unreachable", False)


def test_an_unknown_authority_gets_nothing():
    with playing(tls_for(trustme.CA(), "127.0.0.1")) as server:
        call = call_to(server.url)
        assert (problem_of(call), call.sent, server.received) == ("tls", False, [])


def test_a_certificate_for_another_host_gets_nothing(authority, trusted):
    with playing(tls_for(authority, "other.example")) as server:
        call = call_to(server.url)
        assert (problem_of(call), call.sent, server.received) == ("tls", False, [])


@pytest.mark.parametrize(
    "opening",
    [
        b"HTTP/1.1 200 OK\r\nX-Slow: ",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n",
    ],
)
def test_a_trickle_does_not_stretch_the_deadline(either, opening):
    def trickle(exchange):
        exchange.wfile.write(opening)
        for _ in range(500):
            exchange.wfile.write(b"0")
            either.let_go.wait(0.02)
        exchange.drop()

    either.script = trickle
    assert problem_of(call_to(either.url, timeout=0.15)) == "timeout"


def test_a_reply_may_fill_its_limit_but_not_pass_it(upstream):
    upstream.replies(b"x" * 1000)
    assert fetch(call_to(upstream.url, limit=1000)) == (200, b"x" * 1000)
    assert problem_of(call_to(upstream.url, limit=999)) == "too_large"


def plays(upstream, data):
    upstream.script = lambda exchange: (exchange.wfile.write(data), exchange.drop())
    return call_to(upstream.url)


@pytest.mark.parametrize(
    "data",
    [
        b"HTTP/1.0 200 OK\r\n\r\nfine",
        b"HTTP/1.1 103 Early Hints\r\nContent-Length: 0\r\n\r\nHTTP/1.1 200 OK\r\n\r\nfine",
        b"HTTP/1.1 200\r\ntransfer-encoding: Chunked\r\n\r\n4;a=b\r\nfine\r\n0\r\nX: y\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nfineHTTP/1.1 500 No\r\n\r\nmore",
    ],
)
def test_a_body_is_found_however_it_is_framed(upstream, data):
    assert fetch(plays(upstream, data)) == (200, b"fine")


@pytest.mark.parametrize(
    "rest",
    [
        b"Transfer-Encoding: chunked\r\n\r\n4\r\nfine\r\n",
        b"Transfer-Encoding: chunked\r\n\r\n4\r\nfine\r\nno size\r\n",
        b"X-Long: " + b"x" * 400_000 + b"\r\n\r\n",
    ],
    ids=["no last chunk", "bad chunk", "endless header"],
)
def test_a_reply_that_is_badly_framed_is_a_failure(upstream, rest):
    assert problem_of(plays(upstream, b"HTTP/1.1 200 OK\r\n" + rest)) == "broken"


def test_a_wait_that_is_broken_off_goes_on_where_it_was(either):
    def halves(exchange):
        exchange.begin()
        exchange.chunk(b"fi")
        exchange.hold()
        exchange.chunk(b"ne")
        exchange.chunk(b"")

    either.script, call = halves, call_to(either.url)
    assert call.send().status_code == 200
    with pytest.raises(StillWaiting):
        call.read_all(time.monotonic() + 0.05)
    either.let_go.set()
    assert (fetch(call), len(either.received)) == ((200, b"fine"), 1)


def test_large_bodies_pass_whole_in_both_directions(either):
    data = bytes(range(256)) * 2**15
    either.replies(data)
    call = Destination(either.url, {}).call(data, timeout=PATIENCE, max_reply_bytes=len(data))
    assert (fetch(call), either.received[0].body) == ((200, data), data)


def test_a_body_cut_short_is_a_failure(upstream):
    upstream.script = lambda e: (e.begin(200, {"Content-Length": 9}), e.wfile.write(b"x"), e.drop())
    assert problem_of(call_to(upstream.url)) == "broken"


@pytest.mark.parametrize("headers", [None, {"Content-Length": 9}, {"Connection": "close"}])
def test_cancelling_hangs_up_and_frees_the_waiting_thread(either, headers):
    either.script = lambda exchange: (headers and exchange.begin(200, headers), exchange.hold())
    call = call_to(either.url, timeout=600)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(problem_of, call)
        either.await_calls()
        call.cancel()
        assert waiting.result(PATIENCE) == "cancelled"
    either.await_hang_ups()


def test_cancelling_ends_a_handshake_that_gets_no_answer():
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        call = call_to(f"https://127.0.0.1:{listener.getsockname()[1]}", timeout=600)
        waiting = pool.submit(problem_of, call)
        with listener.accept()[0] as silent:
            silent.recv(1)
            call.cancel()
            assert (waiting.result(PATIENCE), call.sent) == ("cancelled", False)


def test_a_call_cancelled_before_it_starts_sends_nothing(upstream):
    call = call_to(upstream.url)
    call.cancel()
    assert (problem_of(call), call.sent, upstream.received) == ("cancelled", False, [])


def test_cancelling_a_finished_call_spares_the_next_one_on_its_connection(upstream):
    destination = Destination(upstream.url, {})
    fetch(first := call_to(destination))
    upstream.script = lambda exchange: exchange.hold() and exchange.reply(b"second")
    with ThreadPoolExecutor() as pool:
        second = pool.submit(fetch, call_to(destination))
        upstream.await_calls(2)
        first.cancel()
        upstream.let_go.set()
        assert second.result(PATIENCE) == (200, b"second")


def test_calls_cancelled_between_reads_leave_no_socket_open(upstream):
    upstream.script = lambda exchange: (exchange.begin(), exchange.chunk(b"a"), exchange.hold())
    calls = [call_to(upstream.url) for _ in range(5)]
    for call in calls:
        call.send()
        assert call.read_some() == b"a"
        call.cancel()
    upstream.await_hang_ups(5)
    remotes = [connection.raddr for connection in psutil.Process().net_connections()]
    assert upstream.server_address not in remotes
