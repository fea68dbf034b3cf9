"""SimpleImputer and MissingIndicator."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.impute import MissingIndicator, SimpleImputer

from doorkeep.models.tabular.importing.features import Feature, Features
from doorkeep.models.tabular.importing.inputs import is_gap
from doorkeep.models.tabular.importing.registry import Transformed, Unsupported, transformer
from doorkeep.models.tabular.importing.transformers.compose import selection
from doorkeep.models.tabular.runtime import impute
from doorkeep.models.tabular.runtime.compose import Chain, Concatenate, Select
from doorkeep.models.tabular.runtime.section import Array, Step

_NEVER = math.inf  # a marker that no value equals


@transformer(SimpleImputer)
def _simple_imputer(fitted: Any, features: Features) -> Transformed:
    if fitted.strategy in ("mean", "median"):
        features.require_numbers()
    # Its `statistics_` are float64 whatever it was fitted on.
    features = features.as_one_array(getattr(fitted, "_fit_dtype", np.float64))
    markers = _markers(fitted.missing_values, features)
    # A column that had no values at all is dropped.
    kept = [
        i for i, fill in enumerate(fitted.statistics_) if fitted.keep_empty_features or fill == fill
    ]
    statistics = fitted.statistics_[kept]
    fills = statistics.astype(getattr(fitted, "_fill_dtype", statistics.dtype)).tolist()
    steps, result = selection(features, kept) if len(kept) < len(features) else ([], features)
    codes = np.array(list(map(_code, result, fills)), float)
    result = result.replaced(map(_filled, result, markers[kept], fills))
    if features.has_text:
        if len(features) > 1 or fitted.add_indicator or not is_gap(fitted.missing_values):
            raise Unsupported("a SimpleImputer that does more than fill one column of text")
        return Transformed([], result)
    steps += features.rounding([impute.Impute(markers[kept], codes)])
    if not fitted.add_indicator or not len(fitted.indicator_.features_):
        return Transformed(steps, result)
    indicator, flags = _indicator(fitted.indicator_, features, markers)
    both = Concatenate((Chain(tuple(steps)), Chain(tuple(indicator))))
    return Transformed([both], result.replaced([*result, *flags]).in_common_type())


@transformer(MissingIndicator)
def _missing_indicator(fitted: Any, features: Features) -> Transformed:
    markers = _markers(fitted.missing_values, features)
    if fitted.features == "missing-only" and fitted.error_on_new:
        if not is_gap(fitted.missing_values):
            raise Unsupported("a MissingIndicator with a marker of its own and error_on_new")
        features.selected(np.setdiff1d(range(len(features)), fitted.features_)).require_complete()
    return _indicator(fitted, features, markers)


def _indicator(fitted: Any, features: Features, markers: Array) -> Transformed:
    positions = np.array(fitted.features_, np.int32)
    for feature in features.selected(positions):
        if feature.column:
            feature.column.is_tested_for_gaps = True
    steps: list[Step] = [Select(positions), impute.MissingIndicator(markers[positions])]
    flag = Feature(codes=frozenset([0, 1]), dtype=bool)
    return Transformed(steps, features.replaced([flag] * len(positions)))


def _markers(missing: Any, features: Features) -> Array:
    if not is_gap(missing):
        features.require_complete()
    markers = [_marker(missing, feature) for feature in features]
    return np.array(markers, np.float32 if features.is_float32 else float).astype(float)


def _marker(missing: Any, feature: Feature) -> float:
    column = feature.column if feature.is_cell else None
    if column is None:
        return _NEVER if missing is None or isinstance(missing, str) else _code(feature, missing)
    if missing is None:
        column.gaps_are_none = True
    elif not is_gap(missing):
        column.markers.add(missing.item() if isinstance(missing, np.generic) else missing)
        if not isinstance(missing, str):
            feature.probe_at(np.array([missing], float))
    elif isinstance(missing, float) and column.gaps_are_none:
        # It looks for NaN and lets None by, so the encoder after it has learnt None as a category.
        return _NEVER
    code = column.code(missing)
    return _NEVER if math.isinf(code) else code


def _code(feature: Feature, value: Any) -> float:
    if feature.is_cell and feature.column:
        return feature.column.code(value)
    return math.nan if is_gap(value) else float(value)


def _filled(feature: Feature, marker: float, fill: Any) -> Feature:
    if not math.isnan(marker) or is_gap(fill) or feature.fill is not None:
        return feature
    codes = feature.codes | {fill} if feature.codes and feature.gaps else feature.codes
    return replace(feature, gaps=frozenset(), fill=fill, codes=codes)
