"""Tokens are reserved, recorded and priced as input, and a long batch takes turns."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.models.embedding.tiny import write_embedder
from tests.models.text import tiny
from tests.support.instance import UNLIMITED
from tests.support.server import eventually

# 22 tokens each. Fifty are too many to be tokenized at once.
TEXT = tiny.prose(20)
PRICE = {"price": {"input": 2.0, "request": 0.001}}


@pytest.fixture
def site(make_site, tables):
    return make_site(**tables(PRICE, PRICE))


def used(site, key):
    fields = ("route", "requests", "input_tokens", "output_tokens", "estimated_tokens", "cost")
    return [
        tuple(day[name] for name in fields) for day in site.get("/v1/me/usage", key).json["days"]
    ]


@pytest.mark.parametrize("count", [1, 50])
def test_tokens_are_input_at_the_routes_price(site, count):
    key = site.key()
    embedded = site.post("/minilm", key, json={"input": [TEXT] * count})
    site.post("/v2/rerank", key, json={"model": "marco", "query": "a", "documents": [TEXT] * count})
    marco, minilm = (pytest.approx(0.001 + tokens * count * 2e-6) for tokens in (24, 22))
    assert used(site, key) == [
        ("marco", 1, 24 * count, 0, 0, marco),
        ("minilm", 1, 22 * count, 0, 0, minilm),
    ]
    assert float(embedded.headers["X-Cost"]) == minilm
    assert int(embedded.headers["X-Tokens-Remaining"]) == 100_000 - 22 * count
    assert site.get("/v1/me", key).json["remaining"]["rpm"] == 8


@pytest.mark.parametrize("count", [1, 50])
def test_a_batch_needs_exactly_its_tokens_and_one_that_never_fits_is_not_told_to_wait(site, count):
    key, body = site.key("--tokens", 22 * count), {"input": [TEXT] * count}
    refused = site.post("/minilm", key, json={"input": [*body["input"], "a"]})
    assert (refused.status_code, refused.headers.get("Retry-After")) == (400, None)
    assert f"could cost {22 * count + 3} tokens" in refused.json["error"]["message"]
    assert used(site, key) == [("minilm", 1, 0, 0, 0, 0)]
    assert [site.post("/minilm", key, json=body).status_code for _ in range(2)] == [200, 429]
    assert site.get("/v1/me", key).json["remaining"]["tokens"] == 0


def test_a_long_batch_keeps_to_a_budget_of_money(site):
    key, body = site.key("--budget", "0.005"), {"input": [TEXT] * 50}
    replies = [site.post("/minilm", key, json=body) for _ in range(2)]
    assert [reply.status_code for reply in replies] == [200, 429]
    assert replies[1].json["error"]["code"] == "budget_exceeded"
    assert used(site, key) == [("minilm", 2, 1100, 0, 0, pytest.approx(0.0032))]


def test_the_last_request_of_the_day_may_be_a_long_batch(site):
    key, body = site.key("--rpm", "1", "--daily", "1"), {"input": [TEXT] * 50}
    assert [site.post("/minilm", key, json=body).status_code for _ in range(2)] == [200, 429]


def test_a_text_with_more_tokens_than_characters_cannot_overrun_a_budget(make_site, tmp_path):
    folder = write_embedder(tmp_path / "model")
    tiny.byte_level().save(str(folder / "tokenizer.json"))
    site = make_site(embedding=[{"path": "/bytes", "model": str(folder)}])
    # Five characters of four bytes each, and two special tokens.
    body = {"input": "😀" * 5}
    replies = [site.post("/bytes", site.key("--tokens", most), json=body) for most in (21, 22)]
    assert [reply.status_code for reply in replies] == [400, 200]


@pytest.mark.parametrize("count", [1, 50])
def test_a_request_that_fails_costs_no_tokens_and_no_money(site, count):
    key = site.key()
    assert site.post("/minilm", key, json={"input": [TEXT] * count + [TEXT * 2]}).status_code == 400
    assert used(site, key) == [("minilm", 1, 0, 0, 0, 0)]


def test_a_routes_budget_is_for_all_keys_together(make_site, tables):
    site, body = make_site(**tables({"daily_tokens": 2000})), {"input": [TEXT] * 50}
    assert [site.post("/minilm", site.key(), json=body).status_code for _ in range(2)] == [200, 429]


def test_another_keys_sentence_waits_for_one_turn_of_2048_texts(make_site, tables):
    site = make_site(**tables())
    runtime = site.service.models[0].pipeline.loaded.runtime
    forward, passes, released = runtime.forward, [], threading.Event()

    def counted(sequences):
        passes.append(sum(map(len, sequences)))
        assert released.wait(30)
        return forward(sequences)

    runtime.forward = counted
    busy, other = site.key(*UNLIMITED), site.issue()
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(site.post, "/minilm", busy, json={"input": [TEXT] * 2048})
        eventually(lambda: passes)
        sentence = pool.submit(site.post, "/minilm", other["api_key"], json={"input": "rain"})
        eventually(lambda: site.service.queues["minilm"].has_requests_of(other["request_id"]))
        released.set()
    assert (batch.result().status_code, sentence.result().status_code) == (200, 200)
    assert passes[1] == 3
    assert 500 < max(passes) <= 512
