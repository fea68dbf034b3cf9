import json

from doorkeep.models.tabular.checkpoint import describe_model, save_model
from doorkeep.models.tabular.importing import from_sklearn
from tests.models.tabular.fitting import IRIS_CHECKPOINT, fit, mlp
from tests.support.instance import Instance


def test_it_shows_features_classes_scores_and_fingerprint(tmp_path):
    output = Instance(tmp_path).run("inspect", IRIS_CHECKPOINT).stdout
    assert describe_model(IRIS_CHECKPOINT).fingerprint in output
    assert "4: sepal_length_cm, sepal_width_cm, petal_length_cm, petal_width_cm" in output
    assert "3: setosa, versicolor, virginica" in output
    assert "4 > 8 > 3, relu, float64" in output
    assert "Accuracy 0.900 on 30 held-out rows" in output


def test_json_has_the_same(tmp_path):
    shown = json.loads(Instance(tmp_path).run("inspect", IRIS_CHECKPOINT, "--json").stdout)
    assert shown["classes"] == ["setosa", "versicolor", "virginica"]
    assert (shown["width"], shown["columns"][0]["type"]) == (4, "number")
    assert shown["scores"]["accuracy"] == 0.9


def test_an_imported_model_claims_no_scores(tmp_path):
    save_model(from_sklearn(fit(mlp())), tmp_path / "model")
    output = Instance(tmp_path).run("inspect", tmp_path / "model").stdout
    assert "4: unnamed" in output
    assert "No scores" in output


def test_it_does_not_describe_an_altered_file(tmp_path):
    (tmp_path / "model").write_bytes(IRIS_CHECKPOINT.read_bytes().replace(b"setosa", b"sedosa"))
    result = Instance(tmp_path).run("inspect", tmp_path / "model")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "altered" in result.stderr
