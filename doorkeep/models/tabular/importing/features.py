"""The columns of the matrix between two steps, each traced back to the caller's cells."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from doorkeep.models.tabular.importing.inputs import Input, Inputs
from doorkeep.models.tabular.runtime.functions import RangeCheck
from doorkeep.models.tabular.runtime.section import Array

# Near the centre, typical, and far enough out to meet a clip.
_SPREADS = (0.1, 1.0, 3.0)
_TYPICAL_VALUES = 96


class Gap(NamedTuple):
    """A kind of cell that has become NaN on the way to a feature."""

    column: Input
    cause: Literal["null", "unseen"]


@dataclass(frozen=True, eq=False)
class Feature:
    # The one input that it is a function of, if any, and the way back to that input's values.
    column: Input | None = None
    undo: tuple[Callable[[Array], Array], ...] = ()
    # Whether it still holds the caller's cell, or for a missing one an imputer's `fill`.
    is_cell: bool = False
    fill: Any = None
    # Every number that it can be, if it is a code from an encoder or an indicator of gaps.
    codes: frozenset[float] | None = None
    # Whether every machine computes it to the same last bit, which `log` and the like do not.
    is_portable: bool = True
    gaps: frozenset[Gap] = frozenset()

    def mapped(self, undo: Callable[[Array], Array], *, is_portable: bool = True) -> "Feature":
        """After an element-wise function, which keeps NaN."""
        portable = self.is_portable and is_portable
        return Feature(self.column, (undo, *self.undo), is_portable=portable, gaps=self.gaps)

    def probe_at(self, values: Array) -> None:
        """Have the proof use the cells for which this feature takes `values`."""
        if self.column is not None:
            with np.errstate(all="ignore"):
                for undo in self.undo:
                    values = undo(values)
            self.column.probes.append(values[np.isfinite(values)])

    def probe_around(self, centre: float = 0, spread: float = 1) -> None:
        if self.column is not None:
            noise = np.random.default_rng(self.column.position).standard_normal(_TYPICAL_VALUES)
            self.probe_at(centre + spread * noise * np.resize(_SPREADS, _TYPICAL_VALUES))


@dataclass(frozen=True, eq=False)
class Features:
    inputs: Inputs
    items: Sequence[Feature]
    # Whether the original holds them in a sparse matrix, for which some steps compute otherwise.
    is_sparse: bool = False

    @classmethod
    def of(cls, inputs: Inputs) -> "Features":
        cells = [
            Feature(column, is_cell=True, gaps=frozenset([Gap(column, "null")]))
            for column in inputs.columns
        ]
        return cls(inputs, cells)

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Feature]:
        return iter(self.items)

    @property
    def has_text(self) -> bool:
        return any(each.is_cell and each.column and each.column.is_text for each in self)

    def replaced(self, items: Iterable[Feature]) -> "Features":
        return replace(self, items=list(items))

    def selected(self, positions: Iterable[int]) -> "Features":
        return self.replaced(self.items[position] for position in positions)

    def mixed(self, width: int, *, is_sparse: bool = False) -> "Features":
        """After a step whose every output depends on several inputs, or on categories."""
        return Features(self.inputs, [Feature()] * width, is_sparse)

    def require_numbers(self) -> None:
        for feature in self:
            if feature.is_cell and feature.column:
                feature.column.is_number = True

    def require_complete(self) -> None:
        """The next step raises for NaN, so cells that lead to one must be refused."""
        for column, cause in {gap for feature in self for gap in feature.gaps}:
            if cause == "null":
                column.nullable = False
            else:
                column.accepts_unseen = False

    def range_check(self, dtype: Any = np.float64, *, allow_nan: bool = False) -> RangeCheck:
        """For a step that raises for infinity or NaN, which a function before it can give."""
        self.require_numbers()
        if not allow_nan:
            self.require_complete()
        return RangeCheck(float(np.finfo(dtype).max), allow_nan)
