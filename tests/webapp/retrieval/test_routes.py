"""The bodies of /v1/embeddings, /v1/rerank and the routes' own paths."""

import base64
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from tests.models.text import tiny

TEXTS = ["the cold rain", "thanks my friend", "a warm day"]
RANKING = {"query": "rain", "documents": TEXTS}
SECRET = "swordfish9"


def vectors(reply):
    assert reply.status_code == 200, reply.text
    return np.array([each["embedding"] for each in reply.json()["data"]], np.float32)


def test_the_reply_is_openais_on_every_path(service):
    own = service.call("/minilm", input=TEXTS)
    unit = pytest.approx(np.ones(3))
    assert np.linalg.norm(vectors(own), axis=1) == unit
    assert own.json() == {
        "object": "list",
        "model": "minilm",
        "data": [
            {"object": "embedding", "index": index, "embedding": pytest.approx(vector.tolist())}
            for index, vector in enumerate(vectors(own))
        ],
        "usage": {"prompt_tokens": 15, "total_tokens": 15},
    }
    assert own.headers["X-Tokens-Charged"] == "15"
    for path in ("/v1/embeddings", "/embedding/v1/embeddings"):
        shared = service.call(path, model="minilm", input=TEXTS, user="someone")
        assert shared.json() == own.json()
        assert shared.headers["X-Model-Fingerprint"] == own.headers["X-Model-Fingerprint"]


def test_base64_holds_exactly_the_same_numbers(service):
    [item] = service.call("/minilm", input=TEXTS[0], encoding_format="base64").json()["data"]
    decoded = np.frombuffer(base64.b64decode(item["embedding"]), "<f4")
    assert decoded.tolist() == vectors(service.call("/minilm", input=TEXTS[0]))[0].tolist()


def test_dimensions_shorten_a_vector_only_where_the_owner_allows_it(service):
    whole = vectors(service.call("/minilm", input=TEXTS, dimensions=tiny.WIDTH))[:, :8]
    short = vectors(service.call("/small", input=TEXTS, dimensions=8))
    assert short == pytest.approx(whole / np.linalg.norm(whole, axis=1, keepdims=True), abs=1e-6)
    for path, size, offered in (("/minilm", 8, "one of: 32;"), ("/small", 16, "one of: 8, 32;")):
        assert offered in service.call(path, input="a", dimensions=size).json()["error"]["message"]


def test_the_reply_says_which_texts_were_cut(service):
    reply = service.call("/small", input=["a", tiny.prose(40), "a"])
    assert reply.json()["truncated"] == [1]


def test_concurrent_callers_each_get_their_own_vectors(service):
    texts = [tiny.prose(1 + seed % 25, seed) for seed in range(48)]
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(lambda text: vectors(service.call("/minilm", input=text)), texts)
    expected = vectors(service.call("/minilm", input=texts))
    assert np.concatenate(list(replies)) == pytest.approx(expected, abs=1e-6)


def test_results_come_best_first_on_every_path(service):
    own = service.call("/marco", **RANKING).json()
    scores = [result["relevance_score"] for result in own["results"]]
    assert scores == sorted(scores, reverse=True)
    assert 0 < scores[-1] < scores[0] < 1
    assert {(r["index"], r["start"], r["end"]) for r in own["results"]} == {
        (index, 0, len(text)) for index, text in enumerate(TEXTS)
    }
    assert (own["model"], own["meta"]) == ("marco", {"billed_units": {"input_tokens": 21}})
    for path in ("/v1/rerank", "/v2/rerank", "/reranker/v2/rerank"):
        assert service.call(path, model="marco", top_n=9, **RANKING).json() == own
    wrapped = [{"text": text} for text in TEXTS]
    options = {"query": "rain", "documents": wrapped, "top_n": 1, "return_documents": True}
    best = own["results"][0]
    assert service.call("/marco", **options).json()["results"] == [
        {**best, "document": wrapped[best["index"]]}
    ]


@pytest.mark.parametrize("ids", [[9, 8], [[9, 8]], [[1] * 300] * 1000])
def test_token_ids_are_refused_with_the_setting_that_sends_text(service, ids):
    for path, named in (("/minilm", {}), ("/v1/embeddings", {"model": "minilm"})):
        error = service.call(path, input=ids, **named).json()["error"]
        assert error["code"] == "invalid_input"
        assert "check_embedding_ctx_length=False" in error["message"]


