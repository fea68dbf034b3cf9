"""From a classifier's scores to probabilities. Unlike other steps, these may overwrite them."""

import numpy as np

from doorkeep.models.tabular.runtime.functions import rounded_exp
from doorkeep.models.tabular.runtime.section import Array, Step

_LARGEST_EXPONENT = {4: 88.7, 8: 709.0}  # by the bytes of a float


class Softmax(Step, tag="softmax"):
    def __call__(self, values: Array) -> Array:
        values -= np.maximum.reduce(values, 1, keepdims=True)
        np.exp(values, out=values)
        values /= np.add.reduce(values, 1, keepdims=True)
        return values


class RoundedSoftmax(Step, tag="rounded_softmax"):
    """In float32, with the last bits that C gives. Calibration after it would magnify any other."""

    def __call__(self, values: Array) -> Array:
        odds = rounded_exp(values - values.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True, dtype=np.float64).astype(odds.dtype)
        return odds


class Logistic(Step, tag="logistic"):
    def __call__(self, values: Array) -> Array:
        return _logistic(values)


class TwoClasses(Step, tag="two_classes"):
    """From the second class's probability, or its log odds, to both classes' probabilities."""

    from_log_odds: bool = False

    def __call__(self, values: Array) -> Array:
        second = _logistic(values) if self.from_log_odds else values
        return np.concatenate((1 - second, second), axis=1)


class Proportions(Step, tag="proportions"):
    """Each class's share of the row's total, or equal shares of a total of zero."""

    def __call__(self, values: Array) -> Array:
        values[~values.any(axis=1)] = 1
        values /= values.sum(axis=1, keepdims=True)
        return values


def _logistic(values: Array) -> Array:
    odds = rounded_exp(np.minimum(-values, _LARGEST_EXPONENT[values.itemsize]))
    odds += 1
    return np.reciprocal(odds, out=odds)
