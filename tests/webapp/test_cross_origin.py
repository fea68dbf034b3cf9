import pytest

from tests.models.llm import samples
from tests.page.browser import chromium, require_chromium
from tests.support.instance import BODY
from tests.support.manual import examples
from tests.upstream import playing
from tests.webapp.llm.calls import ANTHROPIC, CHAT, CHAT_HI, route

APP = "https://app.example.org"
PREFLIGHT = {"Access-Control-Request-Method": "POST"}
# What OpenAI's and Anthropic's JavaScript packages add in a browser.
_STAINLESS = ("arch", "helper-method", "lang", "os", "package-version", "retry-count", "timeout")
SDK_HEADERS = [
    *(f"x-stainless-{name}" for name in (*_STAINLESS, "runtime", "runtime-version")),
    *("anthropic-beta", "anthropic-dangerous-direct-browser-access", "anthropic-version"),
]
CALL = """async ([url, headers, body]) => {
    try {
        const reply = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
        return [reply.status, Object.fromEntries(reply.headers), await reply.text()];
    } catch (error) { return error.name; }
}"""


def cors_headers(reply):
    return {name: value for name, value in reply.headers if name.startswith("Access-Control-")}


@pytest.fixture
def site(make_site):
    return make_site(server={"origins": ["HTTPS://App.Example.org:443/", "http://[0::1]:5173"]})


@pytest.mark.parametrize(
    ("origin", "is_listed"),
    [
        (APP, True),
        ("http://[::1]:5173", True),
        ("http://app.example.org", False),
        (f"{APP}:8443", False),
        (f"{APP}.other.example", False),
        ("https://x.app.example.org", False),
        (f"{APP},{APP}", False),
        ("null", False),
    ],
)
def test_only_a_listed_origin_is_let_in(site, origin, is_listed):
    asked = site.request("OPTIONS", "/predict", headers={"Origin": origin, **PREFLIGHT})
    called = site.predict(site.key(), headers={"Origin": origin})
    assert (asked.status_code, called.status_code) == ((204, 200) if is_listed else (403, 403))
    for reply in (asked, called):
        assert reply.headers["Vary"].startswith("Origin")
        assert "Access-Control-Allow-Credentials" not in reply.headers
        allowed = cors_headers(reply).get("Access-Control-Allow-Origin")
        assert (allowed, bool(cors_headers(reply))) == (
            (origin, True) if is_listed else (None, False)
        )


def test_the_services_own_page_and_plain_clients_go_on_working(site):
    for headers in ({}, {"Origin": "http://localhost"}):
        reply = site.predict(site.key(), headers=headers)
        assert (reply.status_code, reply.headers["Vary"], cors_headers(reply)) == (
            200,
            "Origin",
            {},
        )


def test_preflights_cost_nothing_and_need_no_token(make_site, monkeypatch):
    monkeypatch.setenv("TOKEN", token := "t" * 32)
    limits = {"requests_per_minute": 1, "peer_gets_per_minute": 1, "peer_posts_per_minute": 1}
    site = make_site(server={"origins": [APP]}, access={"token": "env:TOKEN"}, limits=limits)
    for path in ("/predict", "/predict", "/unknown"):
        asked = site.request("OPTIONS", path, headers={"Origin": APP, **PREFLIGHT})
        assert (asked.status_code, asked.data) == (204, b"")
    assert site.predict(token, headers={"Origin": APP}).status_code == 200


def test_a_preflight_passes_the_other_checks_and_repeats_only_names(site):
    def ask(**headers):
        return site.request("OPTIONS", "/predict", headers={"Origin": APP, **headers})

    assert ask().status_code == 405
    refused = ask(Host="other.example", **PREFLIGHT)
    assert (refused.status_code, refused.headers["Access-Control-Allow-Origin"]) == (400, APP)
    odd = ask(**PREFLIGHT, **{"Access-Control-Request-Headers": "<b>: x"})
    assert "Access-Control-Allow-Headers" not in odd.headers


def test_a_browser_reads_answers_streams_and_errors_from_a_listed_site(make_server, iris_file):
    require_chromium()
    with playing() as other, chromium() as browser:
        other.streams(samples.opening("openai", "Hello"), samples.closing("openai"))
        server = make_server(
            server={"origins": [other.url]},
            classifier=[{"path": "/predict", "checkpoint": str(iris_file)}],
            llm=[route(other.url)],
        ).start()
        page, key = browser.new_page(), server.key("--rpm", "4")
        added = dict.fromkeys([*SDK_HEADERS, "Idempotency-Key"], "1")
        added["Content-Type"] = "application/json"

        def call(path, body, credential=None):
            headers = added | (credential or {"Authorization": f"Bearer {key}"})
            return page.evaluate(CALL, [server.url + path, headers, body])

        # Any page will do, and the provider's error page is one. By this name it is another site.
        page.goto(other.url.replace("127.0.0.1", "api.lab.example"))
        assert call("/predict", BODY) == "TypeError"
        assert "method=POST" not in server.log

        page.goto(other.url)
        (example,) = examples("docs/browser-apps.md", "js")
        example = example.replace("https://api.lab.example", server.url)
        assert page.evaluate(f"async (key) => {{ {example}; return result.labels; }}", key) == [
            "virginica"
        ]
        status, headers, _ = call("/predict", BODY)
        assert (status, headers["ratelimit"].split(";")[1]) == (200, "r=2")
        assert {"ratelimit-policy", "x-request-id", "x-model-fingerprint"} < headers.keys()
        for path, credential in ((CHAT, None), (f"{ANTHROPIC}?beta=true", {"X-Api-Key": key})):
            status, headers, events = call(path, CHAT_HI | {"stream": True}, credential)
            assert (status, headers["x-model-used"], "Hello" in events) == (200, "generate", True)
        status, headers, text = call("/predict", BODY)
        assert (status, "retry-after" in headers, "rate_limited" in text) == (429, True, True)
        assert call("/predict", BODY, {"Authorization": "Bearer dk_wrong"})[0] == 401
        assert call("/unknown", BODY)[0] == 404
