import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing import from_sklearn
from doorkeep.models.tabular.info import Column
from tests.models.tabular.passengers import FRAME, NUMBERS, PORTS, passengers, prepared, targets

xgboost = pytest.importorskip("xgboost")
lightgbm = pytest.importorskip("lightgbm")
catboost = pytest.importorskip("catboost")

NEW = passengers(1)
CATEGORICAL = {"port": pd.CategoricalDtype(PORTS), "deck": pd.CategoricalDtype([303, 101, 202])}


def typed(frame, types=CATEGORICAL):
    return frame.drop(columns="name").astype(types)


def make(library, kind, **options):
    classifies = kind != "number"
    if library == "xgboost":
        maker = xgboost.XGBClassifier if classifies else xgboost.XGBRegressor
        options = {"enable_categorical": True, "max_cat_to_onehot": 1, "n_jobs": 1, **options}
    elif library == "lightgbm":
        maker = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
        options |= {"verbose": -1, "min_child_samples": 5, "min_data_per_group": 2, "n_jobs": 1}
    else:
        maker = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
        quiet = {"verbose": 0, "allow_writing_files": False}
        options = {**quiet, "thread_count": 1, "depth": 3, **options}
    return maker(**{"n_estimators": 6, **options})


def codes(kind, frame=FRAME):
    """XGBoost takes no strings as labels."""
    values = targets(frame, kind)
    return values if kind == "number" else values.astype("category").cat.codes


@pytest.mark.parametrize(
    ("library", "kind", "options"),
    [
        ("xgboost", "two", {}),
        ("xgboost", "three", {"num_parallel_tree": 2, "objective": "multi:softmax"}),
        ("xgboost", "two", {"missing": 0}),
        ("xgboost", "number", {"booster": "dart", "rate_drop": 0.5}),
        ("xgboost", "number", {"objective": "count:poisson"}),
        ("xgboost", "number", {"objective": "reg:tweedie"}),
        ("xgboost", "number", {"objective": "reg:quantileerror", "quantile_alpha": 0.9}),
        ("lightgbm", "two", {"sigmoid": 0.7}),
        ("lightgbm", "three", {"linear_tree": True}),
        ("lightgbm", "three", {"zero_as_missing": True}),
        ("lightgbm", "three", {"objective": "multiclassova"}),
        ("lightgbm", "number", {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}),
        ("lightgbm", "number", {"objective": "tweedie"}),
        ("lightgbm", "number", {"objective": "quantile", "reg_sqrt": True}),
    ],
)
def test_a_booster_on_pandas_categories_agrees(agrees, library, kind, options):
    model = make(library, kind, **options).fit(typed(FRAME), codes(kind))
    port, deck = agrees(model, typed(NEW)).info.columns[3:5]
    assert (port.categories, deck.categories) == (tuple(PORTS), (303, 101, 202))
    # XGBoost raises for a category that it never saw.
    assert (port.nullable, port.accepts_unseen) == (True, library == "lightgbm")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("two", {"nan_mode": "Max"}),
        ("three", {}),
        ("three", {"grow_policy": "Lossguide"}),
        ("number", {"loss_function": "Poisson"}),
    ],
)
def test_catboost_on_numbers_agrees(agrees, kind, options):
    agrees(
        make("catboost", kind, **options).fit(FRAME[NUMBERS], targets(FRAME, kind)), NEW[NUMBERS]
    )


@pytest.mark.parametrize("kind", ["two", "three", "number"])
def test_xgboosts_linear_booster_agrees(agrees, kind):
    model = make("xgboost", kind, booster="gblinear", max_cat_to_onehot=None)
    agrees(model.fit(FRAME[NUMBERS], codes(kind)), NEW[NUMBERS])


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_a_booster_after_a_sparse_matrix_agrees(agrees, library):
    agrees(prepared(make(library, "two"), sparse_threshold=1).fit(FRAME, codes("two")), NEW)


def test_calibration_does_not_magnify_float32s_last_bit(agrees):
    model = CalibratedClassifierCV(make("xgboost", "three"), method="isotonic", cv=2)
    agrees(model.fit(FRAME[NUMBERS], codes("three")), NEW[NUMBERS])


@pytest.mark.filterwarnings("ignore:The argument 'eval_set'")
def test_early_stopping_is_honoured(agrees):
    data = {"X": FRAME[NUMBERS], "y": codes("two"), "eval_set": [(NEW[NUMBERS], codes("two", NEW))]}
    model = make("xgboost", "two", n_estimators=50, early_stopping_rounds=3)
    agrees(model.fit(**data, verbose=False), NEW[NUMBERS])
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    model = make("lightgbm", "two", n_estimators=50, learning_rate=0.5)
    agrees(model.fit(**data, callbacks=[lightgbm.early_stopping(3, verbose=False)]), NEW[NUMBERS])
    assert model.best_iteration_ < 40


def test_lightgbm_takes_and_reports_unseen_categories_and_codes(agrees):
    new = NEW.replace({"Rareton": "Newhaven"})
    model = make("lightgbm", "two").fit(
        typed(FRAME, {"port": "category"}), codes("two"), categorical_feature=["port", "deck"]
    )
    ours = agrees(model, typed(new.assign(deck=new.deck.replace(303, 7)), {"port": "category"}))
    assert ours.encode([[1, 2, 3, "Newhaven", 7, 1]]).unseen == [(0, 3), (0, 4)]


def test_lightgbms_ordered_categories_are_placed_or_asked_for(agrees):
    ordered = {"port": pd.CategoricalDtype(PORTS, ordered=True)}
    frame = typed(FRAME, ordered)
    clear = frame[["age", "port", "deck"]]
    agrees(make("lightgbm", "two").fit(clear, codes("two")), clear)
    unclear = make("lightgbm", "two").fit(frame[["alone", "port"]], codes("two"))
    with pytest.raises(DoorkeepError, match=r"does not say which.*Give --sample"):
        from_sklearn(unclear)
    ours = from_sklearn(unclear, columns=[Column("alone", "boolean"), Column("port", "string")])
    np.testing.assert_allclose(
        ours.predict_proba(frame), unclear.predict_proba(frame[["alone", "port"]])
    )


@pytest.mark.parametrize(
    ("library", "options", "frame", "message"),
    [
        ("xgboost", {"objective": "binary:hinge"}, FRAME[NUMBERS], "binary:hinge"),
        ("xgboost", {}, (FRAME[["port"]] + "é").astype("category"), "not ASCII"),
        ("catboost", {"cat_features": ["deck"]}, FRAME[["deck"]], "Give --sample"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_is_not_exact_is_refused_by_name(library, options, frame, message):
    with pytest.raises(DoorkeepError, match=f"{message}.*native=True"):
        from_sklearn(make(library, "two", **options).fit(frame, codes("two")))
