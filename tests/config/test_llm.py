import msgspec
import pytest

from doorkeep.models.llm.settings import LlmRoute
from doorkeep.validation import explain


def route(**settings):
    return msgspec.convert({"path": "/g", "provider": "openai", "model": "m", **settings}, LlmRoute)


def mistake(**settings):
    with pytest.raises(msgspec.ValidationError) as caught:
        route(**settings)
    return explain(caught.value, LlmRoute, "llm", None)


@pytest.mark.parametrize(
    "url", ["https://llm.example/v1", "http://localhost:1", "http://127.0.0.2", "http://[::1]:80/"]
)
def test_a_key_may_travel_over_tls_or_on_loopback(url):
    assert route(base_url=url, api_key="env:K").url == url.rstrip("/")


@pytest.mark.parametrize(
    "url", ["http://llm.example", "http://192.0.2.1", "http://127.0.0.1.example", "http://0.0.0.0"]
)
def test_plain_http_to_another_machine_carries_no_key(url):
    assert mistake(base_url=url, api_key="env:K").startswith("base_url must use https://")
    assert route(base_url=url).url == url


@pytest.mark.parametrize(
    "url",
    [
        *("localhost:11434", "ftp://a.example", "https://", "https://a.example:99999"),
        *("https://me:secret@a.example", "https://a.example/?key=secret", "https://a.example/#x"),
        *("http://a.example\\@127.0.0.1", "https://a.example/\n", "https://[1]", "https://a..b"),
    ],
)
def test_an_address_that_is_not_a_plain_base_is_refused_unquoted(url):
    message = mistake(base_url=url)
    assert message.startswith("base_url must be an http:// or https:// address")
    assert "secret" not in message


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])
def test_a_hosted_provider_needs_a_key(provider):
    assert mistake(provider=provider).startswith("api_key is required")


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({}, "max_completion_tokens"),
        ({"base_url": "https://lab.openai.azure.com/openai/v1"}, "max_completion_tokens"),
        ({"base_url": "https://lab.services.ai.azure.com/openai/v1"}, "max_completion_tokens"),
        ({"base_url": "https://lab.cognitiveservices.azure.com/v1"}, "max_completion_tokens"),
        ({"base_url": "http://localhost:8080/v1"}, "max_tokens"),
        ({"base_url": "https://api.openai.com.example/v1"}, "max_tokens"),
        ({"max_tokens_field": "max_tokens"}, "max_tokens"),
    ],
)
def test_the_limit_goes_by_the_name_that_its_server_obeys(settings, field):
    assert route(api_key="env:K", **settings).ceiling_field == field


def test_only_openai_has_two_names_for_the_limit():
    assert mistake(provider="ollama", max_tokens_field="max_tokens").startswith("max_tokens_field")


@pytest.mark.parametrize(
    ("extra", "name"), [({"n": 4}, "n"), ({"options": {"num_predict": -1}}, "options.num_predict")]
)
def test_extra_options_cannot_lift_the_ceiling(extra, name):
    assert f"must leave out {name}," in mistake(provider="ollama", extra_body=extra)
