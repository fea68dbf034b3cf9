"""A model that was fitted on float32 answers a table's decimals as it answers its own columns."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from doorkeep import load_model
from doorkeep.models.tabular.importing import Conversion
from doorkeep.models.tabular.importing.given import from_object
from tests.models.tabular.passengers import NUMBERS, passengers, targets
from tests.models.tabular.test_boosters import make
from tests.support.instance import Instance

pytestmark = pytest.mark.filterwarnings("ignore")

TABLE = passengers(0, 600)
TABLE["age"] = TABLE.age.abs().round()
TYPES = {
    "float64": {},
    "float32": dict.fromkeys(NUMBERS, "float32"),
    "beside int64": {"age": "float32", "fare": "float32"},
    "beside int8": {"age": "float32", "fare": "float32", "siblings": "int8"},
}
XGBOOST = make("xgboost", "number")
HISTOGRAMS = HistGradientBoostingRegressor(max_iter=6, max_bins=32)
FOREST = RandomForestRegressor(20, max_depth=5, random_state=0)
LOG = pre.FunctionTransformer(np.log1p)
RANKS = pre.QuantileTransformer(n_quantiles=100, output_distribution="normal")


def fitted_on(types, *steps, columns=NUMBERS):
    rows = TABLE[columns].astype(TYPES[types])
    return make_pipeline(*map(clone, steps)).fit(rows[::2], targets(TABLE, "number")[::2]), rows


def assert_agrees(ours, model, rows):
    np.testing.assert_allclose(ours.predict(TABLE), model.predict(rows), rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize(
    ("types", "steps"),
    [
        *((types, [pre.StandardScaler(), XGBOOST]) for types in TYPES),
        *((types, [LOG, pre.StandardScaler(), XGBOOST]) for types in ("float32", "beside int64")),
        ("float32", [pre.StandardScaler(), FOREST]),
        ("float64", [pre.StandardScaler(), FOREST]),
        ("float32", [pre.StandardScaler(), HISTOGRAMS]),
        ("float32", [pre.MinMaxScaler(), XGBOOST]),
        ("float32", [SimpleImputer(), pre.RobustScaler(), pre.PolynomialFeatures(), XGBOOST]),
        ("float32", [RANKS, XGBOOST]),
        ("float32", [SimpleImputer(), RANKS, Ridge()]),
    ],
)
def test_the_model_itself_shows_its_precision(types, steps):
    model, rows = fitted_on(types, *steps)
    conversion = Conversion(model)
    assert_agrees(conversion.predictor, model, rows)
    assert bool(conversion.notes) == (types != "float64")


def test_an_array_is_float32_in_every_column():
    rows = TABLE[NUMBERS].to_numpy(np.float32)
    model = make_pipeline(pre.StandardScaler(), clone(XGBOOST)).fit(rows, targets(TABLE, "number"))
    assert_agrees(Conversion(model, NUMBERS).predictor, model, rows)


def test_each_branch_has_a_precision_of_its_own():
    branches = [
        ("narrow", make_pipeline(SimpleImputer(add_indicator=True), pre.StandardScaler()), ["age"]),
        ("wide", pre.StandardScaler(), ["fare", "siblings"]),
        ("port", pre.OneHotEncoder(handle_unknown="ignore"), ["port"]),
    ]
    steps = ColumnTransformer(branches), XGBOOST
    model, rows = fitted_on("beside int64", *steps, columns=[*NUMBERS, "port"])
    assert_agrees(Conversion(model).predictor, model, rows)


def test_a_sample_shows_what_the_model_does_not(tmp_path):
    # With three splits, it shows next to nothing.
    stumps = RandomForestRegressor(3, max_depth=1, random_state=0)
    model, rows = fitted_on("beside int8", pre.StandardScaler(), stumps)
    assert not Conversion(model).notes
    given = from_object(model, native=False, features=None, classes=None, sample=rows)
    joblib.dump(model, saved := tmp_path / "saved")
    rows.to_parquet(sample := tmp_path / "rows.parquet")
    flags = ["--trust-pickle", "--sample", sample, "--out", tmp_path / "out"]
    assert "shows float32" in Instance(tmp_path).run("import", saved, *flags).stdout

    split = model[-1][0].tree_
    at_split = model[0].inverse_transform([[split.threshold[0]] * 3])
    near = pd.DataFrame(at_split * np.linspace(1 - 3e-7, 1 + 3e-7, 200)[:, None], columns=NUMBERS)
    expected = model.predict(near.astype("float32"))
    assert (expected != model.predict(near)).any()
    for ours in (given, load_model(tmp_path / "out")):
        np.testing.assert_array_equal(ours.predict(near), expected)


def test_an_object_that_is_served_as_it_is_gets_float32_too():
    model, rows = fitted_on("float32", pre.StandardScaler(), XGBOOST)
    native = from_object(model, native=True, features=None, classes=None, sample=None)
    outputs, _ = native.run(TABLE[NUMBERS].to_numpy(object))
    np.testing.assert_array_equal(outputs, model.predict(rows))
