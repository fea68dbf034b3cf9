import json
import re

import numpy as np
import pandas as pd
import pytest
from openapi_spec_validator import validate
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.preprocessing import OneHotEncoder

import doorkeep
from doorkeep.models.tabular.checkpoint import save_model
from doorkeep.models.tabular.importing import from_sklearn
from tests.models.tabular.passengers import FRAME, NUMBERS, PORTS, fitted, passengers, prepared
from tests.support.instance import UNLIMITED

pytestmark = pytest.mark.usefixtures("keys_known_at_once")

NEW = passengers(1, 20)
ROW = {"age": None, "fare": 7.5, "siblings": 1, "port": PORTS[0], "deck": 101, "alone": True}
ORIGINALS = {
    "forest": fitted(prepared(RandomForestClassifier(5, random_state=0))),
    "strict": fitted(prepared(RidgeClassifier(), OneHotEncoder())),
    "price": fitted(prepared(Ridge()), "number"),
}


def as_json(frame, orient="records"):
    return json.loads(frame.to_json(orient=orient, double_precision=15))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    for name, original in ORIGINALS.items():
        save_model(from_sklearn(original), folder / name)
    return {name: {"path": f"/{name}", "checkpoint": str(folder / name)} for name in ORIGINALS}


@pytest.fixture
def site(make_site, files):
    return make_site(classifier=[files["forest"], files["strict"]], regressor=[files["price"]])


@pytest.fixture
def send(site):
    key = site.key(*UNLIMITED)
    return lambda path, *rows, **options: site.post(path, key, json={"inputs": rows}, **options)


@pytest.mark.parametrize("orient", ["records", "values"])
def test_each_kind_of_model_answers_typed_rows_as_its_original(send, orient):
    forest, strict, price = (send(f"/{name}", *as_json(NEW, orient)).json for name in ORIGINALS)
    labels = ORIGINALS["forest"].predict(NEW).tolist()
    assert forest == {
        "predictions": [["no", "yes"].index(label) for label in labels],
        "probabilities": ORIGINALS["forest"].predict_proba(NEW).tolist(),
        "labels": labels,
    }
    assert list(strict) == ["predictions", "labels"]
    assert strict["labels"] == ORIGINALS["strict"].predict(NEW).tolist()
    assert price == {"predictions": pytest.approx(ORIGINALS["price"].predict(NEW), rel=1e-9)}


def test_unseen_categories_are_reported_where_the_original_takes_them(send):
    rows = [ROW, ROW | {"deck": 7, "port": "Newhaven"}, ROW | {"port": None, "deck": None}]
    reply = send("/price", *rows).json
    places = [(each["row"], each["feature"]) for each in reply["unseen"]]
    assert places == [(1, "port"), (1, "deck"), (2, "deck")]
    frame = pd.DataFrame(rows).astype({"age": float}).assign(port=[PORTS[0], "Newhaven", np.nan])
    assert reply["predictions"] == pytest.approx(ORIGINALS["price"].predict(frame))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ROW | {"port": "MARKER"}, "inputs[1].port is not one of the categories"),
        (ROW | {"port": 3}, "inputs[1].port must be a string or null"),
        (ROW | {"fare": "MARKER"}, "inputs[1].fare must be a finite number or null"),
        (ROW | {"deck": None}, "inputs[1].deck must be a finite number"),
        (ROW | {"alone": 1}, "inputs[1].alone must be true or false"),
        (ROW | {"name": ["MARKER"]}, "inputs[1].name must be a number, a string"),
        ({name: ROW[name] for name in list(ROW)[1:]}, "inputs[1].age is required"),
        ([*ROW.values()], "inputs[1] must be a list of exactly 7 values"),
        ([1, 2, 3, 4, 101, True, ""], "inputs[1][3] must be a string or null"),
        (ROW | {"fare": 1e308, "age": -1e308}, "inputs[1] holds numbers too large"),
    ],
)
def test_a_bad_cell_is_named_and_no_value_is_shown(send, row, message):
    reply = send("/forest" if "large" in message else "/strict", ROW, row)
    assert (reply.status_code, reply.json["error"]["code"]) == (400, "invalid_input")
    assert reply.json["error"]["message"].startswith(message)
    assert not re.search("|".join(["MARKER", *PORTS]), reply.text)


def test_categories_are_shown_only_to_keys_that_may_call_the_model(site):
    def categories(key):
        models = site.get("/v1/models", key).json["data"]
        return {model["id"]: model["columns"][3].get("categories") for model in models}

    assert categories(site.key()) == dict.fromkeys(ORIGINALS, sorted(PORTS))
    scoped = categories(site.key("--route", "price"))
    assert scoped == {"price": sorted(PORTS)}
    pending = site.post("/v1/access-requests", json={"app_name": "A", "contact": "c"}).json[
        "api_key"
    ]
    for key in (None, "dk_unknown", pending):
        assert categories(key) == dict.fromkeys(ORIGINALS)
    for path in ("/v1/models", "/openapi.json", "/docs"):
        assert not re.search("|".join([*PORTS, r"\b303\b", "Passenger"]), site.get(path).text)


