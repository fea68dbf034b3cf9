import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.models.llm import samples
from tests.models.llm.calling import API_KEY
from tests.upstream import Exchange, refusing_url
from tests.webapp.llm.calls import (
    CHAT,
    CHAT_HI,
    HI,
    RESERVED,
    UNSEEN,
    USED,
    error_of,
    reported,
    route,
    spent,
)

DAY = 86_400


def with_usage(inputs, outputs):
    usage = {"prompt_tokens": inputs, "completion_tokens": outputs}
    return {**samples.whole("openai"), "usage": usage}


def test_a_call_goes_ahead_only_if_its_worst_case_fits(llm_site):
    site = llm_site()
    key = site.key("--tokens", str(RESERVED + USED))
    assert site.post("/generate", key, json=HI).status_code == 200
    assert site.post(CHAT, key, json=CHAT_HI).status_code == 200
    refused = site.post("/generate", key, json=HI)
    assert error_of(refused) == (429, "token_budget_exceeded")
    assert (refused.headers["X-Should-Retry"], refused.headers["Retry-After"]) == ("false", "43200")
    assert spent(site, key) == (2, 2 * USED)
    site.clock.advance(43_200)
    assert site.post("/generate", key, json=HI).status_code == 200


def test_the_reservation_counts_bytes_and_the_routes_system_prompt(llm_site):
    site, body = llm_site(system="XYZ", template_tokens=10), {"prompt": "世界", "max_tokens": 5}
    needed = 10 + (8 + 3) + 1 + (8 + 6) + 5
    for budget, status in [(needed - 1, 400), (needed, 200)]:
        key = site.key("--tokens", str(budget))
        assert site.post("/generate", key, json=body).status_code == status


def test_a_routes_budget_is_shared_by_all_keys_and_binds_no_other_route(make_site, upstream):
    site = make_site(
        llm=[route(upstream.url, daily_tokens=RESERVED), route(upstream.url, path="/other")]
    )
    assert site.post("/generate", site.key(), json=HI).status_code == 200
    second = site.key()
    assert error_of(site.post(CHAT, second, json=CHAT_HI)) == (429, "token_budget_exceeded")
    assert spent(site, second) == (0, 0)
    assert site.post("/other", second, json=HI).status_code == 200


@pytest.mark.parametrize(("keys", "routes"), [(RESERVED - 1, 10_000), (10_000, RESERVED - 1)])
def test_a_request_beyond_a_full_budget_is_not_told_to_wait(llm_site, upstream, keys, routes):
    site = llm_site(daily_tokens=routes)
    reply = site.post("/generate", key := site.key("--tokens", str(keys)), json=HI)
    assert (reply.status_code, "Retry-After" in reply.headers) == (400, False)
    assert (spent(site, key), upstream.received) == ((1, 0), [])


@pytest.mark.parametrize(
    ("script", "status", "tokens", "retry"),
    [
        (lambda exchange: exchange.reply({}, 401), 502, 0, "false"),
        (lambda exchange: exchange.reply({}, 429), 503, 0, None),
        (lambda exchange: exchange.reply({}, 500), 502, 0, "false"),
        (lambda exchange: exchange.reply({}), 502, 0, "false"),
        (Exchange.drop, 502, 0, "false"),
        (Exchange.hold, 504, UNSEEN, "false"),
    ],
)
def test_a_failure_is_free_unless_output_may_be_out_of_sight(
    llm_site, upstream, script, status, tokens, retry
):
    upstream.script = script
    site = llm_site(timeout_ms=400 if status == 504 else 60_000)
    reply = site.post("/generate", key := site.key(), json=HI)
    assert (reply.status_code, reply.headers.get("X-Should-Retry")) == (status, retry)
    assert (spent(site, key), len(upstream.received)) == ((1, tokens), 1)
    assert reply.headers["X-Tokens-Charged"] == str(tokens)


