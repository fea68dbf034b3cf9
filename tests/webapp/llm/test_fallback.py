import pytest

from tests.models.llm import samples
from tests.upstream import Exchange, refusing_url
from tests.webapp.llm.calls import (
    CHAT,
    CHAT_HI,
    HI,
    RESERVED,
    USED,
    error_of,
    events_of,
    reported,
    route,
    spent,
)

STREAM = {**CHAT_HI, "stream": True}
OVERLOADED = samples.event("openai", {"error": {"type": "overloaded_error"}})


def answers(exchange):
    if exchange.received.json.get("stream"):
        exchange.begin()
        exchange.chunk(samples.opening("openai", "Hello"), samples.closing("openai"), b"")
    else:
        exchange.reply(samples.whole("openai"))


def status(code, **headers):
    return lambda exchange: exchange.reply({}, code, headers)


def streams(*pieces):
    return lambda exchange: (exchange.begin(), exchange.chunk(*pieces, b""))


@pytest.fixture
def chain(make_site, upstream):
    """Makes a site whose /generate, which runs `script`, falls back to /spare."""

    def make(script, spare_script=answers, **spare):
        scripts = {"m": script, "spare": spare_script}
        upstream.script = lambda exchange: scripts[exchange.received.json["model"]](exchange)
        first = route(upstream.url, fallback=["spare"], timeout_ms=1000)
        return make_site(llm=[first, route(upstream.url, path="/spare", model="spare", **spare)])

    return make


def called(upstream):
    return [call.json["model"] for call in upstream.received]


@pytest.mark.parametrize("code", [429, 500, 502, 503, 529])
def test_an_outage_is_one_request_and_one_charge_on_the_route_that_answered(chain, code):
    site = chain(status(code))
    key = site.key("--rpm", "1", "--daily", "1", "--tokens", str(RESERVED))
    reply = site.post(CHAT, key, json=CHAT_HI)
    assert (reply.json["model"], reply.headers["X-Model-Used"]) == ("spare", "spare")
    assert (reply.headers["X-Tokens-Charged"], spent(site, key)) == (str(USED), (1, USED))
    assert [row for row in reported(site) if any(row[1:])] == [("spare", 1, USED)]
    assert "X-Should-Retry" not in reply.headers


def test_a_provider_that_is_down_is_passed_over_on_the_routes_own_path(make_site, upstream):
    with refusing_url() as url:
        spare = route(upstream.url, path="/spare", system="Spare.")
        site = make_site(llm=[route(url, fallback=["spare"], system="First."), spare])
        reply = site.post("/generate", site.key(), json=HI)
    assert (reply.json["text"], reply.headers["X-Model-Used"]) == ("Hello", "spare")
    assert upstream.received[0].json["messages"][0]["content"] == "Spare."


def test_a_stream_falls_back_until_its_first_output(chain):
    site = chain(streams(samples.opening("openai"), OVERLOADED))
    *chunks, done = events_of(site.post(CHAT, key := site.key(), json=STREAM))
    assert ({chunk["model"] for chunk in chunks}, done) == ({"spare"}, "data: [DONE]")
    assert spent(site, key) == (1, USED)


@pytest.mark.parametrize(
    ("script", "body"),
    [
        (streams(samples.opening("openai", "Hel"), OVERLOADED), STREAM),
        (Exchange.drop, CHAT_HI),
        (Exchange.hold, CHAT_HI),
        (status(504), CHAT_HI),
        (status(400), CHAT_HI),
    ],
)
def test_work_that_may_have_been_paid_for_is_not_repeated(chain, upstream, script, body):
    site = chain(script)
    assert '"error"' in site.post(CHAT, key := site.key(), json=body).text
    assert (called(upstream), spent(site, key)[0]) == (["m"], 1)


@pytest.mark.parametrize(
    ("limits", "spare"),
    [
        (["--route", "generate"], {}),
        ([], {"daily_tokens": RESERVED - 1}),
        ([], {"max_tokens": 19}),
    ],
    ids=["scope", "budget", "ceiling"],
)
def test_a_fallback_that_would_refuse_the_request_is_not_called(chain, upstream, limits, spare):
    site = chain(status(503), **spare)
    key = site.key(*limits)
    for _ in range(2):
        assert error_of(site.post(CHAT, key, json=CHAT_HI)) == (503, "busy")
    assert (called(upstream), spent(site, key)) == (["m", "m"], (2, 0))


def test_a_caller_who_pins_the_model_gets_no_other(chain, upstream):
    site = chain(status(503))
    pin = {"X-Model-Fingerprint": site.get("/v1/models/generate").json["fingerprint"]}
    assert error_of(site.post(CHAT, site.key(), json=CHAT_HI, headers=pin)) == (503, "busy")
    assert called(upstream) == ["m"]


@pytest.mark.parametrize(("wait", "seconds"), [({}, 30), ({"Retry-After": "90"}, 90)])
def test_a_route_that_failed_cools_down(chain, upstream, wait, seconds):
    site = chain(status(503, **wait))
    key = site.key()
    for pause in (0, seconds - 1, 1):
        site.clock.advance(pause)
        assert site.post(CHAT, key, json=CHAT_HI).status_code == 200
    assert called(upstream) == ["m", "spare", "spare", "m", "spare"]
    assert spent(site, key) == (3, 3 * USED)


def test_when_all_are_down_the_last_failure_is_told_and_costs_one_request(chain, upstream):
    site = chain(status(500), status(429))
    key = site.key()
    for _ in range(2):
        assert error_of(site.post(CHAT, key, json=CHAT_HI)) == (503, "busy")
    assert (called(upstream), spent(site, key)) == (["m", "spare"] * 2, (2, 0))


@pytest.mark.parametrize("name", ["generate", "absent"])
def test_a_fallback_must_be_another_route(make_instance, upstream, name):
    instance = make_instance(llm=[route(upstream.url, fallback=[name])])
    assert f"The fallback of /generate names {name}," in instance.run("check").output
