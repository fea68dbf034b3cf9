"""The scalers, as the same operations in the same order, so that rounding is the same too."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.registry import Transformed, transformer
from doorkeep.models.tabular.runtime.scaling import Normalize, Operation, Scaling

SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)


@transformer(*SCALERS)
def _scaler(fitted: Any, features: Features) -> Transformed:
    steps = scaling_of(fitted, is_sparse=features.is_sparse)
    result = scaled(features, steps)
    for feature in result:
        feature.probe_around()
    return Transformed(list(steps), result)


@transformer(Normalizer)
def _normalizer(fitted: Any, features: Features) -> Transformed:
    smallest = 0.0 if features.is_sparse else 10 * float(np.finfo(float).eps)
    result = features.mixed(len(features), is_sparse=features.is_sparse)
    return Transformed([features.range_check(), Normalize(fitted.norm, smallest)], result)


def scaling_of(scaler: Any, *, is_sparse: bool = False) -> list[Scaling]:
    steps = [Scaling(name, np.array(operand, float)) for name, operand in _operations(scaler)]
    if not all(np.isfinite(step.operand).all() for step in steps):
        raise DoorkeepError(
            f"{type(scaler).__name__} holds NaN or infinity, as it does for a column without "
            "values. Check its data and fit it again."
        )
    if is_sparse:
        return [
            Scaling("multiply", 1 / step.operand) if step.operation == "divide" else step
            for step in steps
        ]
    return steps


def scaled(features: Features, steps: Sequence[Scaling]) -> Features:
    features.require_numbers()
    for step in steps:
        if inverse := step.inverse():
            features = features.replaced(
                feature.mapped(Scaling(inverse.operation, operand)) if feature.column else feature
                for feature, operand in zip(features, inverse.operand[:, np.newaxis], strict=True)
            )
    return features


def _operations(scaler: Any) -> Iterator[tuple[Operation, Any]]:
    low, high = -1, 1
    if type(scaler) is StandardScaler:
        if scaler.with_mean:
            yield "subtract", scaler.mean_
        if scaler.with_std:
            yield "divide", scaler.scale_
    elif type(scaler) is RobustScaler:
        if scaler.with_centering:
            yield "subtract", scaler.center_
        if scaler.with_scaling:
            yield "divide", scaler.scale_
    elif type(scaler) is MinMaxScaler:
        yield "multiply", scaler.scale_
        yield "add", scaler.min_
        low, high = scaler.feature_range
    else:
        yield "divide", scaler.scale_
    if getattr(scaler, "clip", False):
        yield "maximum", np.full(scaler.n_features_in_, low)
        yield "minimum", np.full(scaler.n_features_in_, high)
