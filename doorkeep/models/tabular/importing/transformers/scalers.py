"""The scalers, as the same operations in the same order, so that rounding is the same too."""

from collections.abc import Iterator, Sequence
from functools import cache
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
from doorkeep.models.tabular.importing.features import Features, Link
from doorkeep.models.tabular.importing.registry import Transformed, transformer
from doorkeep.models.tabular.runtime.scaling import Normalize, Operation, Scaling

SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)


@transformer(*SCALERS)
def _scaler(fitted: Any, features: Features) -> Transformed:
    steps = on_float32 = scaling_of(fitted, is_sparse=features.is_sparse)
    if type(fitted) is StandardScaler and not features.is_sparse and _rounds_its_statistics():
        on_float32 = list(map(rounded, steps))
    learnt = getattr(fitted, "center_", fitted.scale_)
    result = scaled(features.as_one_array(np.asarray(learnt).dtype), steps, on_float32)
    for feature in result:
        feature.probe_around()
    return Transformed(result.rounding(on_float32 if result.is_float32 else steps), result)


@cache
def _rounds_its_statistics() -> bool:
    """Whether StandardScaler does so for float32 input, which depends on the release."""
    rows = np.array([[0.1], [0.2], [0.4]], np.float32)
    scaler = StandardScaler(with_std=False).fit(rows)
    return bool((scaler.transform(rows) == rows - scaler.mean_.astype(np.float32)).all())


@transformer(Normalizer)
def _normalizer(fitted: Any, features: Features) -> Transformed:
    smallest = 0.0 if features.is_sparse else 10 * float(np.finfo(float).eps)
    result = features.summed(len(features), is_sparse=features.is_sparse)
    return Transformed([features.range_check(), Normalize(fitted.norm, smallest)], result)


def scaling_of(scaler: Any, *, is_sparse: bool = False) -> list[Scaling]:
    steps = [
        Scaling("multiply", np.array(1 / operand, float))
        if is_sparse and name == "divide"
        else Scaling(name, np.array(operand, float))
        for name, operand in _operations(scaler)
    ]
    if not all(np.isfinite(step.operand).all() for step in steps):
        raise DoorkeepError(
            f"{type(scaler).__name__} holds NaN or infinity, as it does for a column without "
            "values. Check its data and fit it again."
        )
    return steps


def rounded(step: Scaling) -> Scaling:
    return Scaling(step.operation, step.operand.astype(np.float32))


def scaled(features: Features, steps: Sequence[Scaling], on_float32: Sequence[Scaling]) -> Features:
    features.require_numbers()
    for step, other in zip(steps, on_float32, strict=True):
        if inverse := step.inverse():
            features = features.replaced(
                feature.mapped(_link((step, other, inverse), at)) if feature.column else feature
                for at, feature in enumerate(features)
            )
    return features


def _link(steps: Sequence[Scaling], position: int) -> Link:
    step, other, inverse = (Scaling(s.operation, s.operand[position : position + 1]) for s in steps)
    return Link(step, other, inverse)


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
