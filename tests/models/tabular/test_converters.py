"""What the drawn pipelines do not cover."""

import numpy as np
import pandas as pd
import pytest
from sklearn import calibration, ensemble, linear_model, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing import from_sklearn
from doorkeep.models.tabular.info import Column
from tests.models.tabular.passengers import FRAME, PORTS, fitted, passengers, prepared

NEW = passengers(1)
NEWEST_CALIBRATION = "temperature" if hasattr(calibration, "_TemperatureScaling") else "sigmoid"
FOREST = ensemble.RandomForestClassifier(4, random_state=0)


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (linear_model.SGDClassifier(loss="log_loss"), "three"),
        (linear_model.SGDClassifier(loss="modified_huber"), "two"),
        (linear_model.RidgeClassifier(), "three"),
        (linear_model.TweedieRegressor(power=1.5), "number"),
        (linear_model.RANSACRegressor(Ridge(), min_samples=50, max_trials=2), "number"),
        (ensemble.GradientBoostingClassifier(n_estimators=3, loss="exponential"), "two"),
        (RFE(LogisticRegression(), step=4), "two"),
        (CalibratedClassifierCV(LinearSVC(), method="isotonic", cv=2), "three"),
        (CalibratedClassifierCV(LinearSVC(), method=NEWEST_CALIBRATION, cv=2), "two"),
        (CalibratedClassifierCV(FOREST, method=NEWEST_CALIBRATION, cv=2), "three"),
        (CalibratedClassifierCV(FOREST, cv=2), "two"),
        (CalibratedClassifierCV(LogisticRegression(), method="isotonic", cv=2), "three"),
        (TunedThresholdClassifierCV(FOREST, cv=2, thresholds=5), "two"),
        (FixedThresholdClassifier(FOREST, threshold=0.25, pos_label="no"), "two"),
        (FixedThresholdClassifier(LinearSVC(), threshold=0.3), "two"),
        (TransformedTargetRegressor(Ridge(), transformer=StandardScaler()), "number"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_estimator_agrees(agrees, model, kind):
    agrees(fitted(prepared(model), kind), NEW)


@pytest.mark.parametrize(
    "scaler",
    [
        preprocessing.PowerTransformer(),
        preprocessing.PowerTransformer("box-cox", standardize=False),
        preprocessing.QuantileTransformer(n_quantiles=40),
        preprocessing.QuantileTransformer(n_quantiles=40, output_distribution="normal"),
    ],
    ids=repr,
)
def test_a_change_of_distribution_agrees_on_features_and_on_the_target(agrees, scaler):
    model = TransformedTargetRegressor(make_pipeline(scaler, Ridge()), transformer=scaler)
    columns = ["fare", "deck"]
    agrees(fitted(model, "number", FRAME[columns]), NEW[columns])


def test_folds_that_saw_different_categories_agree(agrees):
    frame = FRAME.assign(port=["Once", *FRAME.port[1:]])
    model = fitted(CalibratedClassifierCV(prepared(LogisticRegression()), cv=2), frame=frame)
    assert "Once" in agrees(model, frame).info.columns[3].categories


def test_a_frozen_model_with_a_threshold_agrees(agrees):
    frozen = FrozenEstimator(fitted(prepared(LogisticRegression())))
    agrees(fitted(FixedThresholdClassifier(frozen, threshold=0.8)), NEW)


def test_the_columns_follow_from_the_steps(agrees):
    columns = agrees(fitted(prepared(LogisticRegression())), NEW).info.columns
    lenient = {"nullable": True, "accepts_unseen": True}
    assert columns[2:] == (
        Column("siblings", nullable=True),
        Column("port", "string", categories=tuple(sorted(PORTS)), **lenient),
        Column("deck", categories=(101, 202, 303), null_is_unseen=True, **lenient),
        Column("alone", "boolean", categories=(False, True), null_is_unseen=True, **lenient),
        Column("name", "string", nullable=True, ignored=True),
    )


def test_histogram_boosting_takes_pandas_categories(agrees):
    def typed(frame):
        return frame.drop(columns="name").astype({"port": "category", "deck": "category"})

    model = ensemble.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=3)
    new = typed(NEW.replace({"Rareton": "Newhaven", 303: 7}))
    port = agrees(fitted(model, "three", typed(FRAME)), new).info.columns[3]
    assert (port.nullable, port.accepts_unseen, port.null_is_unseen) == (True, True, False)


def test_histogram_boosting_takes_an_encoders_codes_as_categories(agrees):
    encoder = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    model = ensemble.HistGradientBoostingClassifier(max_iter=5, categorical_features=[3, 4])
    agrees(fitted(prepared(model, encoder)), NEW.replace({"Rareton": "Newhaven", 303: 7}))


def test_an_array_of_objects_is_taken_by_position(agrees):
    parts = [("port", OneHotEncoder(), [3]), ("age", SimpleImputer(), slice(0, 1))]
    columns = ColumnTransformer(parts, remainder="passthrough", transformer_weights={"age": 0.5})
    model = fitted(make_pipeline(columns, FOREST), frame=FRAME.to_numpy()[:, :6])
    assert agrees(model, NEW.to_numpy()[:, :6]).info.features is None


