"""The names of a CatBoost model's categories. It keeps only hashes, so a sample gives them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from doorkeep.models.tabular.importing.boosters.catboost_counts import CountTable
from doorkeep.models.tabular.importing.features import Feature, Features
from doorkeep.models.tabular.importing.inputs import Observed
from doorkeep.models.tabular.importing.registry import Unsupported
from doorkeep.models.tabular.info import Label
from doorkeep.models.tabular.runtime.section import Array
from doorkeep.tables.cells import BOOLEANS, is_missing, whole_numbers

Hashes = dict[Label, int]

_MAX_COMBINATIONS = 10_000_000


class Categories:
    """Categorical features are numbered apart from the others, as CatBoost numbers them."""

    def __init__(self, features: Features, positions: Sequence[int]) -> None:
        self.features = features.selected(positions)
        self._readings = [*map(self._readings_of, self.features)]

    def spellings(self) -> list[str]:
        labels = (label for own in self._readings for reading in own for label in reading)
        return list(dict.fromkeys(map(_spelled, labels)))

    def identify(self, info: Mapping[str, Any], tables: Sequence[CountTable]) -> dict[int, Hashes]:
        """The categories of each feature that the trees use. Every hash must have its name."""
        listed = info.get("cat_features_hash", ())
        hashes = {each["value"]: int(np.int64(each["hash"]).astype(np.int32)) for each in listed}
        found = {}
        for number, described in enumerate(info.get("categorical_features", ())):
            singled_out = described.get("values", ())
            if singled_out or any(number in table.features for table in tables):
                alone = [table for table in tables if table.features == [number]]
                readings = [{c: hashes[_spelled(c)] for c in own} for own in self._readings[number]]
                found[number] = self._best(number, readings, singled_out, alone[:1])
        complete = {table.features[0] for table in tables if len(table.features) == 1}
        for table in tables:
            if doubtful := [n for n in table.features if n is not None and n not in complete]:
                self._require_combinations(doubtful[0], table, found)
        return found

    def _readings_of(self, feature: Feature) -> list[list[Label]]:
        """A file does not say whether its 1 or True was a string when the model was fitted."""
        if feature.codes is not None:
            return [sorted(map(int, feature.codes))]
        sampled = feature.column.declared if feature.column else None
        if not feature.is_cell:
            raise self._refusal("categories that are computed by an earlier step")
        if not isinstance(sampled, Observed) or sampled.values is None:
            raise self._refusal(
                "CatBoost's categories without a sample, since it keeps only hashes of their names",
                "Give --sample, or sample= in Python, with the table that it was fitted on.",
            )
        values = list(dict.fromkeys(sampled.values()))
        texts = [str(value) for value in values if not is_missing(str(value))]
        readings: list[Sequence[Label]] = [[*map(str, values)]]
        if sampled.type == "boolean":
            readings.insert(0, sorted(BOOLEANS.values()))
        elif sampled.type == "number":
            readings.insert(0, whole_numbers([text.removesuffix(".0") for text in texts]))
        fill = [] if feature.fill is None else [feature.fill]
        return [[*dict.fromkeys([*sorted(reading), *fill])] for reading in readings]

    def _best(
        self,
        number: int,
        readings: Sequence[Hashes],
        singled_out: Iterable[int],
        alone: Sequence[CountTable],
    ) -> Hashes:
        """`alone` has the table that lists all the feature's categories, if there is one."""

        def lacking(reading: Hashes) -> int:
            if alone:
                return _lacking(alone[0], [_array(reading)])
            return len(set(singled_out) - set(reading.values()))

        best = min(readings, key=lacking)
        if count := lacking(best):
            raise self._incomplete(number, f"{count:,} of the categories")
        if not alone:
            return best
        is_known = np.isin(alone[0].keys_for([_array(best)]), alone[0].keys)
        fill = self.features.items[number].fill
        return {c: best[c] for c, known in zip(best, is_known, strict=True) if known or c == fill}

    def _require_combinations(
        self, number: int, table: CountTable, found: dict[int, Hashes]
    ) -> None:
        options = [np.arange(2) if n is None else _array(found[n]) for n in table.features]
        if math.prod(map(len, options)) > _MAX_COMBINATIONS:
            raise self._refusal(
                "CatBoost with more combinations of categories than can be checked",
                "Fit it with max_ctr_complexity=1.",
            )
        if _lacking(table, options):
            raise self._incomplete(number, "some of the categories")

    def _incomplete(self, number: int, what: str) -> Unsupported:
        column = self.features.items[number].column
        return self._refusal(
            f"CatBoost's categories with this sample. {column or 'A column'} lacks {what} that the "
            "model knows",
            "Give the whole table as it was given to fit(), with whatever stood for a gap.",
        )

    def _refusal(self, what: str, advice: str = "") -> Unsupported:
        mark_as_strings(self.features)
        return Unsupported(what, advice)


def mark_as_strings(features: Features) -> None:
    """Which `native=True` needs to know of a model that is refused."""
    for feature in features:
        if feature.is_cell and feature.column and feature.column.may_be_string:
            feature.column.is_text = True


def _spelled(label: Label) -> str:
    return label if isinstance(label, str) else str(int(label))


def _array(hashes: Hashes) -> Array:
    return np.array([*hashes.values()], np.int64)


def _lacking(table: CountTable, options: Sequence[Array]) -> int:
    return int(np.count_nonzero(~np.isin(table.keys, table.keys_for(options))))
