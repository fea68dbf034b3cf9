"""The forward pass: scaling, dense layers and a softmax, in numpy alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from doorkeep.errors import DoorkeepError

Floats = NDArray[np.floating[Any]]
Activation = Literal["identity", "logistic", "relu", "tanh"]
# Named after the numpy functions that do them; `maximum` and `minimum` make up a clip.
Operation = Literal["add", "subtract", "multiply", "divide", "maximum", "minimum"]
_Stage = Callable[[Floats], Floats]


class Overflow(DoorkeepError, ArithmeticError):
    """A row whose numbers leave the range in which the model can compute."""

    def __init__(self, row: int) -> None:
        super().__init__(f"Row {row} holds a number that is too large for this model.")
        self.row = row


@dataclass(frozen=True, repr=False, eq=False)
class Scaling:
    """One element-wise step of a fitted scaler. `operand` has a value for each feature."""

    operation: Operation
    operand: Floats


@dataclass(frozen=True, repr=False, eq=False)
class Layer:
    weights: Floats
    bias: Floats


class Network:
    """Computes in the precision of its weights, and keeps no state between calls."""

    def __init__(
        self, scaling: Sequence[Scaling], layers: Sequence[Layer], activation: Activation
    ) -> None:
        self.scaling = tuple(scaling)
        self.layers = tuple(layers)
        self.activation: Activation = activation
        self.dtype = layers[0].weights.dtype
        self.sizes = (len(layers[0].weights), *(len(layer.bias) for layer in layers))
        self._stages = self._compile()
        # The softmax subtracts one value from another, and that must be finite too.
        self._ceiling = float(np.finfo(self.dtype).max) / 4
        safe = min(self._ceiling / self._largest_growth(), 1e150)
        self._safe_sum_of_squares = safe * safe if safe >= 1 else -1.0

    def predict_proba(self, rows: NDArray[np.float64]) -> Floats:
        # One dot product proves, for all ordinary input, that no stage can overflow.
        if np.vdot(rows, rows) <= self._safe_sum_of_squares:
            values: Floats = rows.astype(self.dtype)
            for stage in self._stages:
                values = stage(values)
        else:
            values = self._checked_logits(rows)
        return _softmax(values)

    def _checked_logits(self, rows: NDArray[np.float64]) -> Floats:
        """Look after every stage: a clip or an activation would hide an infinity."""
        with np.errstate(all="ignore"):
            values: Floats = rows.astype(self.dtype)
            in_range = (np.abs(values) <= self._ceiling).all(axis=1)
            for stage in self._stages:
                values = stage(values)
                in_range &= (np.abs(values) <= self._ceiling).all(axis=1)
        if not in_range.all():
            raise Overflow(int(in_range.argmin()))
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


def _in_place(operation: Operation, operand: Floats) -> _Stage:
    function: Callable[..., Floats] = getattr(np, operation)
    return lambda values: function(values, operand, out=values)


def _dense(weights: Floats, bias: Floats, values: Floats) -> Floats:
    product: Floats = values.dot(weights)
    product += bias
    return product


def _tanh(values: Floats) -> Floats:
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


def _softmax(logits: Floats) -> Floats:
    logits -= np.maximum.reduce(logits, 1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= np.add.reduce(logits, 1, keepdims=True)
    return logits