def test_an_imputers_own_marker_is_an_accepted_value(agrees):
    frame = FRAME.fillna({"port": "?", "age": -1})
    port = make_pipeline(
        SimpleImputer(missing_values="?", strategy="most_frequent"), OneHotEncoder()
    )
    numbers = make_union(SimpleImputer(missing_values=-1), preprocessing.Normalizer())
    parts = [("port", port, ["port"]), ("n", numbers, make_column_selector(dtype_include=float))]
    model = fitted(make_pipeline(ColumnTransformer(parts), FOREST), frame=frame)
    column = agrees(model, frame).info.columns[3]
    assert ("?" in column.categories, column.nullable) == (True, False)


WORDS = [
    "Café",
    "cafe",
    "THE",
    "the",
    "on-time",
    "late,",
    "très",
    "bien!",
    "ok",
    "I",
    "42",
    "½",
    "ﬁne",
    "fine",
]
TEXTS = pd.Series([" ".join(np.random.default_rng(n).choice(WORDS, n % 9)) for n in range(160)])


@pytest.mark.parametrize(
    "vectorizer",
    [
        TfidfVectorizer(),
        TfidfVectorizer(ngram_range=(1, 3), stop_words="english", strip_accents="unicode"),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 6), sublinear_tf=True, norm="l1"),
        CountVectorizer(analyzer="char", binary=True, lowercase=False, strip_accents="ascii"),
        make_pipeline(CountVectorizer(), TfidfTransformer(sublinear_tf=True), TruncatedSVD(3)),
    ],
)
def test_a_column_of_text_agrees(agrees, vectorizer):
    columns = ColumnTransformer([("text", vectorizer, "name"), ("fare", "passthrough", ["fare"])])
    model = fitted(make_pipeline(columns, Ridge()), "number", FRAME.assign(name=TEXTS))
    column = agrees(model, NEW.assign(name=TEXTS + "  é\tLATE")).info.columns[-1]
    assert (column.is_text, column.nullable) == (True, False)


def test_text_alone_and_text_with_gaps_agree(agrees):
    agrees(fitted(make_pipeline(TfidfVectorizer(), FOREST), frame=TEXTS), TEXTS)
    fill = SimpleImputer(strategy="constant", fill_value="no text")
    steps = make_pipeline(fill, FunctionTransformer(np.ravel), TfidfVectorizer(), FOREST)
    frame = TEXTS.replace("", np.nan).to_frame("text")
    assert agrees(fitted(steps, frame=frame), frame).info.columns[0].nullable


def only(step, columns):
    return make_pipeline(ColumnTransformer([("odd", step, columns)]), LogisticRegression())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (only(KNNImputer(), ["age"]), r"KNNImputer \(step 'odd'\)"),
        (only(FunctionTransformer(lambda rows: rows), ["fare"]), "the function <lambda>"),
        (only(FunctionTransformer(np.round, kw_args={"decimals": 1}), ["fare"]), "round with arg"),
        (only(TfidfVectorizer(tokenizer=str.split), "name"), "whose tokenizer is a function"),
        (
            only(make_pipeline(StandardScaler(), OneHotEncoder()), ["deck"]),
            "computed by an earlier",
        ),
    ],
)
def test_anything_else_is_refused_by_name_with_the_way_out(model, message):
    with pytest.raises(DoorkeepError, match=f"{message}.*native=True"):
        from_sklearn(fitted(model))


def test_dates_as_categories_are_refused():
    frame = FRAME.assign(name=pd.to_datetime(FRAME.deck, unit="D").dt.date)
    with pytest.raises(DoorkeepError, match="Column 'name' has a category of type date"):
        from_sklearn(fitted(only(OneHotEncoder(), ["name"]), frame=frame))


def test_a_frame_with_names_is_not_matched_to_a_model_without_by_position():
    frame = pd.DataFrame({"b": [0.0, 1.0], "a": [1.0, 0.0]})
    ours = from_sklearn(LogisticRegression().fit(frame.to_numpy(), [0, 1]))
    with pytest.raises(DoorkeepError, match=r"give frame\.to_numpy"):
        ours.predict_proba(frame[["a", "b"]])
    assert ours.predict(pd.DataFrame(frame.to_numpy())).tolist() == [0, 1]


def test_a_frame_is_read_by_name_and_a_bad_cell_is_named():
    original = fitted(prepared(LogisticRegression(), OneHotEncoder()))
    ours, expected = from_sklearn(original), original.predict_proba(NEW)
    shuffled = NEW[NEW.columns[::-1]].drop(columns="name").assign(more=pd.Timestamp(0))
    for rows in (shuffled, shuffled.convert_dtypes(), NEW.to_dict("records"), NEW.to_numpy()):
        np.testing.assert_allclose(ours.predict_proba(rows), expected)
    assert ours.predict_proba(NEW[:0]).shape == (0, 2)
    for rows, message in [
        (NEW.drop(columns="fare"), "has no column 'fare'"),
        (NEW.assign(port="Newhaven"), "'port' of row 0 is not one of the categories"),
        (NEW.assign(deck=np.nan), "'deck' of row 0 is missing"),
        (NEW.assign(fare="7"), "'fare' of row 0 must be a finite number"),
    ]:
        with pytest.raises(DoorkeepError, match=message):
            ours.predict_proba(rows)


def test_a_threshold_at_a_normal_score_of_training_keeps_its_rows_on_their_side(agrees):
    random = np.random.default_rng(2)
    rows, labels = random.normal(size=(300, 4)).round(3), random.integers(0, 2, 300)
    ranks = preprocessing.QuantileTransformer(n_quantiles=50, output_distribution="normal")
    trees = ensemble.HistGradientBoostingClassifier(max_iter=10)
    agrees(make_pipeline(ranks, trees).fit(rows, labels), rows)
