"""OneHotEncoder, OrdinalEncoder and TargetEncoder.

Their options are many, so each encoder is asked what it makes of every category, and the answers
become a table.
"""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from doorkeep.models.tabular.encoding import unseen_value
from doorkeep.models.tabular.importing.features import Feature, Features, Gap
from doorkeep.models.tabular.importing.inputs import Input, is_gap
from doorkeep.models.tabular.importing.registry import Transformed, Unsupported, transformer
from doorkeep.models.tabular.runtime.encoders import Lookup, OneHot
from doorkeep.models.tabular.runtime.section import Array


@transformer(OneHotEncoder)
def _one_hot(fitted: Any, features: Features) -> Transformed:
    encoded = _answers(fitted, sparse_output=True).tocsc()
    widths = [_one_hot_width(fitted, index) for index in range(len(features))]
    tables, start = [], 0
    for width in widths:
        rows, columns = encoded[:, start : start + width].nonzero()
        table = np.full((encoded.shape[0], 1), -1, np.int32)
        table[rows, 0] = columns + start
        tables.append(table)
        start += width
    lookup, _ = _lookup(fitted, features, tables)
    result = features.mixed(start, is_sparse=bool(fitted.sparse_output), dtype=fitted.dtype)
    return Transformed([lookup, OneHot(start)], result)


@transformer(OrdinalEncoder, TargetEncoder)
def _to_numbers(fitted: Any, features: Features) -> Transformed:
    tables = np.hsplit(np.array(_answers(fitted), float), len(features))
    lookup, items = _lookup(fitted, features, tables)
    dtype = getattr(fitted, "dtype", np.float64)
    return Transformed(
        [lookup], Features(features.inputs, [replace(f, dtype=dtype) for f in items])
    )


def category_table(
    feature: Feature, categories: Sequence[Any], answers: Array, *, refuses_others: bool
) -> tuple[Array, Array, Feature]:
    """The keys and table of a `Lookup`, and the feature that comes of it.

    `answers` has a row for each category, and a last one for any other value.
    """
    if feature.codes is not None:
        return _table_of_codes(feature, categories, answers, refuses_others)
    column = _column(feature)
    column.learn(categories, refuses_others=refuses_others)
    gap_rows = {c is None: row for row, c in enumerate(categories) if is_gap(c)}
    if list(gap_rows) == [True]:
        column.gaps_are_none = True
    gap_row = gap_rows.get(column.gaps_are_none, -1)
    if gap_row < 0 if feature.gaps else feature.fill not in categories:
        column.null_is_unseen = True
        column.nullable &= not refuses_others
    codes = np.array([column.code(category) for category in categories], float)
    rows = np.flatnonzero(np.isfinite(codes))
    rows = rows[np.argsort(codes[rows])]
    gaps = [Gap(column, "unseen")] if np.isnan(answers[-1]).any() and not refuses_others else []
    null_row = gap_row if feature.gaps else [*categories, feature.fill].index(feature.fill)
    if np.isnan(answers[null_row]).any():
        gaps.append(Gap(column, "null"))
    table = answers[[*rows, -1, gap_row]]
    # If others are refused, their row is never used.
    used = answers[:-1] if refuses_others else answers
    return codes[rows], table, Feature(gaps=frozenset(gaps), codes=_numbers_in(used))


def _table_of_codes(
    feature: Feature, categories: Sequence[Any], answers: Array, refuses_others: bool
) -> tuple[Array, Array, Feature]:
    """For an encoder after another, as when boosting numbers its ordinal codes again."""
    keys = np.array(categories, float)
    gap_row = int(np.isnan(keys).argmax()) if np.isnan(keys).any() else -1
    has_others = not (feature.codes or set()) <= set(keys.tolist())
    if refuses_others and (has_others or (feature.gaps and gap_row < 0)):
        raise Unsupported("an encoder that refuses some codes which an earlier encoder can give")
    rows = np.argsort(keys)[: np.count_nonzero(~np.isnan(keys))]
    table = answers[[*rows, -1, gap_row]]
    gaps = feature.gaps if np.isnan(table[-1]).any() else frozenset()
    return keys[rows], table, Feature(gaps=gaps, codes=_numbers_in(table))


def _numbers_in(table: Array) -> frozenset[float]:
    return frozenset(table[~np.isnan(table)].tolist())


def _column(feature: Feature) -> Input:
    if not feature.is_cell or feature.column is None:
        raise Unsupported(
            "categories that are computed by an earlier step",
            "Only an imputer or an encoder may stand between a column and its encoder.",
        )
    return feature.column


def _lookup(fitted: Any, features: Features, tables: list[Array]) -> tuple[Lookup, list[Feature]]:
    found = [
        category_table(
            feature,
            list(categories),
            table[[*range(len(categories)), -1]],
            refuses_others=_refuses_others(fitted),
        )
        for feature, categories, table in zip(features, fitted.categories_, tables, strict=True)
    ]
    keys, final_tables, _ = zip(*found, strict=True)
    items = [feature for _, table, feature in found for _ in range(table.shape[1])]
    return Lookup(keys, final_tables), items


def _refuses_others(fitted: Any) -> bool:
    return bool(getattr(fitted, "handle_unknown", "ignore") == "error")


def _answers(fitted: Any, **options: Any) -> Any:
    """Its output for each column's categories, in their order. The last row has unknown ones."""
    count = max(map(len, fitted.categories_)) + 1
    rows = np.empty((count, len(fitted.categories_)), object)
    for cells, categories in zip(rows.T, fitted.categories_, strict=True):
        cells[:] = np.resize(categories, count)
        known = [category for category in categories.tolist() if not is_gap(category)]
        if not _refuses_others(fitted) and all(isinstance(c, str | int | float) for c in known):
            cells[-1] = unseen_value(known)
    encoder = copy(fitted)
    vars(encoder).update(options, _sklearn_output_config={"transform": "default"})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return encoder.transform(rows)


def _one_hot_width(fitted: Any, index: int) -> int:
    infrequent = getattr(fitted, "infrequent_categories_", None)
    merged = 0 if infrequent is None or infrequent[index] is None else len(infrequent[index]) - 1
    is_dropped = fitted.drop_idx_ is not None and fitted.drop_idx_[index] is not None
    return len(fitted.categories_[index]) - merged - int(is_dropped)
