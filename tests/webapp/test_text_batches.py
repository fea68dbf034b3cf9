import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.text import tiny
from tests.support.instance import UNLIMITED
from tests.support.site import Site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("batches") / "instance")
    network = str(tiny.write_model(site.folder.with_name("network")))
    words = str(tiny.write_keyword_model(site.folder.with_name("words")))
    routes = [
        {"path": "/network", "model": network},
        {"path": "/small", "model": words, "max_texts": 3, "max_windows": 4},
        {"path": "/aimed", "model": words, "target_template": "{target}: "},
    ]
    site.configure({"text": routes, "server": {"request_log": False}})
    key = site.start().key(*UNLIMITED)
    site.score = lambda path, **body: site.post(path, key, json=body)
    yield site
    site.service.close()


def rounded(reply):
    return json.loads(reply.text, parse_float=lambda text: pytest.approx(float(text), abs=1e-5))


@settings(max_examples=10)
@given(st.lists(st.sampled_from([1, 5, 40, 500]), min_size=1, max_size=6), st.booleans())
def test_each_text_gets_what_it_would_by_itself(site, lengths, in_chunks):
    texts = [tiny.prose(words, seed) for seed, words in enumerate(lengths)]
    options = {"mode": "chunks", "window_size": 32} if in_chunks else {}
    alone = [rounded(site.score("/network", text=text, **options)) for text in texts]
    assert site.score("/network", texts=texts, **options).json == {"results": alone}


def test_a_full_batch_costs_one_request(site):
    reply = site.post("/network", site.key(), json={"texts": ["rain"] * 256})
    assert len(reply.json["results"]) == 256
    assert reply.headers["RateLimit"].startswith('"minute";r=9;')


def test_a_target_is_one_for_all_or_one_for_each(site):
    texts = ["cold hands", "warm hands of a friend"]
    for target in ("hands", ["cold", "friend"]):
        results = site.score("/aimed", texts=texts, target=target).json["results"]
        assert [each["labels"] for each in results] == [["anger"], ["joy"]]


LONG = {"window_size": 16, "mode": "chunks"}


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/small", {"texts": []}, "texts must be a list of 1 to 3 items"),
        ("/small", {"texts": ["a"] * 4}, "texts must be a list of 1 to 3 items"),
        ("/small", {"texts": None}, "texts must be a list"),
        ("/small", {"texts": ["a", ""]}, "texts[1] must be a string of 1 to 20000 characters"),
        ("/small", {"texts": ["a", " "]}, "texts[1]: text must hold more than white space"),
        ("/small", {"texts": ["a"], "text": "a"}, "the body has an unknown field"),
        ("/small", {"texts": ["a", "a " * 70], **LONG}, "texts[1]: text needs 5 windows"),
        ("/small", {"texts": ["a " * 50] * 2, **LONG}, "texts need more than 7 windows together"),
        ("/aimed", {"texts": ["a"]}, "target is required"),
        ("/aimed", {"texts": ["a"], "target": ["a", "a"]}, "target must be a string, or one for"),
        ("/aimed", {"texts": ["a", "MARKER"], "target": "a"}, "texts[1]: target must occur"),
        ("/aimed", {"inputs": "a"}, "the body has an unknown field"),
    ],
)
def test_a_wrong_batch_is_told_the_place_and_the_rule(site, path, body, message):
    reply = site.score(path, **body)
    assert (reply.status_code, reply.json["error"]["code"]) == (400, "invalid_input")
    assert reply.json["error"]["message"].startswith(message)
    assert "MARKER" not in reply.text


@pytest.mark.parametrize("data", ['{"texts": ["a"', "[]", '{"x": ' + "[" * 50_000, b'{"\xff": 1}'])
def test_a_body_of_no_shape_is_refused(site, data):
    assert (
        site.post("/small", site.key(), data=data, content_type="application/json").status_code
        == 400
    )


def test_the_description_covers_every_body_and_its_reply(site):
    spec = site.get("/openapi.json").json
    operation = spec["paths"]["/small"]["post"]

    def is_described(value, part):
        schema = part["content"]["application/json"]["schema"] | {"components": spec["components"]}
        return jsonschema.Draft202012Validator(schema).is_valid(value)

    for body in ({"text": "a"}, {"texts": ["a"]}, {"inputs": "a", "parameters": {"top_k": 1}}):
        assert is_described(body, operation["requestBody"])
        assert is_described(site.score("/small", **body).json, operation["responses"]["200"])
    assert not is_described({"texts": ["a"] * 4}, operation["requestBody"])


def test_the_listed_limit_is_a_batch_whose_reply_fits(make_site, site):
    route = {"path": "/t", "model": str(site.folder.with_name("words"))}
    small = make_site(text=[route], limits={"reply_bytes": 20_000})
    most = small.get("/v1/models/t").json["limits"]["max_texts"]
    replies = [small.post("/t", small.key(), json={"texts": ["a"] * n}) for n in (most, most + 1)]
    assert (1 < most < 256, [each.status_code for each in replies]) == (True, [200, 400])
