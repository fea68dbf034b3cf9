import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import (
    confusion_matrix,
    mean_absolute_error,
    precision_recall_fscore_support,
    r2_score,
    root_mean_squared_error,
)

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.training.datasets import BUILTIN, Dataset, builtin_dataset
from doorkeep.models.tabular.training.fitting import Training
from doorkeep.models.tabular.training.recipes import Recipe
from doorkeep.models.tabular.training.scoring import confusion_table, hold_out, scores_of
from doorkeep.tables.frame import TypedColumn
from tests.tables.columns import cells_in


def numeric(rows, targets):
    columns = (TypedColumn(f"x{index}", "number", values) for index, values in enumerate(rows.T))
    return Dataset(tuple(columns), targets.astype(np.intp), ("no", "yes"))


def mixed(task, rows=200):
    """Each of its columns, and whether one is missing, adds to the label."""
    generator = np.random.default_rng(0)
    size, tame = generator.normal(size=rows), generator.integers(0, 2, rows).astype(float)
    town = generator.choice(np.array(["Oslo", "Rome", np.nan], object), rows)
    size[::5] = np.nan
    signal = np.nan_to_num(size, nan=2) + 2 * (town == "Rome") - 2 * (town != town) + 2 * tame
    columns = (
        TypedColumn("size", "number", size),
        TypedColumn("town", "string", town),
        TypedColumn("tame", "boolean", tame),
    )
    if task == "regress":
        return Dataset(columns, 1e6 + 1e4 * signal)
    return Dataset(columns, (signal > 1.5).astype(np.intp), ("no", "yes"))


@pytest.mark.parametrize("name", BUILTIN)
def test_a_built_in_set_trains_well_and_has_plain_feature_names(name):
    trained = Training(builtin_dataset(name), None if name == "iris" else Recipe(hidden=[16])).run()
    assert trained.scores.converged
    assert trained.scores.accuracy >= 0.9
    info = trained.predictor.info
    assert all(feature.isidentifier() for feature in info.features)
    assert info.takes_only_numbers


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize("model", ["mlp", "trees", "linear"])
def test_each_model_learns_from_text_booleans_and_gaps_and_is_saved_as_scored(task, model):
    data = mixed(task)
    training = Training(data, Recipe(model, hidden=[8], epochs=400))
    trained, held = training.run(), training.held_out
    columns = trained.predictor.info.columns
    assert [column.type for column in columns] == ["number", "string", "boolean"]
    assert [column.nullable for column in columns] == [True, True, model == "trees"]
    rows = list(zip(*(cells_in(column) for column in data.columns), strict=True))
    predicted, actual = trained.predictor.predict(rows)[held], data.targets[held]
    if task == "regress":
        scores = trained.scores
        assert scores.r2 == pytest.approx(r2_score(actual, predicted))
        assert scores.mean_absolute_error == pytest.approx(mean_absolute_error(actual, predicted))
        assert scores.root_mean_squared_error == pytest.approx(
            root_mean_squared_error(actual, predicted)
        )
        assert scores.r2 > 0.9
    else:
        assert trained.scores.accuracy == np.mean((predicted == "yes") == actual) >= 0.9
    assert trained.beats_a_constant


def test_the_seed_decides_the_model():
    data = builtin_dataset("wine")
    first, again, other = (
        Training(data, Recipe(hidden=[4], seed=seed, epochs=5)).run().predictor.info.fingerprint
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_held_out_rows_give_the_scores_and_touch_neither_scaler_nor_weights():
    data, recipe = builtin_dataset("wine"), Recipe(hidden=[4], epochs=5)
    training = Training(data, recipe)
    held, trained = training.held_out, training.run()
    predicted = trained.predictor.predict_proba(data.rows()[held]).argmax(axis=1)
    np.testing.assert_array_equal(
        trained.confusion, confusion_matrix(data.targets[held], predicted)
    )
    assert not trained.scores.converged
    assert training.progress()[0] == 5

    for column in data.columns:
        column.values[held] += 1000
    blind = Training(data, recipe).run().predictor
    np.testing.assert_array_equal(
        blind.predict_proba(data.rows()), trained.predictor.predict_proba(data.rows())
    )


def test_a_large_noisy_set_is_not_learnt_by_heart():
    generator = np.random.default_rng(0)
    rows = generator.normal(size=(2600, 8))
    trained = Training(numeric(rows, (rows[:, 0] > 0) ^ (generator.random(2600) < 0.2))).run()
    assert trained.epochs < 100
    assert trained.scores.accuracy > 0.75  # 0.8 is the most that the noise allows


@pytest.mark.parametrize(("pattern", "weight_decay"), [("noisy", 2), ("intricate", 0.1)])
def test_a_small_table_is_restrained_only_if_that_helps(pattern, weight_decay):
    generator = np.random.default_rng(0)
    rows = generator.uniform(-1, 1, (200, 4 if pattern == "noisy" else 1))
    noisy = (rows[:, 0] > 0) ^ (generator.random(200) < 0.25)
    data = numeric(rows, noisy if pattern == "noisy" else np.sin(9 * rows[:, 0]) > 0)
    training = Training(data, Recipe(hidden=[32, 32], epochs=400))
    training.run()
    assert training.pipeline[-1].alpha == weight_decay


def test_trees_split_a_tiny_table():
    rows = np.linspace(-1, 1, 20)[:, np.newaxis]
    assert Training(numeric(rows, rows[:, 0] > 0), Recipe("trees")).run().scores.accuracy > 0.7


def test_a_column_whose_only_value_is_held_out_is_refused():
    data = mixed("regress")
    data.columns[0].values[~Training(mixed("regress")).held_out] = np.nan
    with pytest.raises(DoorkeepError, match="'size' has too few values"):
        Training(data)


def test_ctrl_c_is_not_taken_for_the_end_of_training(monkeypatch):
    def interrupt(*_arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("sklearn.neural_network.MLPClassifier._backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Training(builtin_dataset("iris")).run()


def test_a_network_or_a_value_that_is_too_large_is_refused_before_training():
    data = builtin_dataset("iris")
    with pytest.raises(DoorkeepError, match="--hidden"):
        Training(data, Recipe(hidden=[100_000, 100_000]))
    data.columns[1].values[3] = -1e200
    with pytest.raises(DoorkeepError, match="sepal_width_cm"):
        Training(data)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=80), st.integers(0, 2**32 - 1))
def test_a_fifth_of_each_class_is_held_out_but_never_all_of_it(labels, seed):
    targets = np.array(labels)
    held = hold_out(targets, seed)
    for label in set(labels):
        size, count = (targets == label).sum(), held[targets == label].sum()
        assert min(size - 1, 1) <= count < size
        assert abs(count - size / 5) < 1


def test_scores_are_scikit_learns_and_none_where_nothing_was_measured():
    actual, predicted = np.array([0, 0, 0, 1, 1, 2]), np.array([0, 1, 1, 1, 0, 0])
    scores = scores_of(confusion_table(actual, predicted, 4), training_rows=9, converged=True)
    expected = precision_recall_fscore_support(
        actual, predicted, labels=range(4), zero_division=np.nan
    )
    found = [(own.precision, own.recall, own.f1, own.rows) for own in scores.per_class]
    np.testing.assert_allclose(np.array(found, float), np.transpose(expected))
    assert scores.accuracy == 2 / 6
