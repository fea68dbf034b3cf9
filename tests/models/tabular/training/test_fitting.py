import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.training.datasets import BUILTIN, Dataset, builtin_dataset
from doorkeep.models.tabular.training.fitting import Training
from doorkeep.models.tabular.training.scoring import confusion_table, hold_out, scores_of


@pytest.mark.parametrize("name", BUILTIN)
def test_a_built_in_set_trains_well_and_has_plain_feature_names(name):
    trained = Training(
        builtin_dataset(name), **({"hidden": [16]} if name == "digits" else {})
    ).run()
    assert trained.scores.converged
    assert trained.scores.accuracy >= 0.9
    assert all(feature.isidentifier() for feature in trained.classifier.info.features)


def test_the_seed_decides_the_model():
    data = builtin_dataset("wine")
    first, again, other = (
        Training(data, hidden=[4], seed=seed, epochs=5).run().classifier.info.fingerprint
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_held_out_rows_give_the_scores_and_touch_neither_scaler_nor_weights():
    data = builtin_dataset("wine")
    training = Training(data, hidden=[4], epochs=5)
    held, trained = training.held_out, training.run()
    predicted = trained.classifier.predict_proba(data.rows[held]).argmax(axis=1)
    np.testing.assert_array_equal(
        trained.confusion, confusion_matrix(data.targets[held], predicted)
    )
    assert not trained.scores.converged
    assert training.progress()[0] == 5

    data.rows[held] += 1000
    blind = Training(data, hidden=[4], epochs=5).run().classifier
    np.testing.assert_array_equal(
        blind.predict_proba(data.rows), trained.classifier.predict_proba(data.rows)
    )


def test_a_large_noisy_set_is_not_learnt_by_heart():
    generator = np.random.default_rng(0)
    rows = generator.normal(size=(2600, 8))
    targets = (rows[:, 0] > 0) ^ (generator.random(2600) < 0.2)
    data = Dataset(tuple("abcdefgh"), ("no", "yes"), rows, targets.astype(np.intp))
    trained = Training(data).run()
    assert trained.epochs < 100
    assert trained.scores.accuracy > 0.75  # 0.8 is the most that the noise allows


def test_ctrl_c_is_not_taken_for_the_end_of_training(monkeypatch):
    def interrupt(*_arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("sklearn.neural_network.MLPClassifier._backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Training(builtin_dataset("iris")).run()


def test_a_network_or_a_value_that_is_too_large_is_refused_before_training():
    data = builtin_dataset("iris")
    with pytest.raises(DoorkeepError, match="--hidden"):
        Training(data, hidden=[100_000, 100_000])
    data.rows[3, 1] = -1e200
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
