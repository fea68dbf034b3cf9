"""Embedding routes that pass to Ollama, or to a server with OpenAI's API."""

import base64
import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest

from tests.models.llm.real_ollama import copy_from_hub, serving
from tests.models.text.tiny import write_json
from tests.support.instance import bearer
from tests.support.selection import skip_unless_all
from tests.support.server import eventually
from tests.upstream import playing, refusing_url

VECTORS = [[0.5, -1.0], [0.25, 2.0]]
BODY = {"input": ["one", "the second"]}
SECRET = "sk-swordfish"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def upstream():
    with playing() as server:
        yield server


@pytest.fixture
def provider_site(make_site, upstream, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", SECRET)

    def provider_site(provider="openai", **settings):
        site = make_site(
            embedding=[route(upstream.url, provider, api_key="env:PROVIDER_KEY") | settings]
        )
        site.api_key = site.key()
        site.embed = lambda **body: site.post("/remote", site.api_key, json=BODY | body)
        return site

    return provider_site


def route(url, provider, **settings):
    return {"path": "/remote", "provider": provider, "model": "theirs", "base_url": url, **settings}


def as_openai(vectors, **fields):
    data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
    return {"data": data[::-1], **fields}


def vectors_of(reply):
    assert reply.status_code == 200, reply.text
    return [item["embedding"] for item in reply.json["data"]]


@pytest.mark.parametrize("encode", [list, lambda v: base64.b64encode(np.float32(v)).decode()])
def test_openai_gets_the_owners_model_and_key_and_its_count_is_charged(
    provider_site, upstream, encode
):
    upstream.replies(as_openai(map(encode, VECTORS), usage={"prompt_tokens": 7}))
    site = provider_site(dimensions=True, prompts={"query": "q: "}, price={"input": 1000.0})
    reply = site.embed(input_type="query", dimensions=2, user="someone")
    assert vectors_of(reply) == VECTORS
    assert (reply.json["model"], reply.json["usage"]["total_tokens"]) == ("remote", 7)
    assert (reply.headers["X-Tokens-Charged"], reply.headers["X-Cost"]) == ("7", "0.007")
    [call] = upstream.received
    assert (call.path, call.headers["Authorization"]) == ("/embeddings", f"Bearer {SECRET}")
    assert call.json == {
        "model": "theirs",
        "input": ["q: one", "q: the second"],
        "dimensions": 2,
        "encoding_format": "base64",
    }


def test_ollama_is_told_not_to_cut_and_a_missing_count_is_estimated(provider_site, upstream):
    upstream.replies({"embeddings": VECTORS})
    reply = provider_site("ollama").embed()
    assert vectors_of(reply) == VECTORS
    assert (reply.headers["X-Tokens-Charged"], reply.headers["X-Tokens-Estimated"]) == ("6", "true")
    [call] = upstream.received
    assert (call.path, call.json) == ("/api/embed", {"model": "theirs", **BODY, "truncate": False})


def test_what_the_route_does_not_offer_never_reaches_the_provider(provider_site, upstream):
    site = provider_site()
    assert site.embed(dimensions=2).status_code == 400
    assert site.post("/remote", site.key("--tokens", "10"), json=BODY).status_code == 400
    unpriced = site.post("/remote", site.key("--budget", "5"), json=BODY)
    assert unpriced.json["error"]["code"] == "route_not_priced"
    assert upstream.received == []


def _error(message):
    return {"error": {"message": f"{message} {SECRET}"}}


@pytest.mark.parametrize(
    ("body", "status", "expected", "message"),
    [
        (_error("maximum context length is 8192 tokens"), 400, 400, "the longest is input[1]"),
        (_error("input (900 tokens) is too large to process"), 500, 400, "the longest is input[1]"),
        (_error("max 300000 tokens per request"), 400, 400, "send fewer texts"),
        (b"", 413, 400, "send fewer texts"),
        (_error("This model does not support specifying dimensions"), 400, 400, "leave it out"),
        (_error("Incorrect API key"), 401, 502, "provider failed"),
        (_error("Rate limit reached"), 429, 503, "provider is busy"),
        (b"<html>", 200, 502, "provider failed"),
        (_error("lost"), 200, 502, "provider failed"),
        (as_openai(VECTORS[:1]), 200, 502, "provider failed"),
        (as_openai([[1, 2], [1]]), 200, 502, "provider failed"),
        (as_openai([[1]] * 2), 200, 400, "dimensions must be at most 1"),
        (as_openai([[1, 2, 3]] * 2), 200, 502, "provider failed"),
        (as_openai([[1e99, 0]] * 2), 200, 502, "provider failed"),
        (as_openai(["not base64"] * 2), 200, 502, "provider failed"),
        ({"data": [{"index": 1, "embedding": [1, 2]}] * 2}, 200, 502, "provider failed"),
    ],
)
def test_a_failure_is_told_in_our_words_and_costs_nothing(
    provider_site, upstream, caplog, body, status, expected, message
):
    upstream.replies(body, status, {"Retry-After": 7})
    reply = provider_site(dimensions=[2]).embed(dimensions=2)
    assert (reply.status_code, reply.headers["X-Tokens-Charged"]) == (expected, "0")
    assert message in reply.json["error"]["message"]
    assert reply.headers.get("Retry-After") == ("7" if expected == 503 else None)
    assert "/remote (openai)" in caplog.text
    assert SECRET not in reply.text + caplog.text


def test_a_provider_that_is_down_costs_nothing_and_a_slow_one_an_estimate(provider_site, upstream):
    with refusing_url() as url:
        down = provider_site(base_url=url).embed()
    assert (down.status_code, down.headers["X-Tokens-Charged"]) == (502, "0")
    upstream.script = lambda exchange: exchange.hold()
    slow = provider_site(timeout_ms=300).embed()
    assert (slow.status_code, slow.headers["X-Tokens-Charged"]) == (504, "6")
    upstream.await_hang_ups()


def test_a_caller_who_leaves_ends_the_call_and_pays_an_estimate(make_server, upstream):
    upstream.script = lambda exchange: exchange.hold()
    server = make_server(embedding=[route(upstream.url, "ollama")]).start()
    key = server.key()
    with closing(HTTPConnection(urlsplit(server.url).netloc)) as connection:
        headers = {"Content-Type": "application/json", **bearer(key)}
        connection.request("POST", "/remote", json.dumps(BODY), headers)
        upstream.await_calls()
    upstream.await_hang_ups()
    eventually(lambda: server.get("/v1/me", key).json()["remaining"]["tokens"] == 100_000 - 6)

    wide = np.random.default_rng(0).random((2, 8000), np.float32)
    upstream.replies({"embeddings": wide.tolist()})
    data = server.post("/remote", key, json=BODY).json()["data"]
    assert np.float32([item["embedding"] for item in data]).tolist() == wide.tolist()


def minilm_for_ollama(folder):
    """`ollama create` reads no subfolder, so the pooling's settings join the model's."""
    copy_from_hub(MINILM, folder)
    config = json.loads((folder / "config.json").read_text())
    write_json(folder / "config.json", config | {"pooling_mode_mean_tokens": True})
    types = [f"sentence_transformers.models.{kind}" for kind in ("Pooling", "Normalize")]
    write_json(folder / "modules.json", [{"type": each, "path": "."} for each in types])
    (folder / "Modelfile").write_text("FROM .\nPARAMETER num_thread 1")
    return folder


def test_a_real_ollama_gives_our_own_vectors_and_refuses_a_long_text(make_site, tmp_path):
    skip_unless_all("Ollama")
    with serving(tmp_path, "theirs", minilm_for_ollama) as url:
        routes = [route(url, "ollama"), route(f"{url}/v1", "openai", path="/compatible")]
        site = make_site(embedding=[*routes, {"path": "/own", "model": MINILM, "threads": 1}])
        key = site.key()
        own = site.post("/own", key, json=BODY)
        for path in ("/remote", "/compatible"):
            reply = site.post(path, key, json=BODY)
            assert np.abs(np.subtract(vectors_of(reply), vectors_of(own))).max() < 2e-3
            assert reply.json["usage"] == own.json["usage"]
        refused = site.post("/remote", key, json={"input": ["a", "word " * 600]})
        assert refused.status_code == 400
        assert "the longest is input[1]" in refused.json["error"]["message"]
