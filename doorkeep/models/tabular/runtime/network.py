"""Scaling and dense layers: an MLP, or with one layer a linear model or a projection."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from doorkeep.models.tabular.runtime.scaling import Operation, Scaling
from doorkeep.models.tabular.runtime.section import Array, OutOfRange, Section, Step

Activation = Literal["identity", "logistic", "relu", "tanh"]
_Stage = Callable[[Array], Array]


class Layer(Section, tag="layer"):
    weights: Array
    bias: Array


class Network(Step, tag="network"):
    """Computes in the precision of its weights. No activation follows the last layer."""

    scaling: tuple[Scaling, ...]
    layers: tuple[Layer, ...]
    activation: Activation = "identity"

    def __post_init__(self) -> None:
        layers = self.layers
        self.dtype = layers[0].weights.dtype
        self.sizes = (len(layers[0].weights), *(len(layer.bias) for layer in layers))
        self._stages = self._compile()
        # A softmax subtracts one output from another, and that must be finite too.
        self._ceiling = float(np.finfo(self.dtype).max) / 4
        safe = min(self._ceiling / self._largest_growth(), 1e150)
        self._safe_sum_of_squares = safe * safe if safe >= 1 else -1.0

    @property
    def multiplications(self) -> int:
        return sum(layer.weights.size for layer in self.layers)

    def __call__(self, values: Array) -> Array:
        # One dot product proves, for all ordinary input, that no stage can overflow.
        if np.vdot(values, values) <= self._safe_sum_of_squares:
            values = values.astype(self.dtype)
            for stage in self._stages:
                values = stage(values)
            return values
        return self._checked_outputs(values)

    def _checked_outputs(self, rows: Array) -> Array:
        """Look after every stage: a clip or an activation would hide an infinity."""
        with np.errstate(all="ignore"):
            values: Array = rows.astype(self.dtype)
            in_range = np.asarray((np.abs(values) <= self._ceiling).all(axis=1))
            for stage in self._stages:
                values = stage(values)
                in_range &= (np.abs(values) <= self._ceiling).all(axis=1)
        OutOfRange.unless(in_range)
        return values

    def _compile(self) -> tuple[_Stage, ...]:
        stages = [_in_place(step.operation, step.operand[np.newaxis]) for step in self.scaling]
        for index, layer in enumerate(self.layers):
            if index:
                stages += _activation_stages(self.activation, self.dtype)
            stages.append(partial(_dense, layer.weights, layer.bias[np.newaxis]))
        return tuple(stages)

    def _largest_growth(self) -> float:
        """No value at any stage exceeds this times max(1, the largest input)."""
        growth = 1.0
        with np.errstate(all="ignore"):
            for step in self.scaling:
                sizes = np.abs(step.operand, dtype=np.float64)
                if step.operation in ("multiply", "divide"):
                    factors = sizes if step.operation == "multiply" else 1 / sizes
                    growth *= max(float(factors.max()), 1)
                else:
                    growth += float(sizes.max())
            for layer in self.layers:
                gain = float(np.abs(layer.weights).sum(axis=0, dtype=np.float64).max())
                growth = growth * max(gain, 1) + float(np.abs(layer.bias).max())
        return growth


def _in_place(operation: Operation, operand: Array) -> _Stage:
    function: Callable[..., Array] = getattr(np, operation)
    return lambda values: function(values, operand, out=values)


def _dense(weights: Array, bias: Array, values: Array) -> Array:
    product: Array = values.dot(weights)
    product += bias
    return product


def _tanh(values: Array) -> Array:
    return np.tanh(values, out=values)


def _activation_stages(activation: Activation, dtype: np.dtype[Any]) -> list[_Stage]:
    zero, half = np.array(0, dtype), np.array(0.5, dtype)
    halve = _in_place("multiply", half)
    stages: dict[Activation, list[_Stage]] = {
        "identity": [],
        "relu": [_in_place("maximum", zero)],
        "tanh": [_tanh],
        # The same curve as 1 / (1 + exp(-x)), whose exp would overflow.
        "logistic": [halve, _tanh, halve, _in_place("add", half)],
    }
    return stages[activation]
