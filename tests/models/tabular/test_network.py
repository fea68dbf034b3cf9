from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from doorkeep.models.tabular.importing import from_sklearn
from doorkeep.models.tabular.runtime.network import Layer, Network
from doorkeep.models.tabular.runtime.scaling import Scaling
from doorkeep.models.tabular.runtime.section import OutOfRange
from tests.models.tabular.fitting import ROWS, fit, mlp

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ACTIVATIONS = ["identity", "logistic", "relu", "tanh"]


@cache
def classifier(activation="relu", dtype="float64", seed=0):
    model = mlp(activation=activation, seed=seed)
    return from_sklearn(fit(StandardScaler(), model, rows=ROWS.astype(dtype)))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_overflow_names_the_first_bad_row_for_every_seed(activation):
    rows = np.array([[1, 2, 3, 4], [0, 0, 1e308, 1e308], [-1e308, 0, 0, 0]])
    for seed in range(3):
        with pytest.raises(OutOfRange) as raised:
            classifier(activation, seed=seed).predict_proba(rows)
        assert raised.value.row == 1


@pytest.mark.parametrize("activation", ["logistic", "relu", "tanh"])
def test_an_activation_does_not_hide_an_overflow(activation):
    layers = [Layer(np.array([[-1e300]]), np.zeros(1)), Layer(np.ones((1, 2)), np.zeros(2))]
    with pytest.raises(OutOfRange):
        Network([], layers, activation)(np.array([[1e10]]))


def test_a_clip_does_not_hide_an_overflow():
    scaling = [Scaling("divide", np.array([1e-300])), Scaling("minimum", np.ones(1))]
    network = Network(scaling, [Layer(np.ones((1, 2)), np.zeros(2))], "identity")
    with pytest.raises(OutOfRange):
        network(np.array([[1e10]]))


def test_a_float32_model_overflows_where_float32_ends():
    with pytest.raises(OutOfRange):
        classifier(dtype="float32").predict_proba(np.array([[1e39, 0, 0, 0]]))


def test_huge_input_that_can_be_computed_gets_scikit_learns_answer():
    fitted = fit(MinMaxScaler(), mlp(activation="tanh"))
    rows = np.array([[1e200, -1e180, 3, 4], [5, 3, 1, 0]])
    np.testing.assert_allclose(from_sklearn(fitted).predict_proba(rows), fitted.predict_proba(rows))


@given(
    st.sampled_from(ACTIVATIONS),
    st.sampled_from(["float32", "float64"]),
    arrays(float, (3, 4), elements=st.floats(-10, 10)),
    st.sampled_from([-300, 0, 3, 18, 30, 35, 36, 37, 149, 154, 300, 305, 306, 307]),
)
def test_finite_input_gives_probabilities_or_overflow(activation, dtype, rows, exponent):
    rows = rows * 10.0**exponent
    before = rows.copy()
    try:
        probabilities = classifier(activation, dtype).predict_proba(rows)
    except OutOfRange:
        assert np.abs(rows).max() > np.finfo(dtype).max / 1e4
    else:
        assert (probabilities >= 0).all()
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_array_equal(rows, before)
