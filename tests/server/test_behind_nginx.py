import tomllib

import pytest

from tests.server.nginx import NGINX, running_nginx
from tests.support.instance import FORM
from tests.support.manual import examples
from tests.support.raw import add_tls
from tests.support.server import Server, free_port

HOST = {"Host": "api.lab.example"}

pytestmark = pytest.mark.skipif(NGINX is None, reason="nginx is not installed")


@pytest.fixture
def proxy(make_server, prepare):
    """The manual's two recipes, with only ports and paths changed."""
    (settings,) = [text for text in examples("docs/deployment.md", "toml") if "proxies" in text]
    backend = make_server(**tomllib.loads(settings)).start()
    front = add_tls(prepare(Server, {}))
    address = f"127.0.0.1:{free_port()}"
    front.url, front.backend = f"https://{address}", backend
    with running_nginx(front.folder, address, f"127.0.0.1:{backend.port}"):
        yield front


def apply(proxy, source, **headers):
    headers = {**HOST, "Origin": "https://api.lab.example", **headers}
    return proxy.post("/v1/access-requests", json=FORM, source=source, headers=headers).status_code


def test_fifty_applicants_behind_nginx_have_separate_quotas(proxy):
    assert [apply(proxy, f"127.0.1.{number}") for number in range(1, 51)] == [201] * 50
    assert proxy.predict(proxy.backend.key(), headers=HOST).json()["labels"] == ["virginica"]


def test_a_callers_own_forwarded_header_buys_nothing(proxy):
    forged = [
        {"X-Forwarded-For": f"203.0.113.{n}", "X_Forwarded_For": f"192.0.2.{n}"} for n in range(5)
    ]
    assert [apply(proxy, "127.0.1.1", **each) for each in forged] == [201] * 3 + [429] * 2


def test_a_large_body_is_refused_in_our_envelope(proxy):
    headers = {**HOST, "Content-Type": "application/json"}
    reply = proxy.post("/predict", proxy.backend.key(), data=b" " * 5_000_000, headers=headers)
    assert reply.json()["error"]["code"] == "body_too_large"
