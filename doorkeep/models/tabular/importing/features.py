"""The columns of the matrix between two steps, each traced back to the caller's cells."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from doorkeep.models.tabular.importing.inputs import Input, Inputs
from doorkeep.models.tabular.runtime.compose import Chain
from doorkeep.models.tabular.runtime.functions import InFloat32, RangeCheck
from doorkeep.models.tabular.runtime.section import Array, Step

# Near the centre, typical, and far enough out to meet a clip.
_SPREADS = (0.1, 1.0, 3.0)
_TYPICAL_VALUES = 96
# How far a probe keeps, relative to its size, from where float32's last bit depends on the machine.
_FLOAT32_MARGIN = 3e-5


class Gap(NamedTuple):
    """A kind of cell that has become NaN on the way to a feature."""

    column: Input
    cause: Literal["null", "unseen"]


class Link(NamedTuple):
    """An element-wise step for one column, as the original applies it to float64 and to float32."""

    step: Step
    on_float32: Step
    inverse: Step
    # Whether a column of a DataFrame keeps its own type in it, beside columns of another.
    keeps_type: bool = False


@dataclass(frozen=True, eq=False)
class Feature:
    # The one input that it is a function of, if any, and the way from that input's values.
    column: Input | None = None
    path: tuple[Link, ...] = ()
    # Whether it still holds the caller's cell, or for a missing one an imputer's `fill`.
    is_cell: bool = False
    fill: Any = None
    # Every number that it can be, if it is a code from an encoder or an indicator of gaps.
    codes: frozenset[float] | None = None
    # Whether every machine computes it to the same last bit, which `log` and the like do not.
    is_portable: bool = True
    # Whether the original rounds it otherwise than we do, even on this machine.
    is_approximate: bool = False
    gaps: frozenset[Gap] = frozenset()
    dtype: Any = np.float64  # as the original holds it

    def mapped(self, link: Link, *, is_portable: bool = True) -> "Feature":
        """After an element-wise function, which keeps NaN."""
        path, portable = (*self.path, link), self.is_portable and is_portable
        return replace(self, path=path, is_cell=False, fill=None, codes=None, is_portable=portable)

    def cells_for(self, values: Array) -> Array:
        back = Chain(tuple(link.inverse for link in reversed(self.path)))
        with np.errstate(all="ignore"):
            return back(values[:, np.newaxis]).ravel()

    def probe_at(self, values: Array) -> None:
        """Have the proof use the cells for which this feature takes `values`."""
        if self.column is None:
            return
        cells = self.cells_for(values)
        if self.column.precision != "float64":
            share = np.finfo(np.float32).eps if self.is_portable else _FLOAT32_MARGIN
            beside = [cells * (1 - share), cells * (1 + share)]
            cells = np.concatenate([cells, *beside] if self.is_portable else beside)
        self.column.probes.append(cells[np.isfinite(cells)])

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
            Feature(column, is_cell=True, gaps=frozenset([Gap(column, "null")]), dtype=column.dtype)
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

    def mixed(self, width: int, *, is_sparse: bool = False, dtype: Any = np.float64) -> "Features":
        """After a step whose every output depends on several inputs, or on categories."""
        return Features(self.inputs, [Feature(dtype=dtype)] * width, is_sparse)

    @property
    def is_float32(self) -> bool:
        """Whether numpy makes them one array of that type, as it does with small integers too."""
        return bool(np.result_type(*{feature.dtype for feature in self} or [float]) == np.float32)

    def as_one_array(self, fitted_on: Any = np.float64) -> "Features":
        """As a step takes them. `fitted_on` is the type that it learnt from, if it shows that."""
        columns = [feature.column for feature in self if feature.column]
        self.inputs.groups.append(columns)
        if (self.is_float32 or fitted_on == np.float32) and not self.inputs.is_settled:
            for column in columns:
                column.precision = "float32"
        return self.in_common_type()

    def in_common_type(self) -> "Features":
        dtype = np.float32 if self.is_float32 else np.float64
        return self.replaced(f if f.dtype == dtype else replace(f, dtype=dtype) for f in self)

    def rounding(self, steps: Sequence[Step]) -> list[Step]:
        """`steps`, in the precision in which the original computes on these features."""
        return [InFloat32(tuple(steps))] if self.is_float32 else list(steps)

    def summed(self, width: int, *, is_sparse: bool = False) -> "Features":
        """After sums of products, whose order in the original changes with the number of rows."""
        for feature in self:
            if feature.column:
                feature.column.needs_float64 = True
        return Features(self.inputs, [Feature(is_approximate=True)] * width, is_sparse)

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
