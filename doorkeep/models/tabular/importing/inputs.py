"""What the steps of a model show about each of its input columns."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.encoding import UNSEEN
from doorkeep.models.tabular.info import Column, ColumnType, Label
from doorkeep.models.tabular.runtime.section import Array

_LARGEST_EXACT_INTEGER = 2**53


@dataclass(eq=False)
class Input:
    """Converters fill this in. `earlier` is what a first pass over the whole model found."""

    position: int
    name: str | None
    declared_type: ColumnType | None
    earlier: "Input | None" = None
    is_number: bool = False
    is_text: bool = False
    is_encoded: bool = False
    is_tested_for_gaps: bool = False
    nullable: bool = True
    null_is_unseen: bool = False
    accepts_unseen: bool = True
    known: dict[Label, None] = field(default_factory=dict)
    # What every step that refuses unknown categories knows, and what an imputer takes for a gap.
    allowed: set[Label] | None = None
    markers: set[Label] = field(default_factory=set)
    # How the original wants the column: gaps as None, a pandas category, or not as floats.
    gaps_are_none: bool = False
    pandas_categories: Sequence[Label] | None = None
    keeps_booleans: bool = False
    keeps_integers: bool = False
    # Values at which the model's answer is likely to change.
    probes: list[Array] = field(default_factory=list)

    def __post_init__(self) -> None:
        categories = (self.earlier and self.earlier.column().categories) or ()
        self._codes = {category: float(code) for code, category in enumerate(categories)}
        if self.earlier:
            self.gaps_are_none, self.is_text = self.earlier.gaps_are_none, self.earlier.is_text

    def __str__(self) -> str:
        return f"Column {self.position}" if self.name is None else f"Column '{self.name}'"

    @property
    def may_be_string(self) -> bool:
        return self.declared_type in (None, "string")

    def code(self, value: Any) -> float:
        """What stands for `value` in the encoded rows."""
        if isinstance(value, str):
            return self._codes.get(value, UNSEEN)
        return math.nan if is_gap(value) else float(value)

    def learn(self, categories: Iterable[Any], *, refuses_others: bool) -> None:
        labels = [self._label(category) for category in categories if not is_gap(category)]
        self.is_encoded = True
        self.known |= dict.fromkeys(labels)
        if refuses_others:
            self.accepts_unseen = False
            self.allowed = set(labels) if self.allowed is None else self.allowed & set(labels)

    def column(self) -> Column:
        is_read = self.is_number or self.is_text or self.is_tested_for_gaps
        if not (is_read or self.is_encoded):
            # Where nothing shows its type, a string can hold anything.
            return Column(self.name, self.declared_type or "string", nullable=True, ignored=True)
        categories = [c for c in self.known if self.allowed is None or c in self.allowed]
        kind = self._type()
        if categories:
            markers = (m for m in self.markers if isinstance(m, str) == (kind == "string"))
            categories += sorted(set(markers) - set(categories), key=str)
        if kind == "boolean":
            categories = list(map(bool, categories))
        return Column(
            self.name,
            kind,
            self.nullable,
            tuple(categories) or None,
            accepts_unseen=bool(categories) and self.accepts_unseen,
            null_is_unseen=bool(categories) and self.nullable and self.null_is_unseen,
        )

    def _type(self) -> ColumnType:
        strings = [isinstance(category, str) for category in self.known]
        uses = [self.is_text, any(strings), self.is_number or not all(strings)]
        if sum(uses) > 1:
            raise DoorkeepError(
                f"{self} is used in more than one way, of free text, named categories and "
                "numbers. Give each use a column of its own, and fit the model again."
            )
        if self.is_text or any(strings):
            return "string"
        was_boolean = self.declared_type == "boolean" and self.known.keys() <= {0, 1}
        return "boolean" if was_boolean or self.has_boolean_categories else "number"

    @property
    def has_boolean_categories(self) -> bool:
        return bool(self.known) and all(isinstance(category, bool) for category in self.known)

    def _label(self, category: Any) -> Label:
        label = as_label(category)
        if label is None or (not isinstance(label, str) and abs(label) > _LARGEST_EXACT_INTEGER):
            raise DoorkeepError(
                f"{self} has a category of type {type(category).__name__} that JSON cannot carry "
                "exactly. Turn the column into strings, and fit the model again."
            )
        return label


@dataclass(eq=False)
class Inputs:
    """All the columns, and what else converters find out about the model as a whole."""

    columns: list[Input]
    computes_in_float32: bool = False
    has_float32_weights: bool = False
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def is_gap(value: Any) -> bool:
    """None, NaN, or pandas.NA, which compares with nothing."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_label(value: Any) -> Label | None:
    """The plain Python value, if JSON has a type for it."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    return value if type(value) in (str, int, float, bool) else None