def test_the_listing_and_the_description_give_each_columns_type(site, send):
    price = site.get("/v1/models").json["data"][-1]
    assert (price["kind"], "classes" in price) == ("regressor", False)
    assert price["columns"][-2:] == [
        {"name": "alone", "type": "boolean", "nullable": True},
        {"name": "name", "type": "string", "nullable": True, "ignored": True},
    ]
    spec = site.get("/openapi.json").json
    validate(spec)
    row = spec["components"]["schemas"]["strict.Row"]
    assert (row["required"], row["properties"]["alone"]) == (list(ROW), {"type": "boolean"})
    example = spec["paths"]["/price"]["post"]["requestBody"]["content"]["application/json"]
    assert send("/price", *example["example"]["inputs"]).status_code == 200


def test_a_pinned_request_is_answered_by_that_model_or_not_at_all(send):
    fingerprint = send("/price", ROW).headers["X-Model-Fingerprint"]
    pinned = {"headers": {"X-Model-Fingerprint": fingerprint}}
    assert send("/price", ROW, **pinned).status_code == 200
    assert send("/price", [], **pinned).status_code == 400
    for row in (ROW, []):
        reply = send("/forest", row, **pinned)
        assert (reply.status_code, reply.json["error"]["code"]) == (409, "model_changed")
        assert reply.headers["X-Model-Fingerprint"] != fingerprint


def test_the_flag_and_the_builder_find_the_task_and_a_table_must_match_it(make_instance, files):
    price = files["price"]["checkpoint"]
    instance = make_instance(classifier=[files["price"]])
    assert "Put /price in a [[regressor]] table" in instance.run("check").stderr
    flagged = json.loads(make_instance().run("openapi", "--model", f"/p={price}").stdout)
    built = doorkeep.app(instance=instance.folder).model("/p", price).openapi()
    for spec in (flagged, built):
        assert spec["paths"]["/p"]["post"]["summary"] == "Predict numbers with p"


def test_predict_writes_only_labels_where_there_are_no_probabilities(
    make_server, files, monkeypatch
):
    server = make_server(classifier=[files["strict"]]).start()
    NEW.to_csv(server.folder / "rows.csv", index=False)
    paths = [server.folder / "rows.csv", "--out", server.folder / "out.csv"]
    monkeypatch.setenv("DOORKEEP_KEY", server.key())
    done = server.run("predict", *paths, "--url", f"{server.url}/strict")
    assert done.exit_code == 0, done.output
    scored = pd.read_csv(server.folder / "out.csv")
    assert list(scored) == [*NEW, "label"]
    assert scored.label.tolist() == ORIGINALS["strict"].predict(NEW).tolist()


def client_for(folder, model, **options):
    app = doorkeep.app(instance=folder).model("/m", model, **options).allow_anonymous()
    client = app.wsgi().test_client()
    return lambda *rows: client.post("/m", json={"inputs": rows}).json


def test_typed_list_rows_keep_their_order_when_the_model_has_another(tmp_path):
    client_for(tmp_path, ORIGINALS["price"])
    backwards = fitted(prepared(Ridge()), "number", FRAME[FRAME.columns[::-1]])
    new = NEW.assign(port=["Newhaven", *NEW.port[1:]])
    reply = client_for(tmp_path, backwards)(*as_json(new, "values"))
    assert reply["predictions"] == pytest.approx(backwards.predict(new))
    assert reply["unseen"] == [{"row": 0, "feature": "port"}]


@pytest.mark.parametrize("prefix", ["x", '"'])
def test_a_misspelt_key_among_thirty_names_the_missing_feature(tmp_path, prefix):
    frame = pd.DataFrame(np.eye(30)).add_prefix(prefix)
    send = client_for(tmp_path, LogisticRegression().fit(frame, np.arange(30) % 2))
    (row,) = as_json(frame[:1].rename(columns={f"{prefix}17": "MARKER"}))
    message = send(row)["error"]["message"]
    assert (f"{prefix}17" in message, "MARKER" in message) == (True, False)


def test_a_bare_forest_takes_gaps_and_a_sample_names_and_types_its_columns(tmp_path):
    frame = FRAME[[*NUMBERS, "alone"]]
    forest = fitted(RandomForestClassifier(3), frame=frame.to_numpy(float))
    expected = forest.predict_proba(frame.to_numpy(float)).tolist()
    plain = client_for(tmp_path / "a", forest)(*as_json(frame.astype(float), "values"))
    named = client_for(tmp_path / "b", forest, sample=frame)(*as_json(frame))
    assert plain["probabilities"] == named["probabilities"] == expected
