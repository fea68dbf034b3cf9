import json

import pytest
from openapi_spec_validator import validate

from tests.models.llm import samples
from tests.models.llm.calling import API_KEY
from tests.webapp.llm.calls import CHAT, HI, USED, error_of, route, spent


@pytest.mark.parametrize("provider", samples.PROVIDERS)
def test_every_provider_gives_the_same_reply(llm_site, upstream, provider):
    upstream.replies(samples.whole(provider, "Grüß 世界"))
    site = llm_site(provider=provider)
    reply = site.post("/generate", key := site.key(), json=HI)
    assert reply.json == {
        "text": "Grüß 世界",
        "model": "m-1",
        "finish_reason": "stop",
        "input_tokens": 11,
        "output_tokens": 7,
    }
    assert spent(site, key) == (1, USED)
    headers = str(upstream.received[0].headers)
    assert API_KEY in headers
    assert key not in headers


def test_the_routes_system_prompt_and_the_callers_temperature_are_sent(llm_site, upstream):
    site = llm_site(system="Be brief.")
    site.post("/generate", site.key(), json={**HI, "temperature": 0})
    assert upstream.received[0].json == {
        "model": "m",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}],
        "max_tokens": 20,
        "temperature": 0,
    }


@pytest.mark.parametrize(("ceiling", "default"), [(100, 100), (4000, 512)])
def test_a_request_that_names_no_limit_gets_a_modest_one(llm_site, upstream, ceiling, default):
    site = llm_site(max_tokens=ceiling)
    for body in ({"prompt": "Hi"}, {"prompt": "Hi", "max_tokens": None, "temperature": None}):
        site.post("/generate", site.key(), json=body)
    assert [call.json["max_tokens"] for call in upstream.received] == [default, default]


def test_the_longest_prompt_fits_in_any_script(llm_site, upstream):
    site = llm_site()
    body = {"prompt": "🙂" * 32_000, "max_tokens": 512, "temperature": 2}
    assert site.post("/generate", site.key("--tokens", "200000"), json=body).status_code == 200
    assert upstream.received[0].json["messages"][0]["content"] == body["prompt"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prompt": ""}, "prompt must be a string of 1 to 32000 characters"),
        ({"prompt": "x" * 32_001}, "prompt must be a string of 1 to 32000 characters"),
        ({"max_tokens": 513}, "max_tokens must be a whole number from 1 to 512"),
        ({"max_tokens": 0}, "max_tokens must be a whole number from 1 to 512"),
        ({"max_tokens": True}, "max_tokens must be a whole number from 1 to 512"),
        ({"temperature": 2.1}, "temperature must be a finite number from 0 to 2"),
        ({"model": "other"}, "it takes only prompt, max_tokens and temperature"),
    ],
    ids=range(7),
)
def test_a_bad_body_costs_a_request_and_reaches_no_provider(llm_site, upstream, change, message):
    site = llm_site()
    reply = site.post("/generate", key := site.key(), json={**HI, **change})
    assert error_of(reply) == (400, "invalid_input")
    assert reply.json["error"]["message"].endswith(message)
    assert (spent(site, key), upstream.received) == ((1, 0), [])


@pytest.mark.parametrize("path", ["/generate", CHAT])
def test_credentials_and_quota_come_before_the_body(llm_site, path):
    site = llm_site()
    key = site.key("--rpm", "1")
    assert error_of(site.post(path, "dk_unknown", data="junk")) == (401, "unauthorized")
    assert error_of(site.post(path, key, data="junk")) == (415, "unsupported_media_type")
    assert error_of(site.post(path, key, data="junk")) == (429, "rate_limited")


def test_a_refusal_is_an_answer(llm_site, upstream):
    upstream.replies({"content": [], "stop_reason": "refusal"})
    site = llm_site(provider="anthropic")
    assert site.post("/generate", site.key(), json=HI).json == {
        "text": "",
        "model": "m",
        "finish_reason": "refusal",
        "input_tokens": None,
        "output_tokens": None,
    }


def test_public_pages_give_the_limits_and_nothing_about_the_provider(llm_site, upstream):
    site = llm_site(max_tokens=300, system="Private orders.")
    (listed,) = site.get("/v1/models").json["data"]
    assert (listed["id"], listed["kind"], listed["limits"]["max_tokens"]) == (
        "generate",
        "llm",
        300,
    )
    for path in ("/v1/models", "/openapi.json", "/health"):
        page = site.get(path).text
        assert not any(x in page for x in (upstream.url, API_KEY, "PROVIDER_KEY", "Private orders"))


def test_the_description_has_real_bounds_and_examples_that_work(llm_site):
    site = llm_site(max_tokens=300)
    description = site.get("/openapi.json").json
    validate(description)
    for path in ("/generate", CHAT):
        media = description["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        schema = description["components"]["schemas"][media["schema"]["$ref"].rpartition("/")[2]]
        assert schema["properties"]["max_tokens"]["anyOf"][0]["maximum"] == 300
        assert site.post(path, site.key(), json=media["example"]).status_code == 200


def test_describing_needs_neither_the_key_nor_the_provider(make_instance, upstream):
    instance = make_instance(llm=[route(upstream.url, api_key="env:UNSET_KEY")])
    assert instance.run("check").exit_code == 0
    assert "/generate" in json.loads(instance.run("openapi").stdout)["paths"]
    assert upstream.received == []


def test_an_example_that_the_route_would_refuse_is_a_mistake(make_instance, upstream):
    instance = make_instance(llm=[route(upstream.url, example={"prompt": ""})])
    assert "The example of /generate is wrong: prompt must be" in instance.run("check").output
