"""PowerTransformer and QuantileTransformer."""

from typing import Any

import numpy as np
from sklearn.preprocessing import PowerTransformer, QuantileTransformer

from doorkeep.models.tabular.importing.features import Feature, Features
from doorkeep.models.tabular.importing.registry import (
    Transformed,
    Unsupported,
    convert_transformer,
    transformer,
)
from doorkeep.models.tabular.runtime.distributions import Power, Quantiles


@transformer(PowerTransformer)
def _power_transformer(fitted: Any, features: Features) -> Transformed:
    features.require_numbers()
    power = power_of(fitted)
    result = features.replaced(
        feature.mapped(Power(exponent, power.is_box_cox, is_inverse=True), is_portable=False)
        for feature, exponent in zip(features, power.exponents[:, np.newaxis], strict=True)
    )
    for feature in result:
        feature.probe_around()
    steps, result = convert_transformer(own_scaler(fitted), result)
    return Transformed([power, result.range_check(allow_nan=True), *steps], result)


@transformer(QuantileTransformer)
def _quantile_transformer(fitted: Any, features: Features) -> Transformed:
    if features.is_sparse:
        raise Unsupported("a QuantileTransformer on a sparse matrix")
    features.require_numbers()
    step = quantiles_of(fitted)
    for feature, quantiles in zip(features, step.quantiles, strict=True):
        feature.probe_around(quantiles.mean(), quantiles.std())
        if feature.is_portable:  # the rank jumps at a repeated quantile
            feature.probe_at(quantiles)
    return Transformed([step], features.replaced(Feature(gaps=each.gaps) for each in features))


def power_of(fitted: Any, *, is_inverse: bool = False) -> Power:
    return Power(np.array(fitted.lambdas_, float), fitted.method == "box-cox", is_inverse)


def own_scaler(fitted: Any) -> Any:
    """What a PowerTransformer standardizes with, which has no public name."""
    return fitted._scaler if fitted.standardize else None


def quantiles_of(fitted: Any, *, is_inverse: bool = False) -> Quantiles:
    quantiles = np.array(fitted.quantiles_.T, float, order="C")
    is_normal = fitted.output_distribution == "normal"
    return Quantiles(quantiles, np.array(fitted.references_, float), is_normal, is_inverse)
