import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

import doorkeep
from tests.models.tabular.passengers import FRAME, NUMBERS, PORTS, fitted, prepared
from tests.webapp.oip.tables import (
    DTYPES,
    GRID,
    JSON_LENGTH,
    NEW,
    ORIGINALS,
    assert_same,
    by_column,
    expected,
    in_binary,
    outputs,
    tensor,
)

ROW = tensor(GRID[:1])
COLUMNS = by_column(NEW.dropna()[:2])


def as_json(body):
    return {"json": body}


both_encodings = pytest.mark.parametrize("encode", [as_json, in_binary])


@settings(max_examples=40)
@given(st.sampled_from(list(DTYPES)), st.sampled_from([1, 3, 200]), st.booleans(), st.data())
def test_json_and_binary_give_the_originals_answer_in_any_datatype(
    infer, datatype, count, is_nested, data
):
    elements = st.floats(0, 100) if datatype.startswith("FP") else st.integers(0, 1)
    written = data.draw(arrays(float, (count, 4), elements=elements))
    rows = written.astype(DTYPES[datatype])
    sent = tensor(rows if datatype == "BOOL" else written, datatype=datatype)
    nested = sent | {"data": np.reshape(sent["data"], rows.shape).tolist()}
    plain = outputs(infer("grid", json={"inputs": [nested if is_nested else sent]}))
    assert plain == outputs(infer("grid", **in_binary({"inputs": [sent]})))
    assert_same(plain, expected("grid", rows.astype(float)))


@both_encodings
@pytest.mark.parametrize("name", ["forest", "strict", "price"])
def test_typed_columns_are_matched_by_name_and_may_have_gaps(infer, encode, name):
    shuffled = by_column(NEW.drop(columns="name"))[::-1]
    body = {"inputs": shuffled, "parameters": {"missing_string": "None"}}
    assert_same(outputs(infer(name, **encode(body))), expected(name, NEW))


@both_encodings
def test_numbers_with_gaps_go_in_either_form(infer, encode):
    for inputs in ([tensor(NEW[NUMBERS].to_numpy())], by_column(NEW[NUMBERS])):
        reply = infer("gaps", **encode({"inputs": inputs}))
        assert_same(outputs(reply), expected("gaps", NEW[NUMBERS]))


def test_nan_in_json_is_a_gap_except_inside_a_string(infer):
    rows = NEW[NUMBERS].assign(age=np.nan)
    body = {"id": 'a"NaN', "inputs": [tensor(rows) | {"data": rows.to_numpy().tolist()}]}
    reply = infer("gaps", data=json.dumps(body))
    assert_same(outputs(reply), expected("gaps", rows))
    assert reply.json["id"] == 'a"NaN'


def test_one_bytes_tensor_holds_mixed_rows(infer):
    reply = infer("forest", json={"inputs": [tensor(NEW.to_numpy(object))]})
    assert_same(outputs(reply), expected("forest", NEW))


def test_unnamed_columns_go_by_their_positions(infer):
    inputs = [tensor(GRID[:5, [at]], str(at)) for at in (2, 0, 3, 1)]
    assert_same(outputs(infer("grid", json={"inputs": inputs})), expected("grid", GRID[:5]))


def test_unseen_categories_are_reported(infer):
    rows = NEW[:2].assign(port=[PORTS[0], "Newhaven"], deck=[7, 101])
    reply = infer("price", json={"inputs": by_column(rows)})
    assert_same(outputs(reply), expected("price", rows))
    unseen = [{"row": 0, "feature": "deck"}, {"row": 1, "feature": "port"}]
    assert json.loads(reply.json["parameters"]["unseen"]) == unseen
    assert "parameters" not in infer("price", json={"inputs": COLUMNS}).json


def test_each_output_comes_as_it_was_asked_for(infer):
    asked = [{"name": "predict_proba"}, {"name": "predict", "parameters": {"binary_data": False}}]
    body = {"inputs": [ROW], "outputs": asked, "parameters": {"binary_data_output": True}}
    reply, wanted = infer("grid", json=body), expected("grid", GRID[:1])
    length = int(reply.headers[JSON_LENGTH])
    binary, plain = json.loads(reply.data[:length])["outputs"]
    assert reply.content_type == "application/octet-stream"
    assert binary == {
        **{"name": "predict_proba", "shape": [1, 4], "datatype": "FP64"},
        "parameters": {"binary_data_size": 32},
    }
    assert np.frombuffer(reply.data[length:]) == pytest.approx(wanted["predict_proba"][0])
    assert plain == tensor(wanted["predict"], "predict")


