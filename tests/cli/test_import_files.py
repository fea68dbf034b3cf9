"""`doorkeep import` on the libraries' own files, on MLflow folders, and with a sample."""

import json
import shutil
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

from doorkeep import load_model
from tests.models.tabular.fitting import IRIS_CHECKPOINT, save_skops
from tests.models.tabular.passengers import FRAME, NUMBERS, assert_same_answers, fitted, prepared
from tests.models.tabular.test_boosters import codes, make, typed
from tests.support.instance import Instance


@pytest.fixture
def convert(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *flags: Instance(tmp_path).run("import", "saved", "--out", "out", *flags)


@pytest.mark.parametrize(
    ("library", "kind", "name"),
    [
        ("xgboost", "two", "m.json"),
        ("xgboost", "three", "m.ubj"),
        ("xgboost", "number", "m.json"),
        ("lightgbm", "three", "m.txt"),
        ("lightgbm", "number", "m.txt"),
        ("catboost", "two", "m.cbm"),
        ("catboost", "number", "m.json"),
    ],
)
def test_a_librarys_own_file_needs_no_trust(convert, library, kind, name):
    rows = FRAME[NUMBERS] if library == "catboost" else typed(FRAME)
    model = make(library, kind).fit(rows, codes(kind))
    options = {"format": name[2:]} if library == "catboost" else {}
    getattr(model, "booster_", model).save_model(name, **options)
    content = Path(name).read_bytes()
    Path("saved").write_bytes(content.replace(b"\n", b"\r\n") if name == "m.txt" else content)
    assert convert().stderr == ""
    assert_same_answers(load_model("out"), model, rows, 1e-6)


def resaved_json(text):
    return "\ufeff\n" + json.dumps(dict(reversed(json.loads(text).items())), indent=1)


@pytest.mark.parametrize(
    ("library", "resaved"),
    [
        ("xgboost", resaved_json),
        ("catboost", lambda text: resaved_json(text)[1:]),
        ("lightgbm", lambda text: "\ufeff" + text.replace("\n", " \t\n")),
    ],
)
def test_a_file_that_another_program_saved_again_gives_the_same_model(convert, library, resaved):
    rows = FRAME[NUMBERS].rename(columns={"age": "âge😀"})
    model = make(library, "two").fit(rows, codes("two"))
    options = {"format": "json"} if library == "catboost" else {}
    getattr(model, "booster_", model).save_model("m.json", **options)
    Path("saved").write_text(resaved(Path("m.json").read_text()))
    assert convert().stderr == ""
    assert_same_answers(load_model("out"), model, rows, 1e-6)


def test_a_catboost_file_with_damaged_options_is_one_message(convert):
    model = make("catboost", "two").fit(FRAME[NUMBERS], codes("two"))
    model.save_model("saved", format="json")
    Path("saved").write_text(Path("saved").read_text().replace("Integer", "Other"))
    assert "Cannot open saved" in convert().stderr


def test_a_lightgbm_file_that_ends_between_two_trees_is_refused(convert):
    text = make("lightgbm", "two").fit(FRAME[NUMBERS], codes("two")).booster_.model_to_string()
    Path("saved").write_text(text.partition("Tree=3")[0])
    assert "ends before its last tree" in convert().stderr


def test_features_and_classes_name_what_the_model_does_not(convert):
    model = make("xgboost", "two").fit(FRAME[NUMBERS].to_numpy(), codes("two"))
    Path("saved").write_bytes(model.get_booster().save_raw())
    assert "has 3 features, and 2 are named" in convert("--features", "a,b").stderr
    assert "Give 2 different class names" in convert("--classes", "x,x").stderr
    assert not Path("out").exists()
    convert("--features", 'age, "fare, paid", siblings', "--classes", "no,yes")
    info = load_model("out").info
    assert (info.features, info.classes) == (("age", "fare, paid", "siblings"), ("no", "yes"))


def test_a_models_own_names_are_not_overridden(convert):
    save_skops(fitted(RandomForestClassifier(2), frame=FRAME[NUMBERS]), "saved")
    assert "has 'age' where 'fare' is given" in convert("--features", "fare,age,siblings").stderr
    assert "names its own classes: no, yes" in convert("--classes", "yes,no").stderr


def test_a_sample_names_and_types_the_columns_of_an_unnamed_model(convert):
    frame = FRAME[["age", "alone"]]
    save_skops(fitted(RandomForestClassifier(2), frame=frame.to_numpy(float)), "saved")
    FRAME.to_csv("all.csv", index=False)
    assert "Pick them with --features" in convert("--sample", "all.csv").stderr
    frame.to_csv("two.csv.gz", index=False)
    for flags in (["two.csv.gz"], ["all.csv", "--features", "age,alone", "--force"]):
        assert "and 160 of the sample" in convert("--sample", *flags).stdout
        columns = load_model("out").info.columns
        assert [(c.name, c.type) for c in columns] == [("age", "number"), ("alone", "boolean")]


def test_rows_of_a_sample_that_the_model_refuses_are_counted(convert):
    save_skops(fitted(prepared(LogisticRegression(), OneHotEncoder())), "saved")
    FRAME.drop(columns="name").assign(deck=[7, *FRAME.deck[1:]]).to_csv("rows.csv", index=False)
    output = convert("--sample", "rows.csv").stdout
    assert "refuses 1 of the sample's rows. In one, column 'deck' is not one of the" in output
    FRAME.drop(columns="fare").to_csv("rows.csv", index=False)
    assert "no column 'fare'" in convert("--sample", "rows.csv", "--force").stderr


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(HistGradientBoostingClassifier(max_iter=2), cv=2),
        make("lightgbm", "two"),
    ],
)
def test_a_skops_file_of_trees_needs_no_trust(convert, model):
    save_skops(fitted(prepared(model)), "saved")
    assert convert().stderr == ""


