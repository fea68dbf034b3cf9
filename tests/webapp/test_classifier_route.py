import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import doorkeep
from tests.support.instance import ROW, UNLIMITED

pytestmark = pytest.mark.usefixtures("keys_known_at_once")

FEATURES = ["sepal_length_cm", "sepal_width_cm", "petal_length_cm", "petal_width_cm"]
JSON = {"Content-Type": "application/json"}
one_site = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)

BAD_BODIES = {
    "NaN": ('{"inputs": [[1, NaN, 3, 4]]}', "inputs[0][1] must be a finite number"),
    "-Infinity": ('{"inputs": [[1, 2, -Infinity, NaN]]}', "inputs[0][2] must be a finite number"),
    "1e999": ('{"inputs": [[1, 2, 3, 1e999]]}', "inputs[0][3] must be a finite number"),
    "true": ('{"inputs": [[true, 2, 3, 4]]}', "inputs[0][0] must be a finite number"),
    "string": ('{"inputs": [["5.1", 2, 3, 4]]}', "inputs[0][0] must be a finite number"),
    "null": ('{"inputs": [[1, 2, null, 4]]}', "inputs[0][2] must be a finite number"),
    "ragged": ('{"inputs": [[1, 2, 3, 4], [1, 2]]}', "inputs[1] must be a list of exactly 4"),
    "nested": ('{"inputs": [[[1], 2, 3, 4]]}', "inputs[0][0] must be a finite number"),
    "too wide": ('{"inputs": [[1, 2, 3, 4, 5]]}', "inputs[0] must be a list of exactly 4"),
    "flat": ('{"inputs": [1, 2, 3, 4]}', "inputs[0] must be a list of exactly 4"),
    "no rows": ('{"inputs": []}', "inputs must be a list of 1 to 256 rows"),
    "257 rows": (json.dumps({"inputs": [ROW] * 257}), "inputs must be a list of 1 to 256 rows"),
    "extra field": ('{"inputs": [[1, 2, 3, 4]], "MARKER": 1}', "the body has an unknown field"),
    "forged path": ('{"MARKER` - at `$.MARKER": 1}', "the body"),
    "no field": ("{}", "inputs is required"),
    "not an object": ('"MARKER"', "the body must be an object"),
    "deep": ('{"inputs": ' + "[" * 10_000 + "]" * 10_000 + "}", "inputs[0][0] must be a finite"),
    "400 digits": ('{"inputs": [[' + "9" * 400 + ", 2, 3, 4]]}", "inputs[0][0] must be a finite"),
    "surrogate": ('{"\\ud800 MARKER": 1}', "surrogate pair before byte"),
    "last surrogate": ('{"MARKER \\ud800"}', "surrogate pair before byte"),
    "overflow": ('{"inputs": [[1, 2, 3, 4], [0, 0, 1e308, 1e308]]}', "inputs[1] holds numbers"),
    "missing name": (
        '{"inputs": [{"sepal_length_cm": 1}]}',
        "inputs[0].sepal_width_cm is required",
    ),
    "unknown name": ('{"inputs": [{"MARKER": 1}]}', "inputs[0] has an unknown field"),
    "named string": ('{"inputs": [{"petal_width_cm": "MARKER"}]}', "inputs[0].petal_width_cm must"),
    "cut short": ('{"inputs": [[1, 2', "not valid JSON at byte 17"),
    "empty": ("", "the body is empty"),
    "not UTF-8": (b'{"inputs": [["\xff MARKER"]]}', "inputs[0][0]"),
    "many values": ('{"inputs": [[' + "0," * 100_001 + "0]]}", "at most 100000 values"),
}


def check_bad_body(service, key, body, expected):
    reply = service.post("/predict", key, data=body, headers=JSON)
    error = json.loads(reply.text)["error"]
    assert reply.status_code == 400
    assert error["code"] in ("invalid_input", "invalid_json")
    assert expected in error["message"]
    assert not re.search("MARKER|NaN|5\\.1|999|e308|ud800", reply.text)


