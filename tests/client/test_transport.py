import ssl

import pytest
import trustme

from doorkeep.client import (
    Client,
    ClientError,
    ConnectionFailed,
    RateLimited,
    Unavailable,
    UnexpectedReply,
)
from tests.upstream import playing, refusing_url

ANSWER = {"predictions": [0], "probabilities": [[1, 0]], "labels": ["a"]}


@pytest.fixture
def stand_in(provider):
    provider.reset()
    provider.replies(ANSWER)
    return provider


def refuse(stand_in, status, *pauses):
    """Refuse once for each pause, and then answer."""
    left = list(pauses)
    refusal = {"error": {"code": "any", "message": "later"}}
    stand_in.script = lambda exchange: (
        exchange.reply(refusal, status, {"Retry-After": left.pop(0)})
        if left
        else exchange.reply(ANSWER)
    )


@pytest.mark.parametrize("status", [429, 503])
def test_it_waits_as_long_as_it_is_asked_to(stand_in, status):
    refuse(stand_in, status, 41, 2)
    slept = []
    assert Client(stand_in.url, sleep=slept.append).predict("/p", [[1]]).labels == ["a"]
    assert slept == [41, 2]


@pytest.mark.parametrize(
    ("status", "pauses", "error", "expected"),
    [
        (429, [50, 50, 50], RateLimited, [50, 50]),
        (429, [3600], RateLimited, []),
        (429, ["soon"], RateLimited, []),
        (503, [1] * 9, Unavailable, [1, 1, 1]),
    ],
)
def test_it_does_not_wait_without_end(stand_in, status, pauses, error, expected):
    refuse(stand_in, status, *pauses)
    slept = []
    with pytest.raises(error):
        Client(stand_in.url, sleep=slept.append).predict("/p", [[1]])
    assert slept == expected


@pytest.mark.parametrize(
    ("body", "status"), [(b"", 307), (b"<h1>Bad gateway</h1>", 502), ({}, 200), (b'"\xff"', 200)]
)
def test_a_redirect_or_another_services_reply_is_an_error(stand_in, body, status):
    stand_in.replies(body, status, {"Location": f"{stand_in.url}/elsewhere"})
    with pytest.raises(UnexpectedReply):
        Client(stand_in.url, "dk_secret").predict("/p", [[1]])
    assert len(stand_in.received) == 1


def test_meanwhile_runs_once_when_the_whole_request_has_arrived(stand_in):
    refuse(stand_in, 429, 1)
    seen = []

    def meanwhile():
        stand_in.await_calls()
        seen.append(stand_in.received[0].json)

    Client(stand_in.url, sleep=lambda _: None).predict("/p", [[1]], meanwhile=meanwhile)
    assert seen == [{"inputs": [[1]]}]
    assert [call.json for call in stand_in.received] == seen * 2


def test_no_answer_is_one_plain_error(stand_in):
    with refusing_url() as url, pytest.raises(ConnectionFailed, match="Connection refused"):
        Client(url).models()
    stand_in.script = lambda exchange: exchange.hold()
    with pytest.raises(ConnectionFailed, match="timed out"):
        Client(stand_in.url, timeout=0.05).predict("/p", [[1]])


def test_the_key_is_neither_replaced_by_netrc_nor_sent_to_a_proxy(stand_in, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password mine")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with refusing_url() as proxy:
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "other.invalid")
        Client(stand_in.url, "dk_secret").predict("/p", [[1]])
    assert stand_in.received[0].headers["Authorization"] == "Bearer dk_secret"


def test_a_private_certificate_is_trusted_only_when_named(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with playing(context) as secure:
        secure.replies(ANSWER)
        with pytest.raises(ConnectionFailed, match="certificate"):
            Client(secure.url).predict("/p", [[1]])
        assert Client(secure.url, ca_file=tmp_path / "ca.pem").predict("/p", [[1]]).labels == ["a"]


@pytest.mark.parametrize(
    "url", ["http://api.invalid", "api.invalid", "https://me:secret@api.invalid", "http://[", ""]
)
def test_an_unsafe_or_broken_address_is_refused_before_any_call(url):
    with pytest.raises(ClientError, match="https://") as raised:
        Client(url)
    assert "secret" not in str(raised.value)


def test_a_broken_key_or_path_is_not_sent(stand_in):
    with pytest.raises(ClientError, match="Copy it again") as raised:
        Client(stand_in.url, "dk_sec\nret").predict("/p", [[1]])
    assert "dk_sec" not in str(raised.value)
    with pytest.raises(ClientError, match="not a route's path"):
        Client(stand_in.url).predict("p", [[1]])
    assert not stand_in.received
