"""Columns of pandas categories, which a booster reads as their codes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.registry import Transformed
from doorkeep.models.tabular.importing.transformers.encoders import category_table
from doorkeep.models.tabular.runtime.compose import Chain, Concatenate, Select
from doorkeep.models.tabular.runtime.encoders import Lookup
from doorkeep.models.tabular.runtime.impute import Impute
from doorkeep.models.tabular.runtime.section import Step


def as_codes(
    features: Features, categories: Mapping[int, Sequence[Any]], *, refuses_others: bool
) -> Transformed:
    """Replace the features at those positions. A gap, or an unseen category, becomes NaN."""
    if not categories:
        return Transformed([], features)
    items, order = list(features), np.arange(len(features), dtype=np.int32)
    all_keys, tables = [], []
    for index, (position, own) in enumerate(categories.items()):
        codes = np.array([*range(len(own)), np.nan, np.nan])[:, np.newaxis]
        column = items[position].column
        keys, table, items[position] = category_table(
            items[position], [*own, np.nan], codes, refuses_others=refuses_others
        )
        if column:
            column.pandas_categories = own
        order[position] = len(features) + index
        all_keys.append(keys)
        tables.append(table)
    select = Select(np.array(list(categories), np.int32))
    lookup = Chain((select, Lookup(tuple(all_keys), tuple(tables))))
    return Transformed([Concatenate((Chain(()), lookup)), Select(order)], features.replaced(items))


def as_missing(features: Features, value: float, positions: Sequence[int] | None = None) -> Step:
    """`value` counts as missing, in every feature or at those positions."""
    markers = np.full(len(features), value if positions is None else np.nan)
    markers[list(positions or ())] = value
    for feature in features if positions is None else features.selected(positions):
        if feature.is_portable:
            feature.probe_at(np.array([value]))
    return Impute(markers, np.array([np.nan]))
