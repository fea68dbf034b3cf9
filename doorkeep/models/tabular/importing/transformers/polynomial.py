"""PolynomialFeatures."""

from typing import Any

import numpy as np
from sklearn.preprocessing import PolynomialFeatures

from doorkeep.models.tabular.importing.features import Feature, Features
from doorkeep.models.tabular.importing.registry import Transformed, transformer
from doorkeep.models.tabular.runtime.polynomial import Polynomial


@transformer(PolynomialFeatures)
def _polynomial(fitted: Any, features: Features) -> Transformed:
    powers, features = fitted.powers_, features.as_one_array()
    factors = np.full((max(powers.sum(axis=1).max(), 1), len(powers)), -1, np.int32)
    items, other = [], Feature(dtype=features.items[0].dtype)
    for product, exponents in zip(factors.T, powers, strict=True):
        # The original multiplies the last column first, and the order shows in the last bit.
        columns = np.arange(len(features)).repeat(exponents)[::-1]
        product[: len(columns)] = columns
        items.append(features.items[columns[0]] if len(columns) == 1 else other)
    steps = [features.range_check(), *features.rounding([Polynomial(factors)])]
    return Transformed(steps, features.replaced(items))
