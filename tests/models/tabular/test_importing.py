import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import KernelPCA
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.checkpoint import load_model, save_model
from doorkeep.models.tabular.importing import from_sklearn
from tests.models.tabular.fitting import OTHER_ROWS, ROWS, TARGETS, fit, mlp


@pytest.fixture
def reopened(tmp_path):
    """Imports, saves and loads a model, and checks it against the original on new rows."""

    def reopen(fitted, dtype=np.float64):
        imported = from_sklearn(fitted)
        save_model(imported, tmp_path / "model.safetensors", overwrite=True)
        loaded = load_model(tmp_path / "model.safetensors")
        assert loaded.info == imported.info
        rows = OTHER_ROWS.astype(dtype)
        if loaded.info.features:
            rows = pd.DataFrame(rows, columns=loaded.info.features)
        ours = loaded.predict_proba(OTHER_ROWS)
        assert ours.dtype == dtype
        tolerance = 1e-9 if dtype is np.float64 else 1e-5
        np.testing.assert_allclose(ours, fitted.predict_proba(rows), rtol=0, atol=tolerance)
        return loaded

    return reopen


@pytest.mark.parametrize("targets", [TARGETS, TARGETS == 1], ids=["three", "two"])
@pytest.mark.parametrize("activation", ["identity", "logistic", "relu", "tanh"])
def test_every_activation_agrees_for_two_classes_and_for_more(reopened, activation, targets):
    classifier = reopened(fit(StandardScaler(), mlp(activation=activation), targets=targets))
    assert len(classifier.info.classes) == len(set(targets))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "scaler",
    [
        StandardScaler(with_mean=False),
        StandardScaler(with_std=False),
        StandardScaler(with_mean=False, with_std=False),
        StandardScaler(copy=False),
        MinMaxScaler(),
        MinMaxScaler((-2, 3), clip=True),
        MaxAbsScaler(),
        # It can clip from scikit-learn 1.8 on.
        MaxAbsScaler(clip=True) if hasattr(MaxAbsScaler(), "clip") else MaxAbsScaler(copy=False),
        RobustScaler(quantile_range=(10, 90), unit_variance=True),
        RobustScaler(with_centering=False),
        RobustScaler(with_scaling=False),
    ],
    ids=repr,
)
def test_every_scaler_agrees_and_keeps_its_precision(reopened, scaler, dtype):
    classifier = reopened(fit(scaler, mlp(), rows=ROWS.astype(dtype)), dtype)
    assert classifier.estimator.dtype == dtype


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (mlp(hidden=()), TARGETS),
        (LogisticRegression(), TARGETS),
        (LogisticRegression(fit_intercept=False), TARGETS),
        (LogisticRegression(solver="liblinear", fit_intercept=False), TARGETS == 2),
        (LogisticRegressionCV(Cs=1, cv=2), TARGETS == 2),
    ],
)
def test_a_bare_model_agrees(reopened, model, targets):
    assert reopened(fit(model, targets=targets)).info.features is None


def test_sparse_coefficients_agree(reopened):
    assert reopened(fit(LogisticRegression()).sparsify()).info.width == 4


@pytest.mark.parametrize("search", [GridSearchCV, HalvingGridSearchCV, RandomizedSearchCV])
def test_a_search_over_nested_pipelines_keeps_its_feature_names(reopened, search):
    scalers = make_pipeline(RobustScaler(), MinMaxScaler())
    steps = [("none", "passthrough"), ("scale", scalers), ("model", LogisticRegression())]
    frame = pd.DataFrame(ROWS, columns=["länge", 'a "b"', "c.d", "e"])
    info = reopened(fit(search(Pipeline(steps), {"model__C": [2]}, cv=2), rows=frame)).info
    assert info.features == ("länge", 'a "b"', "c.d", "e")
    assert info.origin == "RobustScaler > MinMaxScaler > LogisticRegression"
    assert info.example is None


@pytest.mark.parametrize(
    "classes", [("007", "None", "ü"), (-3, 10, 2**40), (False, True), (1.0, 2.0, 5.0)]
)
def test_classes_keep_their_type(reopened, classes):
    targets = np.array(classes)[TARGETS % len(classes)]
    found = reopened(fit(mlp(), targets=targets)).info.classes
    assert [(type(label), label) for label in found] == [(type(c), c) for c in classes]


class Tilted(StandardScaler):
    pass


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fit(KernelPCA(2), mlp()), r"KernelPCA \(step 'kernelpca'\).*native=True"),
        (lambda: fit(Tilted(), mlp()), "Tilted"),
        (lambda: fit(KNeighborsClassifier()), "KNeighborsClassifier as the model"),
        (lambda: fit(MLPRegressor(max_iter=1), targets=ROWS), "multi-output MLPRegressor"),
        (lambda: fit(StandardScaler()), "StandardScaler as the model"),
        (lambda: {"model": None}, "dict"),
        (lambda: fit(mlp(), targets=np.eye(3, dtype=int)[TARGETS]), "multi-label"),
        (lambda: fit(mlp(), targets=TARGETS * 0), "single class"),
        (lambda: make_pipeline(StandardScaler(), mlp()), "not fitted"),
        (lambda: fit(GridSearchCV(mlp(), {}, cv=2, refit=False)), "refit=True"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(make, message):
    with pytest.raises(DoorkeepError, match=message):
        from_sklearn(make())


def test_a_one_vs_rest_model_from_an_older_release_is_refused():
    fitted = fit(LogisticRegression())
    fitted.multi_class = "ovr"
    with pytest.raises(DoorkeepError, match="one-vs-rest"):
        from_sklearn(fitted)


def test_a_model_whose_own_answers_differ_is_refused():
    fitted = fit(StandardScaler(), mlp())
    honest = fitted[0].transform
    fitted[0].transform = lambda rows: honest(rows) * 1.000001
    with pytest.raises(DoorkeepError, match="prediction differs"):
        from_sklearn(fitted)


def test_weights_that_are_not_finite_are_refused():
    fitted = fit(mlp())
    fitted.coefs_[1][0, 0] = np.nan
    with pytest.raises(DoorkeepError, match="NaN"):
        from_sklearn(fitted)


def test_changing_the_original_does_not_change_the_classifier():
    fitted = fit(MinMaxScaler(), mlp())
    classifier, before = from_sklearn(fitted), fitted.predict_proba(ROWS)
    for array in (fitted[0].scale_, fitted[1].coefs_[0], fitted[1].intercepts_[0]):
        array += 1
    np.testing.assert_allclose(classifier.predict_proba(ROWS), before)
