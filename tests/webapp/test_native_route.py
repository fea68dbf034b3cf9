import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.impute import KNNImputer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import doorkeep
from tests.models.tabular.passengers import FRAME, fitted, passengers
from tests.support.instance import BODY
from tests.webapp.test_typed_route import as_json, client_for

NEW = passengers(1, 10)


def test_an_unsupported_pipeline_is_served_behind_the_same_validation(tmp_path):
    parts = [
        ("age", KNNImputer(), ["age"]),
        ("fare", "passthrough", ["fare"]),
        ("port", OneHotEncoder(handle_unknown="ignore"), ["port"]),
        ("deck", OneHotEncoder(), ["deck"]),
    ]
    frame = FRAME[["age", "fare", "port", "deck", "name"]]
    model = fitted(make_pipeline(ColumnTransformer(parts), KNeighborsClassifier()), frame=frame)
    with pytest.raises(doorkeep.ConfigError, match="native=True"):
        client_for(tmp_path, model)
    send = client_for(tmp_path, model, native=True)
    new = NEW[frame.columns].assign(port=["Newhaven", *NEW.port[1:]])
    reply = send(*as_json(new))
    assert reply["probabilities"] == model.predict_proba(new).tolist()
    assert reply["labels"] == model.predict(new).tolist()
    assert reply["unseen"] == [{"row": 0, "feature": "port"}]
    for row, message in [
        ([1, None, None, 101, ""], "inputs[0][1] must be a finite number"),
        ([1, 2, None, 7, ""], "inputs[0].deck is not one of the categories"),
    ]:
        assert send(row)["error"]["message"].startswith(message)


def title_lengths(frame):
    if (frame.siblings > 50).any():
        raise ValueError(f"implausible: {frame.name}")
    return pd.DataFrame({"length": frame.name.str.len(), "odd": frame.siblings & ~frame.alone})


def test_a_sample_gives_the_types_that_the_owners_own_code_needs(tmp_path):
    frame = FRAME[["name", "siblings", "alone"]]
    model = fitted(make_pipeline(FunctionTransformer(title_lengths), Ridge()), "number", frame)
    with pytest.raises(doorkeep.ConfigError, match=r"fails on a trial row.*Give sample="):
        client_for(tmp_path, model, native=True)
    send = client_for(tmp_path, model, native=True, sample=FRAME)
    new = NEW[frame.columns]
    assert send(*as_json(new)) == {"predictions": pytest.approx(model.predict(new))}
    refused = send(["a", 1, True], ["b", 2, False], ["MARKER", 99, True])["error"]["message"]
    assert refused == "inputs[2] holds values that this model refuses"


class Sign:
    def predict(self, rows):
        return np.where(rows.sum(axis=1) > 0, "plus", "minus")


class Coin:
    def predict_proba(self, rows):
        return np.tile([0.25, 0.75], (len(rows), 1))


def test_any_object_with_predict_or_predict_proba_will_do(tmp_path):
    named = {"native": True, "features": ["a", "b"]}
    for options, advice in [({"native": True}, "Give sample="), (named, "list them with classes=")]:
        with pytest.raises(doorkeep.ConfigError, match=advice):
            client_for(tmp_path, Sign(), **options)
    sign = client_for(tmp_path, Sign(), **named, classes=["minus", "plus"])
    assert sign([1, 2], {"a": -5, "b": 1}) == {"predictions": [1, 0], "labels": ["plus", "minus"]}
    assert client_for(tmp_path, Coin(), **named)([1, 2])["probabilities"] == [[0.25, 0.75]]
    with pytest.raises(doorkeep.ConfigError, match="neither predict_proba nor predict"):
        client_for(tmp_path, object(), native=True)


def test_a_slow_estimator_holds_up_no_checkpoint(tmp_path, iris_file):
    model = Ridge().fit(np.eye(2), [0, 1])
    app = doorkeep.app(instance=tmp_path).allow_anonymous().limits(queue_ms=50)
    app = app.model("/slow", model, native=True).model("/predict", iris_file).wsgi()
    entered, released = threading.Event(), threading.Event()
    model.predict = lambda rows: (entered.set(), released.wait(30), np.zeros(len(rows)))[-1]
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(app.test_client().post, "/slow", json={"inputs": [[1, 2]]})
        assert entered.wait(30)
        quick = app.test_client().post("/predict", json=BODY)
        released.set()
    assert (quick.status_code, slow.result().status_code) == (200, 200)
