import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.config.service import OWN_PATHS, Server
from doorkeep.webapp.peers import Peers
from doorkeep.webapp.warning_log import WarningLog
from tests.support.instance import FORM

TOKEN = "t" * 32
PROXIED = {"hostnames": ["API.lab.example", "2001:db8::1"], "trusted_proxies": ["127.0.0.2"]}


def code(reply):
    return reply.json.get("error", {}).get("code", reply.status_code)


def test_every_blueprint_has_a_guard_and_every_route_a_blueprint(make_site, monkeypatch):
    monkeypatch.setenv("METRICS", TOKEN)
    app = make_site(server={"metrics_token": "env:METRICS"}).app
    for rule in app.url_map.iter_rules():
        assert len(app.before_request_funcs[rule.endpoint.partition(".")[0]]) == 1
        path = rule.rule.removesuffix("/{name}")
        assert path in OWN_PATHS or path == "/predict" or "." in path or path.startswith("/v2")


def test_checks_run_in_order(make_site):
    site = make_site(limits={"body_bytes": 1024})
    spent, key = site.key("--rpm", "1"), site.key()
    site.predict(spent)
    request = {"path": "/nope", "key": None, "data": "x" * 2000}
    headers = {"Host": "evil.example", "Origin": "https://evil.example"}
    steps = [
        ("invalid_host", lambda: headers.pop("Host")),
        ("origin_rejected", lambda: headers.pop("Origin")),
        ("not_found", lambda: request.update(path="/predict")),
        ("unauthorized", lambda: request.update(key=spent)),
        ("rate_limited", lambda: request.update(key=key)),
        ("unsupported_media_type", lambda: headers.update({"Content-Type": "application/json"})),
        ("body_too_large", lambda: request.update(data="x")),
        ("invalid_json", lambda: None),
    ]
    for expected, fix in steps:
        assert code(site.post(headers=headers, **request)) == expected
        fix()


@pytest.mark.parametrize(
    ("host", "accepted"),
    [
        ("127.0.0.1:8000", True),
        ("LOCALHOST:8000", True),
        ("api.lab.example", True),
        ("api.lab.example.:444", True),
        ("[2001:DB8:0::1]:9", True),
        ("127.0.0.1", False),
        ("localhost:8001", False),
        ("127.0.0.2:8000", False),
        ("x.api.lab.example", False),
        ("api.lab.example@evil.example", False),
        ("api.lab.example:80,evil.example", False),
        ("", False),
    ],
)
def test_host_is_the_listener_or_a_configured_name(make_site, host, accepted):
    site = make_site(server=PROXIED)
    reply = site.get("/health", base_url="http://127.0.0.1:8000", headers={"Host": host})
    assert code(reply) == (200 if accepted else "invalid_host")


@pytest.mark.parametrize(
    ("host", "origin", "source", "accepted"),
    [
        ("localhost", "http://localhost", "127.0.0.1", True),
        ("api.lab.example", "https://api.lab.example", "127.0.0.1", True),
        ("api.lab.example", "https://api.lab.example:8443", "127.0.0.2", True),
        ("localhost", "https://api.lab.example", "127.0.0.2", True),
        ("localhost", "https://api.lab.example", "127.0.0.1", False),
        ("localhost", "http://api.lab.example", "127.0.0.2", False),
        ("localhost", "http://localhost:3000", "127.0.0.1", False),
        ("localhost", "https://localhost", "127.0.0.1", False),
        ("api.lab.example", "https://evil.example", "127.0.0.2", False),
        ("localhost", "null", "127.0.0.1", False),
    ],
)
def test_only_the_services_own_origin_is_accepted(make_site, host, origin, source, accepted):
    headers = {"Host": host, "Origin": origin}
    reply = make_site(server=PROXIED).get("/health", headers=headers, source=source)
    assert code(reply) == (200 if accepted else "origin_rejected")
    assert not [name for name, _ in reply.headers if name.startswith(("Access-Control", "Set-"))]


def test_only_the_exact_path_and_method_match(site):
    for target in ("/health/", "/Health", "/%68ealth", "/health?x=1", "/v1//models", "/metrics"):
        assert code(site.get(target)) == "not_found", target
    for method in ("POST", "OPTIONS", "PUT"):
        reply = site.request(method, "/health")
        assert (reply.status_code, reply.headers["Allow"]) == (405, "GET, HEAD")


