"""What CatBoost's trees split on: numbers, tests for one category, and statistics of counts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from doorkeep.models.tabular.importing.boosters.catboost_categories import Categories, Hashes
from doorkeep.models.tabular.importing.boosters.catboost_counts import (
    CountTable,
    count_tables,
    lookup_of,
)
from doorkeep.models.tabular.importing.features import Feature, Features
from doorkeep.models.tabular.importing.thresholds import for_float32_inputs
from doorkeep.models.tabular.importing.transformers.compose import selection
from doorkeep.models.tabular.importing.transformers.encoders import category_table
from doorkeep.models.tabular.runtime.combinations import Exceeds
from doorkeep.models.tabular.runtime.compose import Chain, Concatenate
from doorkeep.models.tabular.runtime.encoders import Lookup
from doorkeep.models.tabular.runtime.section import Array, Step

_NO_HASH = 2**40  # they have 32 bits

# A categorical feature's number, and the hash that a column tests for, or None for its own hash.
_Place = tuple[int, int | None]


class Splits(NamedTuple):
    """By the numbers that the trees give them. A last one stands in for leaves."""

    feature: Array
    threshold: Array
    missing_left: Array


def splits_of(
    model: Mapping[str, Any], features: Features, categories: Categories
) -> tuple[list[Step], Features, Splits]:
    """The steps give the numbers, then hashes and tests of the categories, then the statistics."""
    info, tables = model["features_info"], count_tables(model)
    floats, described = info.get("float_features", ()), info.get("categorical_features", ())
    steps, numbers = selection(features, [each["flat_feature_index"] for each in floats])
    steps = [*(steps if described else ()), numbers.range_check(np.float32, allow_nan=True)]
    _require_categories(categories.features)
    places: dict[_Place, int] = {}
    if known := categories.identify(info, tables):
        tests = [(n, value) for n in known for value in [None, *described[n].get("values", ())]]
        places = {test: len(floats) + at for at, test in enumerate(tests)}
        select, _ = selection(features, [described[n]["flat_feature_index"] for n in known])
        lookup = _lookup(categories.features, known, tests)
        steps = [Concatenate((Chain(tuple(steps)), Chain((*select, lookup))))]
    width = len(floats) + len(places)
    if tables:
        steps.append(Concatenate((Chain(()), _statistics(tables, floats, places))))
    in_turn = [id(statistic) for table in tables for statistic in table.statistics]
    columns = {statistic: width + at for at, statistic in enumerate(in_turn)}
    splits = [
        *(_split(at, border, each) for at, each in enumerate(floats) for border in _borders(each)),
        *(_split(at, 0.5) for (_, value), at in places.items() if value is not None),
        *(_split(columns[id(each)], b) for each in info.get("ctrs", ()) for b in _borders(each)),
        _split(0, 0),
    ]
    computed = [Feature()] * (len(places) + len(columns))
    return steps, numbers.replaced([*numbers, *computed]), _joined(splits)


def _require_categories(features: Features) -> None:
    """It raises for a gap, and for a float, which is what a gap makes of whole numbers."""
    features.require_complete()
    for column in (each.column for each in features if each.is_cell and each.column):
        column.keeps_integers = True
        column.nullable &= column.declared_type == "string"


def _lookup(features: Features, known: Mapping[int, Hashes], tests: Sequence[_Place]) -> Lookup:
    all_keys, tables = [], []
    for number, hashes in known.items():
        own = np.array([*hashes.values(), _NO_HASH], float)
        outputs = [own if value is None else own == value for n, value in tests if n == number]
        keys, table, _ = category_table(
            features.items[number], [*hashes], np.column_stack(outputs), refuses_others=False
        )
        all_keys.append(keys)
        tables.append(table)
    return Lookup(tuple(all_keys), tuple(tables))


def _statistics(
    tables: Sequence[CountTable], floats: Sequence[Any], places: Mapping[_Place, int]
) -> Step:
    conditions: dict[tuple[int, float], int] = {}

    def column(element: Mapping[str, Any]) -> int:
        if element["combination_element"] != "float_feature":
            return places[element["cat_feature_index"], element.get("value")]
        condition = element["float_feature_index"], element["border"]
        return conditions.setdefault(condition, len(floats) + len(places) + len(conditions))

    lookup = lookup_of(tables, [[*map(column, table.elements)] for table in tables])
    if not conditions:
        return lookup
    tests = _joined([_split(at, border, floats[at]) for at, border in conditions])
    exceeds = Exceeds(tests.feature, tests.threshold, ~tests.missing_left)
    return Chain((Concatenate((Chain(()), exceeds)), lookup))


def _borders(described: Mapping[str, Any]) -> Sequence[float]:
    return described.get("borders") or ()


def _split(column: int, border: float, described: Any = None) -> tuple[int, float, bool]:
    return column, border, not described or described["nan_value_treatment"] != "AsTrue"


def _joined(splits: Sequence[tuple[int, float, bool]]) -> Splits:
    feature, border, missing_left = map(np.array, zip(*splits, strict=True))
    return Splits(
        feature, for_float32_inputs(border.astype(np.float32).astype(float)), missing_left
    )