@pytest.mark.parametrize(("body", "expected"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_body_gets_a_400_that_names_the_place_and_repeats_nothing(site, body, expected):
    check_bad_body(site, site.key(), body, expected)


def test_bad_bodies_get_the_same_answers_through_gunicorn(server):
    key = server.key(*UNLIMITED)
    for body, expected in BAD_BODIES.values():
        check_bad_body(server, key, body, expected)


def test_a_row_gets_its_index_label_and_the_models_own_probabilities(site, iris_file):
    classifier = doorkeep.load_classifier(iris_file)
    reply = site.predict(site.key())
    assert reply.json == {
        "predictions": [2],
        "probabilities": classifier.predict_proba(np.array([ROW])).tolist(),
        "labels": ["virginica"],
    }
    assert reply.headers["X-Model-Fingerprint"] == classifier.info.fingerprint


def test_named_rows_in_any_order_equal_positional_ones(site):
    named = dict(reversed(list(zip(FEATURES, ROW, strict=True))))
    body = json.dumps({"inputs": [named, ROW]})
    first, second = site.post("/predict", site.key(), data=body, headers=JSON).json["probabilities"]
    assert first == second


def fitted_client(tmp_path, table, labels, **limits):
    model = LogisticRegression().fit(table, labels)
    app = doorkeep.app(instance=tmp_path).model("/m", model).limits(**limits).allow_anonymous()
    return model, app.wsgi().test_client()


@pytest.mark.parametrize("names", [['size "in"', "a\\b"], ["a", "a.b[0]"], ["größe", "重さ"]])
def test_any_feature_name_can_key_a_row(tmp_path, names):
    table = pd.DataFrame([[0, 5], [1, 3], [4, 0]], columns=names, dtype=float)
    model, client = fitted_client(tmp_path, table, [True, True, False])
    reply = client.post("/m", json={"inputs": [{names[1]: 0, names[0]: 4}]})
    assert reply.json["labels"] == [False]
    assert np.allclose(reply.json["probabilities"], model.predict_proba(table[2:]), atol=1e-9)
    assert client.post("/m", json={"inputs": [{names[0]: 4}]}).status_code == 400
    assert client.get("/openapi.json").status_code == 200


def test_the_row_limit_is_lowered_to_what_a_reply_can_hold(tmp_path):
    _, client = fitted_client(
        tmp_path, np.eye(8).repeat(3, 0), np.arange(8).repeat(3), reply_bytes=4096
    )
    most = client.get("/v1/models").json["data"][0]["limits"]["max_rows"]
    assert 1 < most < 256
    assert client.post("/m", json={"inputs": [[-30.5] + [1] * 7] * most}).status_code == 200
    assert client.post("/m", json={"inputs": [[1] * 8] * (most + 1)}).status_code == 400


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Content-Type": "Application/JSON; charset=UTF-8"}, 200),
        ({"Content-Type": "application/json; charset=utf-16"}, 415),
        ({"Content-Type": "text/plain"}, 415),
        ({}, 415),
        ({**JSON, "Content-Encoding": "gzip"}, 415),
    ],
)
def test_only_plain_utf8_json_is_read_and_a_bom_is_tolerated(site, headers, status):
    body = json.dumps({"inputs": [ROW]}).encode("utf-8-sig")
    assert site.post("/predict", site.key(), data=body, headers=headers).status_code == status


@pytest.fixture
def unlimited_key(site):
    return site.key(*UNLIMITED)


@one_site
@given(st.lists(st.lists(st.floats(), min_size=4, max_size=4), min_size=1, max_size=3))
def test_any_floats_give_probabilities_or_a_400(site, unlimited_key, rows):
    reply = site.post("/predict", unlimited_key, data=json.dumps({"inputs": rows}), headers=JSON)
    if reply.status_code == 200:
        assert np.allclose(np.sum(reply.json["probabilities"], axis=1), 1)
    else:
        assert reply.status_code == 400
        assert not np.abs(rows).max() < 1e100


@one_site
@given(st.integers(0, 40), st.binary(max_size=6), st.integers(0, 3))
def test_a_damaged_body_is_never_a_500(site, unlimited_key, at, noise, cut):
    body = json.dumps({"inputs": [ROW, {}]}).encode()
    damaged = body[:at] + noise + body[at + cut :]
    assert site.post("/predict", unlimited_key, data=damaged, headers=JSON).status_code in (
        200,
        400,
    )


def test_an_unforeseen_failure_is_logged_without_its_message(site, monkeypatch, caplog):
    def fail(rows):
        raise ValueError(f"cannot handle {rows}")

    monkeypatch.setattr(site.service.models[0], "_run", fail)
    key = site.key()
    for _ in range(2):  # the second shows that the lock was released
        reply = site.predict(key)
        assert (reply.status_code, reply.json["error"]["code"]) == (500, "internal_error")
    assert f"id={reply.headers['X-Request-ID']} failed with ValueError" in caplog.text
    assert "6.7" not in caplog.text + reply.text