def test_every_reply_has_a_fresh_request_id(site):
    replies = [site.get(path, headers={"X-Request-ID": "mine"}) for path in ("/health", "/nope")]
    assert len({"mine", *(reply.headers["X-Request-ID"] for reply in replies)}) == 3
    assert site.predict().headers["WWW-Authenticate"] == "Bearer"


def test_another_server_cannot_expose_the_app_over_plain_http(site):
    assert code(site.get("/health", source="203.0.113.9")) == "invalid_request"
    assert code(site.get("/health", source="203.0.113.9", base_url="https://localhost")) == 200


def test_a_probe_behind_an_ingress_needs_no_host_but_is_no_way_in_for_a_page(make_site):
    site = make_site(server={**PROXIED, "behind_ingress": True})
    stranger = {"source": "203.0.113.9", "environ_overrides": {"HTTP_HOST": ""}}
    assert code(site.get("/ready", **stranger)) == 200
    page = {"Origin": "https://api.lab.example"}
    assert code(site.get("/ready", headers=page, **stranger)) == "origin_rejected"


def test_the_setting_to_change_is_logged_once(site, caplog):
    for _ in range(2):
        site.get("/health", headers={"Host": "MARKER.example"})
        site.get("/v1/models", headers={"X-Forwarded-For": "203.0.113.9"})
    assert caplog.text.count("server.hostnames") == caplog.text.count("server.trusted_proxies") == 1
    assert "marker" not in caplog.text.lower()


def peer(remote, forwarded_for=None):
    proxies = Server(trusted_proxies=("127.0.0.1", "10.0.0.0/8")).proxy_networks()
    headers = {} if forwarded_for is None else {"HTTP_X_FORWARDED_FOR": forwarded_for}
    return Peers(proxies, WarningLog()).of({"REMOTE_ADDR": remote, **headers})


@pytest.mark.parametrize(
    ("remote", "forwarded_for", "expected"),
    [
        ("198.51.100.7", "203.0.113.9", "198.51.100.7"),
        ("127.0.0.1", "192.0.2.1, 203.0.113.9, 10.1.2.3", "203.0.113.9"),
        ("::ffff:127.0.0.1", "203.0.113.9:4711", "203.0.113.9"),
        ("127.0.0.1", "::ffff:203.0.113.9", "203.0.113.9"),
        ("127.0.0.1", "[2001:db8:1:2::9]:4711", "2001:db8:1:2::/64"),
        ("127.0.0.1", "203.0.113.9, unknown", "127.0.0.1"),
        ("2001:db8:1:2:aaaa::1", None, "2001:db8:1:2::/64"),
    ],
)
def test_the_peer_is_the_rightmost_untrusted_address(remote, forwarded_for, expected):
    assert peer(remote, forwarded_for) == expected


@given(st.text() | st.ip_addresses().map(str))
def test_nothing_a_caller_writes_changes_its_peer(claim):
    assert peer("127.0.0.1", f"{claim}, 203.0.113.9") == "203.0.113.9"


@pytest.fixture
def token_site(make_site, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", TOKEN)
    return make_site(access={"token": "env:SERVICE_TOKEN"})


def test_the_token_guards_every_route_and_keys_do_not_work(token_site):
    for path in ("/health", "/ready", "/openapi.json", "/v1/models"):
        for credential in (None, TOKEN[:-1], TOKEN + "t", "é" * 32):
            assert code(token_site.get(path, credential)) == "unauthorized"
        assert code(token_site.get(path, TOKEN)) == 200
    assert code(token_site.predict(token_site.key())) == "unauthorized"
    assert code(token_site.predict(TOKEN)) == 200
    assert token_site.get("/health", TOKEN).json["auth"] == "token"
    assert code(token_site.post("/v1/access-requests", json=FORM)) == "unauthorized"
    assert code(token_site.post("/v1/access-requests", TOKEN, json=FORM)) == "applications_closed"


def test_token_mode_allows_120_a_minute_with_metadata_calls(token_site):
    token_site.predict("wrong")
    replies = [
        call
        for _ in range(61)
        for call in (token_site.predict(TOKEN), token_site.get("/health", TOKEN))
    ]
    assert [code(reply) for reply in replies] == [200] * 120 + ["rate_limited"] * 2
    assert replies[0].headers["RateLimit"] == '"minute";r=119;t=60'