def write_mlflow_folder(flavors, inputs=()):
    Path("saved").mkdir(exist_ok=True)
    description = {"flavors": flavors, "signature": {"inputs": json.dumps(inputs)}}
    Path("saved/MLmodel").write_text(json.dumps(description))  # JSON is YAML too


def test_an_mlflow_folder_is_imported_with_its_signature(convert):
    inputs = [{"name": "age", "type": "double"}, {"name": "alone", "type": "boolean"}]
    write_mlflow_folder({"python_function": {}, "sklearn": {"pickled_model": "model.pkl"}}, inputs)
    model = fitted(RandomForestClassifier(2), frame=FRAME[["age", "alone"]].to_numpy(float))
    joblib.dump(model, "saved/model.pkl")
    assert "add --trust-pickle" in convert().stderr
    assert "alone  boolean or null" in convert("--trust-pickle").stdout
    expected = model.predict_proba(FRAME[["age", "alone"]].to_numpy(float))
    np.testing.assert_array_equal(load_model("out").predict_proba(FRAME), expected)
    write_mlflow_folder({"pytorch": {}})
    assert "the flavor pytorch" in convert("--force").stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x08\x08\x12\x08skl2onnx", "is an ONNX file"),
        (b'<?xml version="1.0"?>\n<PMML>', "is a PMML file"),
        (b'{"name": "tree", "version": "v4"}', "Save the model with save_model()"),
        (b"carat,cut\n1,Ideal\n", "of an unknown format"),
        (b"", "is empty"),
        (b'{"learner": {', "Cannot open saved"),
        (b"CBM1\0\0\0\0", "Cannot open saved"),
        (b"tree\nversion=v4\n", "Cannot open saved"),
    ],
)
def test_another_file_is_named_and_asks_for_no_trust(convert, content, message):
    Path("saved").write_bytes(content)
    assert message in (error := convert().stderr)
    assert "trust" not in error


def test_a_checkpoint_and_another_zip_are_named(convert):
    shutil.copy(IRIS_CHECKPOINT, "saved")
    assert "a checkpoint already" in convert().stderr
    with zipfile.ZipFile("saved", "w") as archive:
        archive.writestr("model/data.pkl", "")
    assert "a zip file, as from PyTorch" in convert().stderr
