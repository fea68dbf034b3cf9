"""Prices, budgets and the owner's contact, as callers meet them."""

import json

import pytest

from doorkeep.access.quotas import budget_notifier
from tests.models.llm import samples
from tests.support.instance import FORM
from tests.support.server import eventually
from tests.upstream import playing, refusing_url
from tests.webapp.llm.calls import ANTHROPIC, CHAT, CHAT_HI, HI, error_of, events_of, route

pytestmark = pytest.mark.usefixtures("keys_known_at_once")

PRICE = {"input": 1000, "output": 2000, "cached_input": 100}
CONTACT = "lab@example.org"


@pytest.fixture
def upstream():
    with playing() as server:
        server.replies(samples.whole("openai"))
        yield server


@pytest.fixture
def classifier(iris_file):
    return [{"path": "/predict", "checkpoint": str(iris_file), "price": {"request": 0.1}}]


def cost_headers(reply):
    return [reply.headers.get(f"X-{name}") for name in ("Cost", "Budget-Remaining")]


def test_a_request_costs_its_price_only_when_it_is_answered(make_site, classifier, monkeypatch):
    site = make_site(classifier=classifier, currency="EUR")
    key = site.key("--budget", "0.3", "--per", "total")
    assert cost_headers(site.predict(key)) == ["0.10", "0.20"]
    assert site.post("/predict", key, json={"inputs": []}).status_code == 400
    with monkeypatch.context() as patch:
        patch.setattr(site.service.models[0], "run", lambda *_: 1 / 0)
        assert cost_headers(site.predict(key)) == ["0.00", "0.20"]
    assert [site.predict(key).status_code for _ in range(2)] == [200, 200]
    refused = site.predict(key)
    assert error_of(refused) == (429, "budget_exceeded")
    assert "0.30 EUR in total, of which 0.00 is left" in refused.text
    assert cost_headers(refused) == [None, "0.00"]
    assert (refused.headers.get("Retry-After"), refused.headers["X-Should-Retry"]) == (
        None,
        "false",
    )
    (used,) = site.get("/v1/me/usage", key).json["days"]
    assert (used["requests"], used["cost"]) == (5, 0.3)
    listing = site.get("/v1/models").json
    assert (listing["currency"], listing["data"][0]["price"]) == ("EUR", {"request": 0.1})


def test_tokens_cost_their_prices_in_the_reply_the_log_and_the_report(make_site, upstream, capsys):
    site = make_site(llm=[route(upstream.url, provider="anthropic", price=PRICE)])
    key = site.key("--budget", 1)
    upstream.replies(samples.whole("anthropic"))
    reply = site.post(CHAT, key, json=CHAT_HI)
    # Of 11 tokens in, 5 are cached, and 7 come out.
    assert cost_headers(reply) == ["0.0205", "0.9795"]
    assert reply.headers["X-Tokens-Remaining"] == "99982"
    assert reply.json["charged"] == {"tokens": 18, "estimated": False, "cost": 0.0205}
    assert capsys.readouterr().err.endswith(" tokens=18 cost=0.0205\n")

    upstream.streams(samples.opening("anthropic", "Hi"), samples.closing("anthropic"))
    streamed = site.post(CHAT, key, json={**CHAT_HI, "stream": True})
    assert events_of(streamed)[-2]["charged"]["cost"] == 0.0205
    assert cost_headers(streamed) == [None, "0.8015"]
    upstream.replies({}, 500)
    assert cost_headers(site.post("/generate", key, json=HI)) == ["0.00", "0.959"]
    (row,) = json.loads(site.owner("usage", "--json"))
    assert (row["cached_tokens"], row["output_tokens"], row["cost"]) == (10, 14, 0.041)


def test_a_fallback_costs_its_own_price_and_one_without_a_price_is_skipped(make_site, upstream):
    with refusing_url() as down:
        site = make_site(
            llm=[
                route(down, price={"request": 0.5}, fallback=["unpriced", "spare"]),
                route(upstream.url, path="/unpriced"),
                route(upstream.url, path="/spare", price={"request": 0.25}),
            ]
        )
        key = site.key("--budget", 1)
        reply = site.post("/generate", key, json=HI)
        assert (reply.headers["X-Model-Used"], *cost_headers(reply)) == ("spare", "0.25", "0.75")
        assert error_of(site.post("/unpriced", key, json=HI)) == (403, "route_not_priced")
        free = site.post("/generate", site.key(), json=HI)
    assert (free.headers["X-Model-Used"], *cost_headers(free)) == ("unpriced", None, None)


