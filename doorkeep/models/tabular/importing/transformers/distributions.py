"""PowerTransformer and QuantileTransformer."""

import warnings
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from sklearn.preprocessing import PowerTransformer, QuantileTransformer

from doorkeep.models.tabular.importing.features import Feature, Features, Link
from doorkeep.models.tabular.importing.precision import AT_A_VALUE, weigh
from doorkeep.models.tabular.importing.registry import (
    Transformed,
    Unsupported,
    convert_transformer,
    transformer,
)
from doorkeep.models.tabular.runtime.compose import Chain
from doorkeep.models.tabular.runtime.distributions import Power, Quantiles
from doorkeep.models.tabular.runtime.section import Step


@transformer(PowerTransformer)
def _power_transformer(fitted: Any, features: Features) -> Transformed:
    features.require_numbers()
    features = features.as_one_array(fitted.lambdas_.dtype)
    power = power_of(fitted)
    result = features.replaced(
        _after(feature, Power(exponent, power.is_box_cox), is_approximate=power.is_box_cox)
        for feature, exponent in zip(features, power.exponents[:, np.newaxis], strict=True)
    )
    for feature in result:
        feature.probe_around()
    if features.is_float32:
        power = Power(np.array(fitted.lambdas_), power.is_box_cox)
    steps = [*features.rounding([power]), result.range_check(allow_nan=True)]
    scaling, result = convert_transformer(own_scaler(fitted), result)
    if features.is_float32 and features.inputs.is_settled:
        _require_same_bits(fitted, Chain((*steps, *scaling)))
    return Transformed(steps + scaling, result)


def _after(feature: Feature, step: Power | Quantiles, *, is_approximate: bool) -> Feature:
    link = Link(step, step, msgspec.structs.replace(step, is_inverse=True))
    is_approximate |= feature.is_approximate
    return replace(feature.mapped(link, is_portable=False), is_approximate=is_approximate)


def _require_same_bits(fitted: Any, ours: Step) -> None:
    """Older releases have another formula, which the proof would not be near enough to show."""
    rows = np.geomspace([0.5] * fitted.n_features_in_, 2, dtype=np.float32)
    with warnings.catch_warnings(action="ignore"):
        if not np.array_equal(fitted.transform(rows), ours(rows)):
            raise Unsupported(
                "a PowerTransformer on float32 before trees, with this release of scikit-learn",
                "Fit it on float64, or with the latest release.",
            )


@transformer(QuantileTransformer)
def _quantile_transformer(fitted: Any, features: Features) -> Transformed:
    if features.is_sparse:
        raise Unsupported("a QuantileTransformer on a sparse matrix")
    features.require_numbers()
    step, features = quantiles_of(fitted), features.as_one_array()
    features.inputs.has_ranks = True
    items = []
    for position, (feature, quantiles) in enumerate(zip(features, step.quantiles, strict=True)):
        weigh(features, position, quantiles, AT_A_VALUE)
        feature.probe_around(quantiles.mean(), quantiles.std())
        if feature.is_portable:  # the rank jumps at the ends, and at a repeated quantile
            repeated = quantiles[1:][np.diff(quantiles) == 0]
            feature.probe_at(np.append(repeated, quantiles[[0, -1]]))
        own = Quantiles(quantiles[np.newaxis], step.ranks, step.is_normal)
        rank = _after(feature, own, is_approximate=step.is_normal)
        items.append(rank if feature.is_portable else replace(rank, column=None))
    return Transformed(features.rounding([step]), features.replaced(items))


def power_of(fitted: Any, *, is_inverse: bool = False) -> Power:
    return Power(np.array(fitted.lambdas_, float), fitted.method == "box-cox", is_inverse)


def own_scaler(fitted: Any) -> Any:
    """What a PowerTransformer standardizes with, which has no public name."""
    return fitted._scaler if fitted.standardize else None


def quantiles_of(fitted: Any, *, is_inverse: bool = False) -> Quantiles:
    quantiles = np.array(fitted.quantiles_.T, float, order="C")
    is_normal = fitted.output_distribution == "normal"
    return Quantiles(quantiles, np.array(fitted.references_, float), is_normal, is_inverse)