def test_a_provider_that_is_down_costs_neither_budget_nor_slots(make_site):
    with refusing_url() as url:
        site = make_site(
            llm=[route(url, daily_tokens=RESERVED, concurrency=1)], limits={"queue": 0}
        )
        key = site.key()
        for _ in range(2):
            assert error_of(site.post("/generate", key, json=HI)) == (502, "upstream_error")
    assert spent(site, key) == (2, 0)


def test_a_call_across_midnight_is_settled_on_the_day_it_began(llm_site, upstream):
    site = llm_site()
    key = site.key()
    upstream.script = lambda e: (site.clock.advance(DAY), e.reply(samples.whole("openai")))
    assert site.post("/generate", key, json=HI).status_code == 200
    assert spent(site, key) == (0, 0)
    assert reported(site) == [("generate", 1, USED)]


@pytest.mark.parametrize(
    ("usage", "fix"), [((11, 300), "check max_tokens_field"), ((300, 7), "raise template_tokens")]
)
def test_a_cost_above_the_reservation_is_charged_and_reported(
    llm_site, upstream, caplog, usage, fix
):
    upstream.replies(with_usage(*usage))
    site = llm_site()
    site.post("/generate", key := site.key(), json=HI)
    assert spent(site, key) == (1, sum(usage))
    assert fix in caplog.text


def test_the_owner_learns_the_fix_and_nobody_sees_the_body(llm_site, upstream, caplog, capsys):
    upstream.replies({"error": {"message": f"Bad key {API_KEY} for my secret plan"}}, 401)
    site = llm_site()
    reply = site.post("/generate", site.key(), json={"prompt": "my secret plan"})
    log = caplog.text + capsys.readouterr().err
    assert f"id={reply.headers['X-Request-ID']} /generate (openai): HTTP 401" in log
    assert "check api_key" in log
    assert not any(x in log + reply.text for x in (API_KEY, "secret plan", "Bad key"))


def test_any_run_of_calls_is_charged_what_a_simple_ledger_would_charge(llm_site, upstream):
    site, budget = llm_site(), 3 * RESERVED
    endings = {
        USED: (samples.whole("openai"), 200),
        11 + 2: (with_usage(11, None), 200),
        0: ({}, 404),
    }

    @settings(max_examples=15, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.sampled_from(list(endings)), max_size=8))
    def check(costs):
        key, requests, tokens = site.key("--tokens", str(budget)), 0, 0
        for cost in costs:
            upstream.replies(*endings[cost])
            fits = tokens + RESERVED <= budget
            assert (site.post("/generate", key, json=HI).status_code != 429) == fits
            requests, tokens = requests + fits, tokens + fits * cost
        assert spent(site, key) == (requests, tokens)

    check()


def test_110_kb_of_chinese_is_usable_on_a_fresh_default_budget(llm_site, upstream):
    site = llm_site(max_prompt_characters=200_000)
    reply = site.post("/generate", key := site.key(), json={"prompt": "世界很大。" * 7400})
    assert (reply.status_code, spent(site, key)) == (200, (1, USED))


@pytest.mark.parametrize("body", [CHAT_HI, {**CHAT_HI, "model": "other"}, {"n": "MARKER"}])
def test_a_key_that_was_in_use_is_refused_first_whatever_its_body(llm_site, upstream, body):
    site = llm_site()
    issued = site.issue("--rpm", "1")
    assert site.post(CHAT, key := issued["api_key"], json=CHAT_HI).status_code == 200
    assert error_of(site.post(CHAT, key, json=body)) == (429, "rate_limited")
    site.owner("revoke", issued["request_id"])
    assert error_of(site.post(CHAT, key, json=body)) == (403, "key_revoked")
    assert len(upstream.received) == 1


def test_a_long_call_holds_its_tokens_for_as_long_as_its_route_lets_it_run(llm_site, upstream):
    site = llm_site(timeout_ms=600_000)
    key, waits = site.key("--tokens", str(RESERVED + USED)), []

    def answer_late(exchange):
        site.clock.advance(590)
        waits.append(site.post("/generate", key, json=HI).headers["Retry-After"])
        exchange.reply(samples.whole("openai"))

    upstream.script = answer_late
    assert (site.post("/generate", key, json=HI).status_code, waits) == (200, ["2"])
