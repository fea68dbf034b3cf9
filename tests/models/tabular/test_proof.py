"""The proof must fail when a converter is wrong by the least amount, and must keep no real row."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing import Conversion, from_sklearn
from doorkeep.models.tabular.importing.estimators import forests, gradient_boosting
from doorkeep.models.tabular.importing.transformers import encoders
from doorkeep.models.tabular.runtime import trees
from tests.models.tabular.passengers import FRAME, NUMBERS, fitted, passengers, prepared

FOREST = fitted(RandomForestClassifier(6, random_state=0), frame=FRAME[NUMBERS])
BOOSTED = fitted(prepared(HistGradientBoostingClassifier(max_iter=3)))


def spoil(monkeypatch, module, name, change):
    right = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given, **more: change(right(*given, **more)))


@pytest.mark.parametrize("direction", [-np.inf, np.inf])
@pytest.mark.parametrize(
    ("model", "module", "name"),
    [(FOREST, forests, "tree_of"), (BOOSTED, gradient_boosting, "_histogram_tree")],
    ids=["bare", "scaled"],
)
def test_thresholds_that_are_off_by_the_last_bit_fail(monkeypatch, model, module, name, direction):
    def shifted(tree):
        return tree._replace(threshold=np.nextafter(tree.threshold, direction))

    spoil(monkeypatch, module, name, shifted)
    with pytest.raises(DoorkeepError, match="Cannot reproduce"):
        from_sklearn(model)


def test_gaps_that_go_the_wrong_way_fail(monkeypatch):
    spoil(monkeypatch, forests, "tree_of", lambda t: t._replace(missing_left=~t.missing_left))
    with pytest.raises(DoorkeepError, match="Cannot reproduce"):
        from_sklearn(FOREST)


@pytest.mark.parametrize("row", [2, -1], ids=["rare", "unseen"])
def test_a_wrong_code_for_one_category_fails(monkeypatch, row):
    def miscoded(encoded):
        encoded = encoded.tolil()
        encoded[row, 0] = 1
        encoded[row, 1:5] = 0
        return encoded

    model = fitted(prepared(LogisticRegression(), OneHotEncoder(handle_unknown="ignore")))
    spoil(monkeypatch, encoders, "_answers", miscoded)
    with pytest.raises(DoorkeepError, match="Cannot reproduce"):
        from_sklearn(model)


def test_other_labels_fail_although_the_probabilities_agree():
    model = fitted(prepared(LogisticRegression()))
    model[-1].predict = lambda rows: np.where(model[-1].decision_function(rows) > 1, "yes", "no")
    with pytest.raises(DoorkeepError, match="chooses another class"):
        from_sklearn(model)


def test_a_sample_can_fail_the_proof_and_leaves_no_trace():
    model = fitted(prepared(LogisticRegression()))
    conversion = Conversion(model)
    before = conversion.predictor.probes.rows.copy()
    assert conversion.compare(FRAME.to_numpy().tolist()) == len(FRAME)
    np.testing.assert_array_equal(conversion.predictor.probes.rows, before)
    assert not np.isin(before[:, 1], FRAME.fare).any()
    model[-1].intercept_ += 1e-6
    with pytest.raises(DoorkeepError, match="rows of the sample"):
        conversion.compare(FRAME.to_numpy().tolist())


@pytest.mark.parametrize(("walks", "nodes"), [(1, 0), (50, 10**6), (999, 0)])
def test_votes_add_up_to_the_same_bits_alone_and_in_any_batch(monkeypatch, walks, nodes):
    monkeypatch.setattr(trees, "_WALKS_AT_ONCE", walks)
    monkeypatch.setattr(trees, "_NODES_PER_LEVEL", nodes)
    monkeypatch.setattr(trees, "_FEW_WALKS", 0)
    model = RandomForestClassifier(12, min_samples_leaf=3, random_state=0)
    rows = passengers(1, 40)[NUMBERS]
    expected = fitted(model, "three", FRAME[NUMBERS]).predict_proba(rows)
    monkeypatch.setattr("doorkeep.models.tabular.importing.synthetic._ROWS", 1)
    ours = from_sklearn(model)
    np.testing.assert_array_equal(ours.predict_proba(rows), expected)
    alone = [ours.predict_proba([row])[0] for row in rows.to_numpy()]
    np.testing.assert_array_equal(alone, expected)


def test_a_damaged_tree_is_refused_before_it_can_predict():
    model = fitted(RandomForestClassifier(1), frame=FRAME[NUMBERS])
    model.estimators_[0].tree_.children_left[0] = 10**6
    with pytest.raises(DoorkeepError, match="trees are damaged"):
        from_sklearn(model)
