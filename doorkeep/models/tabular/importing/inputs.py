"""What the steps of a model show about each of its input columns."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.encoding import UNSEEN
from doorkeep.models.tabular.info import Column, ColumnType, Label
from doorkeep.models.tabular.runtime.section import Array

_LARGEST_EXACT_INTEGER = 2**53

# "rounded" stands for float32 values in a column on which the original computes in float64.
Precision = Literal["float64", "rounded", "float32"]


class Observed(Column, frozen=True):
    """A column of a sample, with what else that shows."""

    dtype: str = "float64"  # numpy's name
    # Gives its values. Those of a file are spelled as they are there.
    values: Callable[[], Iterable[Label]] | None = None


@dataclass(eq=False)
class Input:
    """Converters fill this in. `earlier` is what a first pass over the whole model found."""

    position: int
    name: str | None
    declared: Column | None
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
    precision: Precision = "float64"
    # What thresholds say for each way of computing in float32, and whether a step rules that out.
    gains: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    needs_float64: bool = False

    def __post_init__(self) -> None:
        self.declared_type = self.declared.type if self.declared else None
        categories = (self.earlier and self.earlier.column().categories) or ()
        self._codes = {category: float(code) for code, category in enumerate(categories)}
        if self.earlier:
            self.gaps_are_none, self.is_text = self.earlier.gaps_are_none, self.earlier.is_text
            self.precision = self.earlier.precision
        elif self.dtype == np.float32:
            self.precision = "float32"

    def __str__(self) -> str:
        return f"Column {self.position}" if self.name is None else f"Column '{self.name}'"

    @property
    def dtype(self) -> np.dtype[Any]:
        """As a sample has it, until a first pass has settled the precision."""
        if self.earlier is None and isinstance(self.declared, Observed):
            return np.dtype(self.declared.dtype)
        return np.dtype(np.float32 if self.earlier and self.precision == "float32" else float)

    @property
    def needs_second_pass(self) -> bool:
        is_plain = self.precision == "float64" and self.dtype == np.float64
        return bool(self.known) or self.is_text or self.gaps_are_none or not is_plain

    @property
    def holds_strings(self) -> bool:
        return self.is_text or any(isinstance(category, str) for category in self.known)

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
        if self.holds_strings:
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
    has_trees: bool = False
    has_ranks: bool = False
    # The columns that each step computes on as one array, and so in one precision.
    groups: list[list[Input]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_settled(self) -> bool:
        """Whether a first pass has been made."""
        return any(column.earlier for column in self.columns[:1])

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def narrow_type(name: str) -> str:
    """numpy's name for a type of pandas, Arrow or MLflow that float32 holds. Else float64."""
    name = name.lower().removesuffix("[pyarrow]")
    name = {"float": "float32", "boolean": "bool"}.get(name, name)
    return name if name in ("float32", "bool", "int8", "int16", "uint8", "uint16") else "float64"


def is_gap(value: Any) -> bool:
    """None, NaN, or pandas.NA, which compares with nothing."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_label(value: Any) -> Label | None:
    """The plain Python value, if JSON has a type for it."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    return value if type(value) in (str, int, float, bool) else None
