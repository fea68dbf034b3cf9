import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler

from doorkeep.models.tabular.checkpoint import load_model
from tests.models.tabular.fitting import OTHER_ROWS, fit, mlp, save_skops
from tests.support.instance import Instance


@pytest.fixture
def convert(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *flags: Instance(tmp_path).run("import", "saved", "--out", "out", *flags)


class LeavesATrace:
    def __reduce__(self):
        return Path.touch, (Path("trace"),)


@pytest.mark.parametrize(
    ("save", "flags"),
    [
        (save_skops, []),
        (lambda model, name: joblib.dump(model, name, compress=3), ["--trust-pickle"]),
        (lambda model, name: Path(name).write_bytes(pickle.dumps(model)), ["--trust-pickle"]),
    ],
    ids=["skops", "joblib", "pickle"],
)
def test_a_saved_search_becomes_a_checkpoint_that_agrees(convert, save, flags):
    pipeline = make_pipeline(RobustScaler(), mlp())
    fitted = fit(GridSearchCV(pipeline, {}, cv=KFold(2, shuffle=True), scoring="f1_macro"))
    save(fitted, "saved")
    output = convert(*flags).output
    assert "within 1e-09 on 2,000 made-up rows" in output
    assert "doorkeep serve --model /predict=out" in output
    ours = load_model("out").predict_proba(OTHER_ROWS)
    np.testing.assert_allclose(ours, fitted.predict_proba(OTHER_ROWS), atol=1e-9)


def test_a_pickle_is_not_opened_without_trust(convert):
    Path("saved").write_bytes(pickle.dumps(LeavesATrace()))
    assert "runs whatever code is in it" in convert().stderr
    assert not Path("trace").exists()
    assert "Cannot import NoneType" in convert("--trust-pickle").stderr
    assert Path("trace").exists()
    assert not Path("out").exists()


def test_a_skops_file_with_other_types_is_not_opened_even_with_trust(convert):
    search = RandomizedSearchCV(LogisticRegression(), {"C": loguniform(1, 2)}, n_iter=1, cv=2)
    save_skops(fit(search), "saved")
    message = convert("--trust-pickle").stderr
    assert "not opened, because it holds scipy.stats" in message
    assert "best_estimator_" in message


def test_a_model_from_another_release_gets_a_note(convert, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("sklearn.base.__version__", "1.0.2")
        joblib.dump(fit(mlp()), "saved")
    assert "saved by scikit-learn 1.0.2" in convert("--trust-pickle").stdout


def test_a_missing_or_damaged_file_gets_one_message(convert):
    assert "no file at saved" in convert().stderr
    Path("saved").write_bytes(pickle.dumps(fit(mlp()))[:200])
    assert "Cannot open saved" in convert("--trust-pickle").stderr


def test_without_skops_the_message_names_the_extra(convert, monkeypatch):
    save_skops(fit(mlp()), "saved")
    monkeypatch.setitem(sys.modules, "skops.io", None)
    assert "[skops]" in convert().stderr
