"""Models of each kind, and requests for them written from the protocol's specification."""

import json
import struct

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.preprocessing import OneHotEncoder

from tests.models.tabular.passengers import FRAME, NUMBERS, fitted, passengers, prepared

NEW = passengers(1, 40)
GRID = np.random.default_rng(0).normal(size=(200, 4))
ORIGINALS = {
    "grid": LogisticRegression().fit(GRID, GRID.argmax(axis=1) * 10),
    "gaps": fitted(RandomForestClassifier(3, random_state=0), frame=FRAME[NUMBERS]),
    "forest": fitted(prepared(RandomForestClassifier(5, random_state=0))),
    "strict": fitted(prepared(RidgeClassifier(), OneHotEncoder())),
    "price": fitted(prepared(Ridge()), "number"),
}
JSON_LENGTH = "Inference-Header-Content-Length"
DTYPES = {"BOOL": "?", "INT64": "<i8", "FP64": "<f8", "FP32": "<f4", "FP16": "<f2", "UINT8": "u1"}


def tensor(values, name="x", datatype=None):
    values = np.asarray(values)
    datatype = datatype or {"b": "BOOL", "i": "INT64", "f": "FP64"}.get(values.dtype.kind, "BYTES")
    data = [None if each != each else each for each in values.ravel().tolist()]
    return {"name": name, "shape": list(values.shape), "datatype": datatype, "data": data}


def by_column(frame):
    return [tensor(frame[name].to_numpy(), name) for name in frame]


def in_binary(body):
    """The same request's `data` and `headers`, with its tensors in binary."""
    inputs, parts = [], []
    for each in body["inputs"]:
        described = {key: value for key, value in each.items() if key != "data"}
        parts.append(_packed(each["data"], each["datatype"]))
        inputs.append(described | {"parameters": {"binary_data_size": len(parts[-1])}})
    head = json.dumps(body | {"inputs": inputs}).encode()
    return {"data": b"".join([head, *parts]), "headers": {JSON_LENGTH: str(len(head))}}


def _packed(data, datatype):
    if datatype != "BYTES":
        return np.array(data, DTYPES[datatype]).tobytes()
    strings = [str(each).encode() for each in data]
    return b"".join(struct.pack("<I", len(each)) + each for each in strings)


def outputs(reply):
    assert reply.status_code == 200, reply.text
    return {
        each["name"]: np.reshape(each["data"], each["shape"]).tolist()
        for each in reply.json["outputs"]
    }


def expected(name, rows):
    original = ORIGINALS[name]
    answer = {"predict": original.predict(rows).reshape(-1, 1)}
    if hasattr(original, "predict_proba"):
        answer["predict_proba"] = original.predict_proba(rows)
    return answer


def assert_same(got, wanted):
    assert list(got) == list(wanted)
    for name, values in wanted.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(got[name], values, rtol=1e-9, atol=1e-12, strict=True)
        else:
            assert got[name] == values.tolist()