def test_a_text_that_looks_like_token_ids_is_a_text(service):
    assert len(vectors(service.call("/minilm", input=['{"input": [1]}', '"input']))) == 2


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"input": ""}, 400, "input must be a string of 1 to 50000 characters or a list"),
        ({"input": []}, 400, "a list of 1 to 2048 items"),
        ({"input": [SECRET, None]}, 400, "input[1] must be a string"),
        ({"input": [SECRET + " a" * 30]}, 400, "input[0] has 42 tokens, and the model takes 32"),
        ({"input": "a", "input_type": SECRET}, 400, "input_type must be one of: query, document"),
        ({"input": "a", "encoding_format": SECRET}, 400, '"base64" or "float"'),
        ({"input": "a", "truncate": SECRET}, 400, "an unknown field, truncate"),
        ({"input": "a", "model": SECRET}, 404, "model must be one of: minilm, small"),
        ({"input": "a", "model": "marco"}, 404, "model must be one of: minilm, small"),
        ({"input": "a", "model": None}, 400, "model must be a string"),
        ({"input": ["a"] * 4, "model": "small"}, 400, "a list of 1 to 3 items"),
        ({"input": "a " * 1100, "model": "small"}, 413, "at most 2048 bytes"),
    ],
)
def test_a_bad_embedding_request_gets_openais_error(service, body, status, message):
    reply = service.call("/v1/embeddings", **{"model": "minilm", **body})
    assert (reply.status_code, reply.json()["error"]["type"]) == (status, "invalid_request_error")
    assert message in reply.json()["error"]["message"]
    assert SECRET not in reply.text


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"query": ""}, "query must be a string of 1 to"),
        ({"documents": []}, "documents must be a list of 1 to 1000 items"),
        ({"documents": [{"text": "a", SECRET: 1}]}, "documents[0] has an unknown field"),
        ({"top_n": 0}, "top_n must be a whole number, at least 1"),
        ({"rank_fields": [SECRET]}, 'rank_fields[0] must be "text"'),
        ({"max_chunks_per_doc": 2}, "max_chunks_per_doc must be null"),
    ],
)
def test_a_bad_rerank_request_gets_coheres_error(service, body, message):
    reply = service.call("/v2/rerank", **{"model": "marco", **RANKING, **body})
    assert (reply.status_code, reply.json()["code"]) == (400, "invalid_input")
    assert message in reply.json()["message"]
    assert SECRET not in reply.text


@pytest.mark.parametrize("rest", [b"[" * 100_000, b'"\xff"}', b'"\\ud800"}', b"NaN}", b""])
def test_broken_json_is_a_400(service, rest):
    headers = {"Content-Type": "application/json"}
    body = b'{"model": "minilm", "input": ' + rest
    reply = service.post("/v1/embeddings", service.api_key, data=body, headers=headers)
    assert reply.status_code == 400


def test_the_shared_paths_keep_to_keys_and_their_routes(service):
    key, body = service.key("--route", "small"), {"input": "a"}
    assert service.post("/v1/embeddings", json={"model": "small", **body}).status_code == 401
    assert (
        service.post("/v2/rerank", json={"model": "marco", **RANKING}).json()["code"]
        == "unauthorized"
    )
    assert service.post("/v1/embeddings", key, json={"model": "small", **body}).ok
    assert service.post("/v1/embeddings", key, json={"model": "minilm", **body}).status_code == 403


def test_the_routes_own_bounds_replace_those_for_small_bodies_and_replies(make_site, tables):
    site = make_site(**tables(limits={"body_bytes": 1024, "reply_bytes": 1024}))
    key, texts = site.key(), [tiny.prose(20)] * 100
    assert len(site.post("/minilm", key, json={"input": texts}).json["data"]) == 100
    body = {"model": "marco", "query": "a", "documents": texts, "return_documents": True}
    assert len(site.post("/v1/rerank", key, json=body).json["results"]) == 100


def test_the_listing_and_the_description_are_true(service):
    listed = service.get("/embedding/v1/models").json()["data"]
    assert [(m["id"], m["dimensions"], m["allowed_dimensions"]) for m in listed] == [
        ("minilm", tiny.WIDTH, False),
        ("small", tiny.WIDTH, [8]),
    ]
    description = service.get("/openapi.json").json()
    validate(description)
    for path in ("/minilm", "/marco", "/v1/embeddings", "/v1/rerank", "/v2/rerank"):
        operation = description["paths"][path]["post"]
        sent = operation["requestBody"]["content"]["application/json"]
        reply = service.call(path, **sent["example"])
        assert reply.status_code == 200, reply.text
        given = operation["responses"]["200"]["content"]["application/json"]
        for media, value in ((sent, sent["example"]), (given, reply.json())):
            Draft202012Validator({**description, **media["schema"]}).validate(value)