def test_a_key_sees_whichever_budget_binds(make_site, upstream):
    site = make_site(llm=[route(upstream.url, price={"request": 1})])
    shared = ("--shared-budget", 4, "--shared-per", "total", "--shared-tokens", 1000)
    site.owner("group", "set", "lab", "--budget", 3, "--per", "day", "--rpm", 7, *shared)
    mine, other = (site.key("--group", "lab") for _ in range(2))

    def binding():
        me = site.get("/v1/me", mine).json
        return [me[part]["budget"] for part in ("limits", "remaining", "resets_in")]

    assert binding() == [3, 3, 12 * 3600]
    for _ in range(2):
        site.post("/generate", other, json=HI)
    assert binding() == [4, 2, None]
    reply = site.post("/generate", mine, json=HI)
    assert (cost_headers(reply), reply.headers["X-Tokens-Remaining"]) == (["1.00", "1.00"], "946")
    assert reply.headers["RateLimit-Policy"].startswith('"minute";q=7')
    me = site.get("/v1/me", mine).json
    assert (me["group"], me["limits"]["tokens"], me["remaining"]["tokens"]) == ("lab", 1000, 946)
    assert [(each["unit"], each["shared"], each["used"]) for each in me["budgets"]] == [
        *[("money", False, 1), ("tokens", False, 18)],
        *[("money", True, 3), ("tokens", True, 54)],
    ]


def test_whoever_is_sent_to_the_owner_is_told_the_contact(make_site, upstream):
    site = make_site(llm=[route(upstream.url, price=PRICE)], owner_contact=CONTACT)
    pending = site.post("/v1/access-requests", json=FORM).json["api_key"]
    assert CONTACT in site.post("/generate", pending, json=HI).json["error"]["message"]
    refused = site.post(ANTHROPIC, site.key("--budget", 0), json=CHAT_HI)
    assert error_of(refused) == (429, "budget_exceeded")
    assert CONTACT in refused.json["error"]["message"]
    assert CONTACT not in site.post("/generate", site.key(), json={}).text
    for path in ("/v1/models", "/v1/me"):
        assert site.get(path, pending).json["owner_contact"] == CONTACT


@pytest.mark.parametrize(
    ("kind", "price", "expected"),
    [
        ("classifier", {"input": 1}, "takes request, and nothing else"),
        ("classifier", {}, "takes request"),
        ("classifier", {"request": -1}, "price.request must be a number from 0 to 1,000,000"),
        ("classifier", {"request": 1e-10}, "with at most 9 decimals"),
        ("classifier", {"request": "$1"}, "price.request must be a number"),
        ("classifier", {"request": float("inf")}, "price.request must be a number"),
        ("embedding", {"input": 1, "output": 1}, "takes request or input, and nothing else"),
        ("llm", {"input": 1}, "also needs output, which may be 0"),
        ("llm", {**PRICE, "cached_input": 1001}, "must not be above it"),
        ("llm", {"prompt": 1}, "unknown key 'prompt'"),
    ],
)
def test_a_price_that_would_leave_anything_free_by_mistake_is_refused(
    make_instance, classifier, kind, price, expected
):
    settings = classifier[0] if kind == "classifier" else route("http://127.0.0.1:9")
    result = make_instance(**{kind: [{**settings, "price": price}]}).run("check")
    assert (result.exit_code, expected in result.stderr) == (1, True), result.output


def test_an_embedding_costs_its_input_tokens_and_a_provider_needs_a_price(make_site, upstream):
    priced, unpriced = route(upstream.url, price={"input": 0.02}), route(upstream.url, path="/bare")
    site = make_site(embedding=[priced, unpriced])
    upstream.replies({"data": [{"index": 0, "embedding": [1.0]}], "usage": {"prompt_tokens": 3}})
    key, body = site.key("--budget", 1), {"input": "Hi there"}
    assert cost_headers(site.post("/generate", key, json=body)) == ["0.00000006", "0.99999994"]
    assert error_of(site.post("/bare", key, json=body)) == (403, "route_not_priced")


def test_an_alert_that_the_webhook_refused_is_sent_again(
    make_site, classifier, upstream, monkeypatch
):
    for pause in ("CHECK_SECONDS", "RETRY_SECONDS"):
        monkeypatch.setattr(budget_notifier, pause, 0.02)
    monkeypatch.setenv("WEBHOOK", upstream.url)
    upstream.script = lambda exchange: exchange.reply({}, 200 if upstream.received[1:] else 503)
    site = make_site(classifier=classifier, access={"notify_url": "env:WEBHOOK"})
    site.owner("group", "set", "lab", "--shared-budget", "0.125", "--per", "total")
    site.predict(site.key("--group", "lab"))
    eventually(lambda: upstream.received[1:])
    site.service.close()
    text = (
        "The shared budget of the group `lab` at `doorkeep` has passed 80%: "
        "0.10 of 0.125 USD in total. It does not renew."
    )
    assert [each.json["text"] for each in upstream.received] == [text] * 2
