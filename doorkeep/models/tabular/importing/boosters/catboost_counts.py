"""What CatBoost counted for categories, alone or combined with others and with conditions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from doorkeep.models.tabular.importing.registry import Unsupported
from doorkeep.models.tabular.runtime.combinations import HashedLookup
from doorkeep.models.tabular.runtime.section import Array

_MULTIPLIER = 0x4906BA494954CB65
_EMPTY_SLOT = -1


class CountTable:
    """One combination's counts, and the statistics of them that the trees use."""

    def __init__(self, statistics: Sequence[Any], stored: Mapping[str, Any]) -> None:
        self.statistics, self.elements = statistics, statistics[0]["elements"]
        slots = np.array(stored["hash_map"], object).reshape(-1, stored["hash_stride"])
        keys = np.array([*map(int, slots[:, 0])], np.uint64).view(np.int64)
        self.keys = keys[keys != _EMPTY_SLOT]
        # With a last row for a combination that it never met.
        self._counts = np.pad(slots[keys != _EMPTY_SLOT, 1:].astype(float), ((0, 1), (0, 0)))
        self._denominator = stored["counter_denominator"]
        # Each element in turn makes the key `m * (key + m * element)`, which is linear in them all.
        powers = range(len(self.elements) + 1, 1, -1)
        factors = [pow(_MULTIPLIER, power, 2**64) for power in powers]
        self.factors = np.array(factors, np.uint64).view(np.int64)

    @property
    def features(self) -> list[int | None]:
        """The categorical feature of each element, or None for a condition."""
        return [
            each["cat_feature_index"]
            if each["combination_element"] == "cat_feature_value"
            else None
            for each in self.elements
        ]

    def keys_for(self, options: Sequence[Array]) -> Array:
        """The key of each combination of the elements' `options`."""
        keys = np.zeros(1, np.int64)
        for factor, values in zip(self.factors, options, strict=True):
            keys = np.add.outer(keys, values * factor).ravel()
        return keys

    def numbers(self) -> Array:
        return np.column_stack([*map(self._statistic, self.statistics)])

    def _statistic(self, statistic: Mapping[str, Any]) -> Array:
        part, whole = (np.float32(each) for each in self._fraction(statistic))
        names = "prior_numerator", "prior_denomerator", "shift", "scale"
        above, below, shift, scale = (np.float32(statistic[name]) for name in names)
        return np.asarray(((part + above) / (whole + below) + shift) * scale)

    def _fraction(self, statistic: Mapping[str, Any]) -> tuple[Any, Any]:
        counts, kind, index = self._counts, statistic["ctr_type"], statistic["target_border_idx"]
        if kind == "Borders":
            return counts[:, index + 1 :].sum(axis=1), counts.sum(axis=1)
        if kind == "Buckets":
            return counts[:, index], counts.sum(axis=1)
        if kind in ("Counter", "FeatureFreq"):
            return counts[:, 0], self._denominator
        if kind in ("BinarizedTargetMeanValue", "FloatTargetMeanValue"):
            return counts[:, 0], counts[:, 1]
        raise Unsupported(f"CatBoost with the CTR type {kind}")


def count_tables(model: Mapping[str, Any]) -> list[CountTable]:
    grouped: dict[str, list[Any]] = {}
    for statistic in model["features_info"].get("ctrs", ()):
        grouped.setdefault(statistic["identifier"], []).append(statistic)
    return [CountTable(own, model["ctr_data"][name]) for name, own in grouped.items()]


def lookup_of(tables: Sequence[CountTable], columns: Sequence[Sequence[int]]) -> HashedLookup:
    """Gives each table's statistics in turn. `columns` are where it finds each table's elements."""
    is_used = np.arange(max(map(len, columns))) < np.array([[len(each)] for each in columns])
    sources, factors = np.zeros(is_used.shape, np.int32), np.zeros(is_used.shape, np.int64)
    sources[is_used] = np.concatenate(columns)
    factors[is_used] = np.concatenate([table.factors for table in tables])
    salts = np.random.default_rng(0).integers(0, 2**63, len(tables))
    keys = np.concatenate([table.keys + salt for table, salt in zip(tables, salts, strict=True)])
    numbers = [table.numbers() for table in tables]
    heights, widths = np.array([each.shape for each in numbers]).T
    starts = np.cumsum([0, *widths.repeat(heights)])[:-1]
    last_rows, order = heights.cumsum() - 1, keys.argsort()
    return HashedLookup(
        columns=sources,
        factors=factors,
        salts=salts,
        keys=keys[order],
        starts=np.delete(starts, last_rows)[order],
        defaults=starts[last_rows],
        numbers=np.concatenate([each.ravel() for each in numbers]),
        tables=np.arange(len(tables), dtype=np.int32).repeat(widths),
        places=np.concatenate([np.arange(width, dtype=np.int32) for width in widths]),
    )