def test_what_mlservers_codecs_send_gets_its_single_output(infer):
    rows = NEW.dropna()[:2].assign(alone=[True, np.nan])
    inputs = [each | {"shape": [2, 1], "parameters": None} for each in by_column(rows)]
    inputs[3]["parameters"] = {"content_type": "str", "headers": None}
    inputs[5] |= {"data": ["true", "null"], "parameters": {"content_type": "pd_json"}}
    body = {"id": None, "parameters": {"content_type": "pd"}, "inputs": inputs, "outputs": None}
    labels = expected("forest", rows)["predict"]
    assert_same(outputs(infer("forest", json=body)), {"predict": labels})


def test_what_kserves_client_sends_gets_its_id_back(infer):
    nested = {"name": "input-0", "shape": [2, 4], "datatype": "FP32", "data": GRID[:2].tolist()}
    reply = infer("grid", json={"id": "42", "model_name": "grid", "inputs": [nested]})
    assert_same(outputs(reply), expected("grid", GRID[:2].astype("f4").astype(float)))
    assert (reply.json["id"], reply.json["model_name"]) == ("42", "grid")


def column(at, **changes):
    return {"inputs": [*COLUMNS[:at], COLUMNS[at] | changes, *COLUMNS[at + 1 :]]}


def row(**changes):
    return {"inputs": [ROW | changes]}


LONG = tensor(GRID)


@pytest.mark.parametrize(
    ("name", "body", "message"),
    [
        ("grid", {"inputs": []}, "inputs must be a list of at least 1 item"),
        ("grid", row(shape=[4]), r"inputs\[0\] has the wrong shape: send one tensor of shape"),
        ("grid", row(shape=[1, 2, 2]), r"inputs\[0\].shape must be \[rows, columns\]"),
        ("grid", row(shape=[0, 4], data=[]), "must begin with 1 to 256 rows"),
        ("grid", row(shape=[2**31, 4]), "must begin with 1 to 256 rows"),
        ("grid", row(shape=[2, 4]), "as many elements as its shape"),
        ("grid", row(**LONG | {"shape": [199, 4]}), "as many elements as its shape"),
        ("grid", row(**LONG | {"data": GRID.T.tolist()}), "nested as its shape says"),
        ("grid", row(**LONG | {"data": [[1], *LONG["data"][1:]]}), "nested as its shape says"),
        ("grid", row(**LONG | {"data": [True, *LONG["data"][1:]]}), r"data\[0\] must be a finite"),
        ("grid", row(data=[[1, 2, "MARKER", 4]]), r"data\[0\]\[2\] must be a finite number"),
        ("grid", row(data="MARKER"), r"inputs\[0\].data must be a list"),
        ("grid", row(data=[1, 2, None, 4]), "row 0 is invalid: column 2 is missing"),
        ("grid", row(data=[1e39, 2, 3, 4], datatype="FP32"), "column 0 must be a finite number"),
        ("grid", row(data=[1.5, 2, 3, 4], datatype="INT32"), "whole numbers that fit"),
        ("grid", row(data=[256, 2, 3, 4], datatype="UINT8"), "whole numbers that fit"),
        ("grid", row(data=["1"] * 4, datatype="BYTES"), "column 0 must be a finite number"),
        ("grid", row(datatype="MARKER"), r'inputs\[0\].datatype must be "BOOL"'),
        ("grid", row(parameters={"binary_data_size": 32}), "must add up"),
        ("grid", row(parameters={"binary_data_size": 0}), "either data or"),
        ("grid", row(parameters={"shared_memory_region": "MARKER"}), "must be left out"),
        ("grid", row(parameters={"content_type": "base64"}), "content_type must be"),
        ("grid", row(parameters={"content_type": "pd_json"}), "must be a cell's JSON"),
        ("grid", row() | {"MARKER": 1}, "unknown field"),
        ("grid", row() | {"outputs": [{"name": "MARKER"}]}, "must be predict or predict_proba"),
        ("price", column(0) | {"outputs": [{"name": "predict_proba"}]}, "must be predict$"),
        ("strict", column(1, name="MARKER"), "no tensor for column 'fare'"),
        ("strict", column(6, name="MARKER"), r"inputs\[6\].name is not a column"),
        ("strict", column(6, name="age"), "two tensors for one column"),
        ("strict", column(1, shape=[1], data=[1]), r"inputs\[1\].shape must be \[rows\] or"),
        ("strict", column(3, data=[PORTS[0], "MARKER"]), "row 1 .* 'port' is not one of the"),
        ("strict", column(3, data=[1, 2], datatype="FP64"), "'port' must be a string"),
        ("strict", column(4, data=[101, None]), "row 1 .* 'deck' is missing"),
        ("strict", column(5, data=[0, 2], datatype="INT8"), "row 1 .* must be true or false"),
        ("forest", column(1, data=[1, 1e308]), "row 1 holds numbers too large"),
    ],
)
def test_a_bad_request_is_explained_and_not_repeated(infer, name, body, message):
    reply = infer(name, json=body)
    assert (reply.status_code, reply.json["code"]) == (400, "invalid_input")
    assert re.search(f"^invalid_input: .*{message}", reply.json["error"])
    assert not re.search("|".join(["MARKER", *PORTS]), reply.text)


