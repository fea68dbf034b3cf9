"""CatBoost's own categories, whose names a sample has to give."""

import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from doorkeep import load_model
from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing.boosters.catboost_categories import Categories
from doorkeep.models.tabular.importing.given import from_object
from doorkeep.models.tabular.runtime.storage import to_stored
from tests.models.tabular.passengers import CATEGORIES, FRAME, PORTS, assert_same_answers, fitted
from tests.models.tabular.test_boosters import NEW, make
from tests.support.instance import Instance


def filled(frame):
    return frame.drop(columns="name").fillna({"port": "n/a"}).assign(ship="Same")


ROWS, UNSEEN = filled(FRAME), filled(NEW).replace({"Quay-7": "Newhaven", 303: 404})
COUNTS = ["Buckets:TargetBorderCount=2", "BinarizedTargetMeanValue", "Borders:Prior=-1", "Counter"]


def model_of(kind, rows=ROWS, **options):
    options = {"n_estimators": 30, "depth": 5, "max_ctr_complexity": 3, **options}
    return fitted(make("catboost", kind, cat_features=[*CATEGORIES, "ship"], **options), kind, rows)


def imported(model, sample=ROWS):
    return from_object(model, native=False, features=None, classes=None, sample=sample)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("two", {"nan_mode": "Max"}),
        ("three", {}),
        ("two", {"grow_policy": "Lossguide", "one_hot_max_size": 3}),
        ("number", {"simple_ctr": COUNTS, "combinations_ctr": COUNTS}),
    ],
)
def test_counts_and_their_combinations_agree_on_new_rows(kind, options):
    model = model_of(kind, **options)
    assert_same_answers(imported(model), model, UNSEEN)


def test_a_combination_may_hold_a_condition_on_a_number():
    model = model_of("two")
    assert_same_answers(ours := imported(model), model, UNSEEN)
    assert "exceeds" in str(to_stored(ours.steps, "", {}))


def test_a_file_and_a_csv_sample_give_typed_columns(tmp_path):
    model = model_of("two")
    model.save_model(saved := tmp_path / "model.cbm")
    # The sample's own categories are no part of the model.
    ROWS.assign(port=["Newhaven", *ROWS.port[1:]]).to_csv(sample := tmp_path / "rows.csv")
    result = Instance(tmp_path).run("import", saved, "--sample", sample, "--out", tmp_path / "out")
    assert "and 160 of the sample" in result.stdout
    ours = load_model(tmp_path / "out")
    port, deck, alone, ship = ours.info.columns[3:]
    assert (port.categories, port.nullable) == (tuple(sorted([*PORTS, "n/a"])), False)
    assert (deck.categories, alone.type, ship.ignored) == ((101, 202, 303), "boolean", True)
    assert ours.encode([[1, 2, 3, "Newhaven", 7, True, None]]).unseen == [(0, 3), (0, 4)]
    assert_same_answers(ours, model, UNSEEN)


def test_numbers_and_booleans_that_were_fitted_as_strings_stay_strings(tmp_path):
    rows = ROWS.assign(deck="0" + ROWS.deck.astype(str), alone=ROWS.alone.astype(str))
    model = model_of("two", rows)
    model.save_model(saved := tmp_path / "model.cbm")
    rows.to_csv(sample := tmp_path / "rows.csv", index=False)
    Instance(tmp_path).run("import", saved, "--sample", sample, "--out", tmp_path / "out")
    assert_same_answers(load_model(tmp_path / "out"), model, rows)


def test_an_imputer_before_it_takes_the_gaps():
    gaps = SimpleImputer(strategy="constant", fill_value="gap")
    columns = make_column_transformer((gaps, ["port"]), ("passthrough", ["age", "fare"]))
    model = fitted(
        make_pipeline(columns, make("catboost", "two", cat_features=[0], n_estimators=30))
    )
    assert_same_answers(imported(model, FRAME), model, NEW)


@pytest.mark.parametrize("options", [{}, {"one_hot_max_size": 9}], ids=["counted", "one-hot"])
def test_a_sample_that_lacks_a_category_is_refused(options):
    with pytest.raises(DoorkeepError, match="Column 'port' lacks 1 of the categories"):
        imported(model_of("two", **options), ROWS[ROWS.port != PORTS[1]])


def test_a_category_that_only_combinations_hold_is_missed_too(monkeypatch):
    identify = Categories.identify

    def by_combinations(self, info, tables):
        identify(self, info, [table for table in tables if len(table.elements) > 1])
        return identify(self, info, tables)

    monkeypatch.setattr(Categories, "identify", by_combinations)
    model = model_of("three")
    imported(model)
    with pytest.raises(DoorkeepError, match="lacks some of the categories"):
        imported(model, ROWS[ROWS.port != PORTS[1]])
