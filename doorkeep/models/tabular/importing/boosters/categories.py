"""Columns of pandas categories, which a booster reads as their codes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.registry import Transformed
from doorkeep.models.tabular.importing.transformers.compose import only_at
from doorkeep.models.tabular.importing.transformers.encoders import category_table
from doorkeep.models.tabular.runtime.encoders import Lookup
from doorkeep.models.tabular.runtime.impute import Impute
from doorkeep.models.tabular.runtime.section import Step


def as_codes(
    features: Features, categories: Mapping[int, Sequence[Any]], *, refuses_others: bool
) -> Transformed:
    """Replace the features at those positions. A gap, or an unseen category, becomes NaN."""
    items, all_keys, tables = list(features), [], []
    for position, own in categories.items():
        codes = np.array([*range(len(own)), np.nan, np.nan])[:, np.newaxis]
        column = items[position].column
        keys, table, items[position] = category_table(
            items[position], [*own, np.nan], codes, refuses_others=refuses_others
        )
        if column:
            column.pandas_categories = own
        all_keys.append(keys)
        tables.append(table)
    lookup = Lookup(tuple(all_keys), tuple(tables))
    return Transformed(only_at(features, list(categories), [lookup]), features.replaced(items))


def as_missing(features: Features, value: float, positions: Sequence[int] | None = None) -> Step:
    """`value` counts as missing, in every feature or at those positions."""
    markers = np.full(len(features), value if positions is None else np.nan)
    markers[list(positions or ())] = value
    for feature in features if positions is None else features.selected(positions):
        if feature.is_portable:
            feature.probe_at(np.array([value]))
    return Impute(markers, np.array([np.nan]))
