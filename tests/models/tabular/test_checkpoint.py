import json
import os
import subprocess
import sys

import msgspec
import numpy as np
import pytest
import safetensors.numpy

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.checkpoint import describe_model, load_model, save_model
from doorkeep.models.tabular.info import Column
from doorkeep.models.tabular.runtime.storage import SECTIONS
from tests.models.tabular.fitting import IRIS_CHECKPOINT

FORMAT_2 = json.loads(IRIS_CHECKPOINT.with_name("format-2.json").read_text())


def format_2(name):
    return IRIS_CHECKPOINT.with_name(f"{name}-format-2.safetensors")


@pytest.fixture
def iris():
    return load_model(IRIS_CHECKPOINT)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def test_a_committed_checkpoint_of_format_1_gives_scikit_learns_probabilities(iris):
    rows = np.array([[5.1, 3.5, 1.4, 0.2], [6.0, 2.7, 5.1, 1.6], [6.7, 3.0, 5.2, 2.3]])
    expected = [
        [0.999305424781, 0.00068102637, 1.3548849e-05],
        [0.001009031876, 0.291906163143, 0.707084804981],
        [2.5661959e-05, 0.00400669037, 0.99596764767],
    ]
    np.testing.assert_allclose(iris.predict_proba(rows), expected, rtol=0, atol=1e-9)
    assert iris.info.fingerprint == "e7d3a76dc6798042"
    assert iris.info.classes == ("setosa", "versicolor", "virginica")
    assert iris.info.features[0] == "sepal_length_cm"
    assert iris.info.example == (5.1, 3.5, 1.4, 0.2)
    assert iris.info.scores.held_out_rows == 30
    assert iris.multiplications_per_row == 4 * 8 + 8 * 3
    assert repr(iris) == "<Classifier e7d3a76dc6798042: 4 features, 3 classes>"


@pytest.mark.parametrize("name", FORMAT_2["models"])
def test_a_committed_checkpoint_of_format_2_gives_the_originals_answers(name):
    model, expected = load_model(format_2(name)), FORMAT_2["models"][name]
    predict = model.predict_proba if model.info.classes else model.predict
    np.testing.assert_allclose(predict(FORMAT_2["rows"]), expected["answers"], rtol=0, atol=1e-6)
    assert model.info.fingerprint == expected["fingerprint"]
    assert describe_model(format_2(name)) == model.info


def test_the_committed_checkpoints_hold_every_kind_of_section():
    content = b"".join(format_2(name).read_bytes() for name in FORMAT_2["models"])
    assert [tag for tag in SECTIONS if rf"section\":\"{tag}\"".encode() not in content] == []


def test_a_section_from_a_later_release_asks_for_an_upgrade(monkeypatch):
    monkeypatch.delitem(SECTIONS, "trees")
    with pytest.raises(DoorkeepError, match=r"does not know \(trees\). Upgrade"):
        load_model(format_2("trees"))


def test_trees_that_point_past_their_nodes_are_refused_although_the_digest_is_right(path):
    model = load_model(format_2("trees"))
    trees = model.estimator.steps[0].steps[1]
    trees.children = trees.children + len(trees.children)
    save_model(model, path)
    with pytest.raises(DoorkeepError, match="do not match its description"):
        load_model(path)


def test_the_header_alone_describes_the_classifier(iris):
    assert describe_model(IRIS_CHECKPOINT) == iris.info


def test_every_altered_byte_is_refused(path):
    content = IRIS_CHECKPOINT.read_bytes()
    path.write_bytes(content)
    with path.open("r+b", buffering=0) as file:
        for position, byte in enumerate(content):
            # A tab for a space leaves the header valid JSON with the same meaning.
            other = ord("\t") if byte == ord(" ") else byte ^ 1
            os.pwrite(file.fileno(), bytes([other]), position)
            with pytest.raises(DoorkeepError, match=path.name):
                load_model(path)
            os.pwrite(file.fileno(), bytes([byte]), position)
    assert load_model(path).info.width == 4


def test_a_shortened_or_lengthened_file_is_refused(path):
    content = IRIS_CHECKPOINT.read_bytes()
    for altered in [*(content[:size] for size in range(0, len(content), 37)), content + b"\0"]:
        path.write_bytes(altered)
        with pytest.raises(DoorkeepError, match="cut short, damaged"):
            load_model(path)


def test_probes_that_do_not_replay_are_refused_although_the_digest_is_right(iris, path):
    iris.probes.outputs = iris.probes.outputs + 1e-8
    save_model(iris, path)
    with pytest.raises(DoorkeepError, match="probe rows are off"):
        load_model(path)


@pytest.mark.parametrize("change", [{"columns": (Column(),) * 5}, {"classes": (1, 2)}])
def test_a_description_that_does_not_fit_the_tensors_is_refused(iris, path, change):
    iris.info = msgspec.structs.replace(iris.info, **change)
    save_model(iris, path)
    with pytest.raises(DoorkeepError, match="do not match its description"):
        load_model(path)


@pytest.mark.parametrize("read", [describe_model, load_model])
@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"doorkeep": json.dumps({"format": 3, "new": []})}, "format 3.*Upgrade doorkeep"),
        ({"doorkeep": "[" * 5000}, "description cannot be read"),
        (None, "not a doorkeep checkpoint"),
    ],
)
def test_another_kind_of_safetensors_file_is_named_as_such(path, read, metadata, message):
    path.write_bytes(safetensors.numpy.save({"weights": np.zeros(2)}, metadata))
    with pytest.raises(DoorkeepError, match=message):
        read(path)


def test_a_missing_file_or_a_folder_is_refused(path):
    for wrong in (path, path.parent):
        with pytest.raises(DoorkeepError, match="no checkpoint file"):
            load_model(wrong)


def test_saving_replaces_a_file_only_when_asked(iris, path):
    path.write_text("precious")
    with pytest.raises(DoorkeepError, match="--force"):
        save_model(iris, path, overwrite=False)
    assert path.read_text() == "precious"
    save_model(iris, path, overwrite=True)
    assert load_model(path).info.classes == iris.info.classes


def test_loading_and_predicting_import_no_heavy_library():
    script = (
        "import sys; from doorkeep.models.tabular.model import load_model;"
        "load_model(sys.argv[1]).predict_proba([[1, 2, 3, 4]]);"
        "[load_model(file) for file in sys.argv[2:]]; print(*sys.modules)"
    )
    files = [IRIS_CHECKPOINT, *map(format_2, FORMAT_2["models"])]
    modules = subprocess.check_output([sys.executable, "-c", script, *files], text=True)
    assert {"sklearn", "scipy", "pandas", "rich", "joblib", "xgboost"}.isdisjoint(modules.split())
