"""Pipelines and tables drawn at random, against scikit-learn on rows that no import has seen."""

import warnings

import numpy as np
import pandas as pd
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn import ensemble, linear_model, preprocessing
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing import from_sklearn
from tests.models.tabular.passengers import (
    CATEGORIES,
    assert_same_answers,
    passengers,
    targets,
)


def one_of(*choices):
    return st.sampled_from(choices).map(lambda step: None if step is None else clone(step))


def in_turn(*steps):
    return st.tuples(*steps).map(lambda drawn: Pipeline(list(zip("abc", drawn, strict=False))))


def with_options(kind, **options):
    return st.builds(kind, **{name: st.sampled_from(values) for name, values in options.items()})


def imputers(*strategies):
    return st.none() | with_options(SimpleImputer, strategy=strategies, add_indicator=[False, True])


SCALERS = one_of(
    None,
    preprocessing.StandardScaler(),
    preprocessing.MinMaxScaler(clip=True),
    preprocessing.RobustScaler(),
    preprocessing.MaxAbsScaler(),
    preprocessing.PowerTransformer(),
    preprocessing.QuantileTransformer(n_quantiles=50),
    preprocessing.QuantileTransformer(n_quantiles=50, output_distribution="normal"),
)
FUNCTIONS = one_of(None, *map(preprocessing.FunctionTransformer, (np.log1p, np.sqrt, np.abs)))
ENCODERS = st.one_of(
    with_options(
        preprocessing.OneHotEncoder,
        handle_unknown=["error", "ignore", "infrequent_if_exist"],
        drop=[None, "first", "if_binary"],
        min_frequency=[None, 15],
    ),
    with_options(
        preprocessing.OrdinalEncoder,
        handle_unknown=["use_encoded_value"],
        unknown_value=[-1, np.nan],
        encoded_missing_value=[-2, np.nan],
        max_categories=[None, 3],
    ),
    one_of(preprocessing.OrdinalEncoder(), preprocessing.TargetEncoder()),
)
AFTERWARDS = one_of(
    None,
    None,
    PCA(3, random_state=0),
    SelectKBest(k=4),
    VarianceThreshold(),
    preprocessing.PolynomialFeatures(interaction_only=True),
    preprocessing.StandardScaler(with_mean=False),
    SimpleImputer(strategy="median"),
)
SMALL = {"n_estimators": 4, "random_state": 0}
CLASSIFIERS = one_of(
    ensemble.RandomForestClassifier(**SMALL),
    ensemble.HistGradientBoostingClassifier(max_iter=4, min_samples_leaf=5),
    ensemble.ExtraTreesClassifier(**SMALL, min_samples_leaf=3),
    ensemble.GradientBoostingClassifier(**SMALL),
    DecisionTreeClassifier(random_state=0),
    linear_model.LogisticRegression(max_iter=10),
    MLPClassifier((4,), max_iter=3, random_state=0),
    CalibratedClassifierCV(DecisionTreeClassifier(max_depth=4, random_state=0), cv=2),
)
REGRESSORS = one_of(
    ensemble.RandomForestRegressor(**SMALL),
    ensemble.HistGradientBoostingRegressor(max_iter=4, loss="poisson"),
    ensemble.GradientBoostingRegressor(**SMALL, loss="quantile"),
    linear_model.Ridge(),
    MLPRegressor(hidden_layer_sizes=(4,), max_iter=3, random_state=0),
    TransformedTargetRegressor(
        DecisionTreeRegressor(random_state=0), func=np.log1p, inverse_func=np.expm1
    ),
)


@st.composite
def pipelines(draw, kind):
    parts = [
        ("age", draw(in_turn(imputers("mean", "median", "constant"), SCALERS)), ["age"]),
        ("fare", draw(in_turn(FUNCTIONS, SCALERS)), [1]),
        ("categories", draw(in_turn(imputers("most_frequent", "constant"), ENCODERS)), CATEGORIES),
        ("name", "drop", ["name"]),
    ]
    options = {"remainder": ["drop", "passthrough"], "sparse_threshold": [0, 1]}
    columns = draw(with_options(ColumnTransformer, transformers=[parts], **options))
    model = draw(REGRESSORS if kind == "number" else CLASSIFIERS)
    return make_pipeline(columns, draw(AFTERWARDS), model)


def with_gaps_as(frame, spelling):
    port = frame.port.astype(object)
    spelled = {
        "nan": port,
        "none": port.where(port.notna(), None),
        "category": port.astype("category"),
    }
    return frame.assign(port=spelled[spelling])


def answers(predict, row):
    try:
        predict(row)
    except (ValueError, DoorkeepError):
        return False
    return True


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    st.sampled_from(["two", "three", "number"]).flatmap(
        lambda k: st.tuples(st.just(k), pipelines(k))
    ),
    st.integers(0, 10**6),
    st.sampled_from(["nan", "none", "category"]),
)
def test_a_drawn_pipeline_answers_and_refuses_as_scikit_learn_does(drawn, seed, spelling):
    (kind, pipeline), table = drawn, passengers(seed, 100)
    new = passengers(seed + 1, 30)
    odd = [{"port": "Newhaven"}, {"deck": 404}, {"fare": np.nan}, {"fare": -5.0}, {"deck": np.nan}]
    new = pd.concat([new, *(new[:1].assign(**change) for change in odd)], ignore_index=True)
    new = with_gaps_as(new, spelling)
    with warnings.catch_warnings(action="ignore"):
        try:
            pipeline.fit(with_gaps_as(table, spelling), targets(table, kind))
        except (TypeError, ValueError):
            assume(False)
        ours = from_sklearn(pipeline)
        taken = [answers(ours.predict, new[index : index + 1]) for index in new.index]
        assert sum(taken) > 15
        assert_same_answers(ours, pipeline, new[taken])
        for index in new.index[~np.array(taken)]:
            assert not answers(pipeline.predict, new[index : index + 1])
