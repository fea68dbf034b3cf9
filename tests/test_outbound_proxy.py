"""HTTPS_PROXY, with a proxy on loopback that leads every tunnel to one test server."""

import select
import socket
import time
from base64 import b64encode

import pytest
import trustme

from doorkeep.errors import ConfigError
from doorkeep.outbound import Destination
from doorkeep.outbound.proxy import proxy_for
from tests.models.llm import samples
from tests.test_outbound import call_to, fetch, problem_of, tls_for
from tests.upstream import Exchange, playing, refusing_url
from tests.webapp.llm.calls import HI, route

HOST = "provider.localhost"


class Tunnel(Exchange):
    def do_CONNECT(self):
        proxy = self.server
        proxy.received.append((self.path, self.headers["Proxy-Authorization"]))
        self.drop()
        if proxy.status is None:
            self.hold()
            return
        self.begin(proxy.status, {"Content-Length": 0})
        with socket.create_connection(("127.0.0.1", proxy.target_port)) as onward:
            other = {onward: self.connection, self.connection: onward}
            while readable := select.select(list(other), [], [], 5)[0]:
                if not (data := readable[0].recv(65_536)):
                    return
                proxy.carried += data
                other[readable[0]].sendall(data)


@pytest.fixture
def provider(monkeypatch):
    authority = trustme.CA()
    with authority.cert_pem.tempfile() as path, playing(tls_for(authority, HOST)) as server:
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", path)
        server.url = f"https://{HOST}:{server.server_port}"
        yield server


@pytest.fixture(autouse=True)
def proxy(provider, monkeypatch):
    for name in ("https_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with playing() as proxy:
        proxy.RequestHandlerClass = Tunnel
        proxy.status, proxy.target_port, proxy.carried = 200, provider.server_port, b""
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//lab:p%40ss@"))
        yield proxy


def test_a_route_reaches_its_provider_through_one_encrypted_tunnel(make_server, provider, proxy):
    provider.replies(samples.whole("openai"))
    server = make_server(llm=[route(provider.url, api_key="env:PROVIDER_KEY")])
    key = server.start(env={"PROVIDER_KEY": "sk-MARKER"}).key()
    assert [server.post("/generate", key, json=HI).json()["text"] for _ in "ab"] == ["Hello"] * 2
    login = f"Basic {b64encode(b'lab:p@ss').decode()}"
    assert proxy.received == [(f"{HOST}:{provider.server_port}", login)]
    assert b"MARKER" not in proxy.carried
    assert "Proxy-Authorization" not in provider.received[0].headers


def test_the_server_behind_the_tunnel_is_verified(provider):
    assert fetch(call_to(provider.url))[0] == 200
    assert problem_of(call_to(provider.url.replace("provider.", "other."))) == "tls"


def test_a_proxy_that_refuses_is_down_or_stalls_is_told_from_the_provider(
    provider, proxy, monkeypatch
):
    proxy.status = 407
    assert (problem_of(call := call_to(provider.url)), call.sent) == ("proxy", False)
    proxy.status, began = None, time.monotonic()
    assert problem_of(call_to(provider.url, timeout=0.2)) == "timeout"
    assert time.monotonic() - began < 10
    with refusing_url() as url:
        monkeypatch.setenv("HTTPS_PROXY", url)
        assert problem_of(call_to(provider.url)) == "proxy"


@pytest.mark.parametrize(
    ("url", "no_proxy", "is_proxied"),
    [
        (f"https://{HOST}", "", True),
        (f"https://{HOST}", "other.localhost", True),
        (f"https://{HOST}", f"other.localhost, {HOST}", False),
        (f"https://api.{HOST}", f".{HOST}", False),
        (f"https://{HOST}", "*", False),
        (f"http://{HOST}", "", False),
        ("https://127.0.0.2", "", False),
        ("https://localhost", "", False),
    ],
)
def test_no_proxy_and_this_machine_are_reached_directly(monkeypatch, url, no_proxy, is_proxied):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert bool(proxy_for(url)) == is_proxied


@pytest.mark.parametrize(
    "value", ["socks5://a:hunter2@127.0.0.1:9", "http://a:hunter2@localhost:x"]
)
def test_a_proxy_that_cannot_be_used_stops_the_start_and_is_not_quoted(monkeypatch, value):
    monkeypatch.setenv("HTTPS_PROXY", value)
    with pytest.raises(ConfigError, match="HTTPS_PROXY must be") as caught:
        Destination(f"https://{HOST}", {})
    assert "hunter2" not in str(caught.value)
