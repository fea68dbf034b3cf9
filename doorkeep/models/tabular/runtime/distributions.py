"""Maps that make a column's distribution even or normal, and their inverses."""

import numpy as np

from doorkeep.models.tabular.runtime.section import PER_VALUE, Array, Step

_EPSILON = float(np.spacing(1.0))
# How near to its ends a normal distribution is cut off.
_TAIL = 1e-7


class Power(Step, tag="power"):
    """Yeo and Johnson's transformation with an exponent for each column, or Box and Cox's."""

    exponents: Array
    is_box_cox: bool
    is_inverse: bool = False

    @property
    def multiplications(self) -> int:
        return 20 * PER_VALUE * len(self.exponents)

    def __call__(self, values: Array) -> Array:
        if self.is_box_cox:
            if self.is_inverse:
                return np.asarray(np.exp(_logarithms(values, self.exponents)))
            # Infinity, because NaN would pass as a missing value.
            return np.where(
                values <= 0, np.inf, _powers(np.log(values, dtype=float), self.exponents)
            )
        signs = np.where(values < 0, -1, 1).astype(values.dtype)
        exponents = np.where(values < 0, 2 - self.exponents, self.exponents)
        if self.is_inverse:
            return np.asarray(signs * np.expm1(_logarithms(signs * values, exponents)))
        return np.asarray(signs * _powers(np.log1p(signs * values), exponents))


def _powers(logarithms: Array, exponents: Array) -> Array:
    powers = np.expm1(exponents * logarithms) / exponents
    return np.where(np.abs(exponents) < _EPSILON, logarithms, powers)


def _logarithms(powers: Array, exponents: Array) -> Array:
    return np.where(np.abs(exponents) < _EPSILON, powers, np.log1p(exponents * powers) / exponents)


class Quantiles(Step, tag="quantiles"):
    """Each value's rank among its column's `quantiles`: from 0 to 1, or as a normal score."""

    quantiles: Array  # a row for each column
    ranks: Array
    is_normal: bool
    is_inverse: bool = False

    @property
    def multiplications(self) -> int:
        return 300 * PER_VALUE * len(self.quantiles)

    def __call__(self, values: Array) -> Array:
        if self.is_inverse:
            ranks = _normal("cdf", values) if self.is_normal else values
            return np.column_stack([*map(self._value, ranks.T, self.quantiles)])
        ranks = np.column_stack([*map(self._rank, values.T, self.quantiles)])
        ranks = ranks.astype(values.dtype, copy=False).astype(float, copy=False)
        least = _TAIL - _EPSILON
        return _normal("inv_cdf", ranks.clip(least, 1 - least)) if self.is_normal else ranks

    def _rank(self, values: Array, quantiles: Array) -> Array:
        # From both ends, so that a repeated quantile gets the middle of its ranks.
        upwards = np.interp(values, quantiles, self.ranks)
        downwards = np.interp(-values, -quantiles[::-1], -self.ranks[::-1])
        return self._with_ends(0.5 * (upwards - downwards), values, quantiles, self.ranks)

    def _value(self, ranks: Array, quantiles: Array) -> Array:
        values = np.interp(ranks, self.ranks, quantiles)
        return self._with_ends(values, ranks, self.ranks, quantiles)

    def _with_ends(self, result: Array, given: Array, source: Array, target: Array) -> Array:
        if self.is_normal:
            low, high = given - _TAIL < source[0], given + _TAIL > source[-1]
        else:
            low, high = given == source[0], given == source[-1]
        return np.where(low, target[0], np.where(high, target[-1], result))


def _normal(method: str, values: Array) -> Array:
    from statistics import NormalDist  # slow to import, and rarely needed

    result, is_number = values.copy(), ~np.isnan(values)
    result[is_number] = [*map(getattr(NormalDist(), method), values[is_number].tolist())]
    return result
