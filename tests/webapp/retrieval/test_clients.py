"""Our client and the real ones of OpenAI, Cohere and LangChain, against a real server."""

import json
import tomllib
from pathlib import Path

import cohere
import numpy as np
import openai
import pandas as pd
import pytest

import doorkeep
from doorkeep.client import InvalidRequest, QuotaExceeded
from tests.models.text import tiny
from tests.support.frameworks import needs_frameworks, run_frameworks
from tests.support.manual import examples
from tests.support.selection import skip_unless_all

TEXTS = ["the cold rain", "thanks my friend", "a warm day"]
MANUAL = "docs/embeddings.md"


@pytest.fixture
def client(service):
    with doorkeep.Client(service.url, service.api_key) as client:
        yield client


def environment(server):
    return {"DOORKEEP_URL": server.url, "DOORKEEP_KEY": server.api_key}


def test_embed_splits_to_the_routes_limits_and_keeps_the_callers_indexes(client):
    texts = [tiny.prose(length, length) for length in (1, 5, 9, 13, 50, 2, 400, 3)]
    parts = client.embed("/small", iter(texts))
    assert (parts.vectors.shape, parts.vectors.dtype) == ((8, tiny.WIDTH), np.float32)
    assert (parts.truncated, parts.tokens) == ([4, 6], 33 + 6 * 2 + 2 * 32)
    assert parts.fingerprint == client.model("/small").fingerprint
    assert parts.vectors[7] == pytest.approx(client.embed("/minilm", texts[7]).vectors[0], abs=1e-6)
    assert client.embed("/small", np.array(TEXTS), dimensions=8).vectors.shape == (3, 8)
    assert client.embed("/small", []).vectors.shape == (0, tiny.WIDTH)


def test_a_failure_names_the_callers_text_and_keeps_what_was_paid_for(client, service):
    with pytest.raises(InvalidRequest, match=r"input\[4\] must be") as refused:
        client.embed("/small", [*TEXTS, "a", ""])
    assert refused.value.partial.vectors.tolist() == client.embed("/small", TEXTS).vectors.tolist()
    with doorkeep.Client(service.url, service.key("--daily", "2")) as limited:
        with pytest.raises(QuotaExceeded) as spent:
            limited.embed("/small", TEXTS * 3)
        assert (len(spent.value.partial.vectors), spent.value.partial.tokens) == (6, 30)
    with pytest.raises(InvalidRequest, match="kind reranker, not embedding"):
        client.embed("/marco", TEXTS)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (pd.DataFrame({"text": TEXTS}), "one column of a frame"),
        ({"first": TEXTS[0]}, "a dict's values"),
        ([TEXTS[0], b"rain"], r"\[1\] must be a string"),
        (pd.Series([TEXTS[0], None]), r"\[1\] must be a string"),
    ],
)
def test_column_names_keys_and_bytes_are_never_taken_for_the_texts(client, texts, message):
    for call in (client.embed, client.texts, lambda path, texts: client.rerank(path, "a", texts)):
        with pytest.raises(InvalidRequest, match=message):
            call("/minilm", texts)
    with pytest.raises(InvalidRequest, match="query must be a string"):
        client.rerank("/marco", b"rain", TEXTS)


def test_rerank_merges_the_parts_of_a_long_list(client):
    documents = [tiny.prose(5, seed) for seed in range(8)]
    whole, parts = (client.rerank(path, "rain", documents, top_n=4) for path in ("/marco", "/few"))
    assert [each.index for each in parts.results] == [each.index for each in whole.results]
    assert (len(parts.results), parts.tokens) == (4, whole.tokens)
    assert client.rerank("/marco", "rain", []).results == []


def test_a_lazy_route_tells_its_fingerprint_and_keeps_to_a_pinned_one(make_server, tables):
    lazy = {"lazy": True, "max_inputs": 1}
    server = make_server(**tables(lazy, lazy)).start()
    key = server.key()
    with doorkeep.Client(server.url, key) as client:
        assert [model.fingerprint for model in map(client.model, ("/minilm", "/marco"))] == [
            None
        ] * 2
        other = server.post(
            "/minilm", key, json={"input": "a"}, headers={"X-Model-Fingerprint": "0"}
        )
        assert (other.status_code, other.headers["X-Tokens-Charged"]) == (409, "0")
        answers = client.embed("/minilm", TEXTS), client.rerank("/marco", "rain", TEXTS)
        listed = [model.fingerprint for model in client.models()]
    assert [each.fingerprint for each in answers] == listed
    assert all(listed)


def test_openais_client_embeds_and_reads_errors(service, client):
    with openai.OpenAI(base_url=f"{service.url}/v1", api_key=service.api_key) as theirs:
        for options in ({}, {"encoding_format": "float"}):
            reply = theirs.embeddings.create(model="minilm", input=TEXTS, **options)
            vectors = np.float32([item.embedding for item in reply.data])
            assert vectors.tolist() == client.embed("/minilm", TEXTS).vectors.tolist()
            assert reply.usage.prompt_tokens == 15
        assert theirs.embeddings.create(model="small", input="a " * 99).truncated == [0]
        with pytest.raises(openai.BadRequestError, match="has 101 tokens") as refused:
            theirs.embeddings.create(model="minilm", input="a " * 99)
        assert refused.value.code == "invalid_input"


@pytest.mark.parametrize("version", [cohere.Client, cohere.ClientV2])
def test_coheres_client_reranks_and_reads_errors(service, client, version):
    theirs = version(base_url=service.url, api_key=service.api_key)
    reply = theirs.rerank(model="marco", query="rain", documents=TEXTS, top_n=2)
    expected = client.rerank("/marco", "rain", TEXTS, top_n=2)
    assert [(each.index, each.relevance_score, each.end) for each in reply.results] == [
        (each.index, each.relevance_score, each.end) for each in expected.results
    ]
    assert reply.meta.billed_units.input_tokens == expected.tokens
    with pytest.raises(cohere.NotFoundError) as refused:
        theirs.rerank(model="other", query="rain", documents=TEXTS)
    assert refused.value.body == {
        "code": "not_found",
        "message": "model must be one of: marco, few",
    }


@needs_frameworks
def test_langchain_searches_and_reranks_and_the_manuals_recipes_run(service, client):
    script = Path(__file__).with_name("langchain_calls.py").read_text()
    printed = run_frameworks("-c", script + examples(MANUAL, "python")[1], env=environment(service))
    report, *widths, best = map(json.loads, printed.splitlines())
    assert report["nearest"] == TEXTS[1]
    assert report["reranked"] == [
        [TEXTS[each.index], pytest.approx(each.relevance_score, abs=1e-6)]
        for each in client.rerank("/marco", "rain", TEXTS, top_n=2).results
    ]
    assert "check_embedding_ctx_length=False" in report["refusal"]
    assert (widths, best in (0, 1)) == ([tiny.WIDTH] * 2, True)


def test_the_manuals_retrieval_example_finds_the_answer(make_server, monkeypatch, capsys):
    skip_unless_all("two models from Hugging Face")
    server = make_server(**tomllib.loads(examples(MANUAL, "toml")[0])).start()
    server.api_key = server.key()
    for name, value in environment(server).items():
        monkeypatch.setenv(name, value)
    exec(examples(MANUAL, "python")[0], {})
    assert "keeps the egg warm on his feet" in capsys.readouterr().out