@pytest.mark.parametrize(
    ("datatype", "data", "message"),
    [
        ("FP64", bytes(31), "must be 8 for each element"),
        ("FP64", np.array([1, 2, np.inf, 4]).tobytes(), "column 2 must be a finite number"),
        ("FP32", b"\x01\x00\x80\x7f" * 4, "column 0 is missing"),
        ("BYTES", bytes(12), "a length of 4 bytes"),
        ("BYTES", bytes(17), "a length of 4 bytes"),
        ("BYTES", bytes(12) + b"\xff\xff\xff\xff", "a length of 4 bytes"),
        ("BYTES", bytes(12) + b"\x01\x00\x00\x00\xff", "not UTF-8"),
    ],
)
def test_bad_binary_data_is_explained(infer, datatype, data, message):
    sent = {"name": "x", "shape": [1, 4], "datatype": datatype}
    head = json.dumps({"inputs": [sent | {"parameters": {"binary_data_size": len(data)}}]}).encode()
    reply = infer("grid", data=head + data, headers={JSON_LENGTH: len(head)})
    assert (reply.status_code, message in reply.json["error"]) == (400, True)


@given(st.data())
def test_no_damage_to_a_binary_request_gives_a_server_error(infer, data):
    sent = in_binary({"inputs": COLUMNS})
    body, length = sent["data"], sent["headers"][JSON_LENGTH]
    at, cut = data.draw(st.integers(0, len(body))), data.draw(st.integers(0, 4))
    damaged = body[:at] + data.draw(st.binary(max_size=4)) + body[at + cut :]
    stated = data.draw(st.sampled_from([length] * 8 + ["0", "-1", "²", "9" * 5000, str(at)]))
    assert infer("price", data=damaged, headers={JSON_LENGTH: stated}).status_code in (200, 400)


def caller_of(folder, model, **options):
    app = doorkeep.app(instance=folder).model("/m", model, **options).allow_anonymous()
    client = app.wsgi().test_client()
    return lambda *inputs: client.post("/v2/models/m/infer", json={"inputs": inputs})


@pytest.mark.parametrize(
    ("classes", "datatype"),
    [([False, True], "BOOL"), ([-1.0, 2.0], "FP64"), (["é", "猫"], "BYTES")],
)
def test_labels_keep_their_type(tmp_path, classes, datatype):
    model = LogisticRegression().fit([[-9], [9]], classes)
    labels = caller_of(tmp_path, model)(tensor([-9, 9])).json["outputs"][0]
    assert (labels["datatype"], json.dumps(labels["data"])) == (datatype, json.dumps(classes))


def test_a_native_estimator_gets_the_cells_themselves(tmp_path):
    class Recorder(DummyClassifier):
        def predict_proba(self, rows):
            received.append(rows)
            return super().predict_proba(rows)

    received, rows = [], NEW.drop(columns="name")
    send = caller_of(
        tmp_path, fitted(Recorder(), frame=FRAME[list(rows)]), native=True, sample=rows
    )
    assert send(*by_column(rows)).status_code == 200
    pd.testing.assert_frame_equal(received[-1], rows, check_dtype=False)


def test_rows_keep_their_order_when_the_model_has_another(tmp_path):
    caller_of(tmp_path, ORIGINALS["forest"])
    backwards = fitted(prepared(LogisticRegression()), frame=FRAME[FRAME.columns[::-1]])
    reply = caller_of(tmp_path, backwards)(tensor(NEW.to_numpy(object)))
    assert np.allclose(outputs(reply)["predict_proba"], backwards.predict_proba(NEW))
