"""Typed cells as the matrix that a model's first step takes.

A number is itself, a boolean 0 or 1, a string its position among the column's categories, and a
missing value NaN. Only free text stays as it is, which makes the matrix one of objects.
"""

import math
from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.info import Cell, Column
from doorkeep.models.tabular.runtime.section import Array

# Stands for any string that is not among the categories. No cell can be infinite.
UNSEEN = -math.inf
_UNKNOWN_CATEGORY = "is not one of the categories that the model was fitted on"


class InvalidCell(DoorkeepError, ValueError):
    """`problem` completes a sentence about the cell, and never repeats its value."""

    def __init__(self, row: int, position: int, column: Column, problem: str) -> None:
        name = position if column.name is None else f"'{column.name}'"
        super().__init__(f"Column {name} of row {row} {problem}.")
        self.in_short = f"column {name} {problem}"
        self.row, self.position, self.problem = row, position, problem


class Encoded(NamedTuple):
    values: Array
    # The row and column of each category that the model accepts but never saw, in that order.
    unseen: list[tuple[int, int]]


class RowEncoder:
    def __init__(self, columns: Sequence[Column], *, keeps_cells: bool = False) -> None:
        """With `keeps_cells` the rows are only checked, and stay as they are."""
        self._columns, self._keeps_cells = columns, keeps_cells
        placed = list(enumerate(columns))
        self._codes = {at: _codes(column) for at, column in placed if column.categories}
        self._texts = [at for at, column in placed if column.is_text]
        self._ignored = [at for at, column in placed if column.ignored]

    def encode(self, by_column: Sequence[Sequence[Cell]]) -> Encoded:
        """Takes each column's cells, which are of its type, or None where it is nullable."""
        encoded, unseen = list(by_column), list[tuple[int, int]]()
        for position, codes in self._codes.items():
            encoded[position] = coded = list(map(codes.get, by_column[position], repeat(UNSEEN)))
            if UNSEEN in coded:
                unseen += self._resolve_unseen(position, by_column[position], coded)
        for position in self._ignored + self._texts:
            encoded[position] = [0.0] * len(by_column[position])
        values = np.array(by_column, object) if self._keeps_cells else np.array(encoded, np.float64)
        if self._texts:
            values = values.astype(object)
            values[self._texts] = np.array([by_column[at] for at in self._texts], object)
        return Encoded(np.ascontiguousarray(values.T), sorted(unseen))

    def decode(self, values: Array) -> list[list[Cell]]:
        """Each column's cells again. An unseen string comes back as one that is made up."""
        return list(map(_decoded, self._columns, values.T.tolist()))

    def _resolve_unseen(
        self, position: int, cells: Sequence[Any], coded: list[float]
    ) -> list[tuple[int, int]]:
        column = self._columns[position]
        rows = [row for row, code in enumerate(coded) if code == UNSEEN]
        for row in rows:
            if cells[row] is None:
                coded[row] = math.nan
            elif not column.accepts_unseen:
                raise InvalidCell(row, position, column, _UNKNOWN_CATEGORY)
            elif column.type != "string":
                coded[row] = float(cells[row])
        return [(row, position) for row in rows]


def unseen_value(categories: Sequence[Any]) -> Any:
    """A value of the categories' kind that is not one of them."""
    if any(isinstance(category, str) for category in categories):
        return max((c for c in categories if isinstance(c, str)), key=len) + "?"
    return 2 * max((abs(c) for c in categories if c is not None and c == c), default=0) + 1


def _codes(column: Column) -> dict[Cell, float]:
    codes: dict[Cell, float] = {
        category: float(index if isinstance(category, str) else category)
        for index, category in enumerate(column.categories or ())
    }
    return codes if column.null_is_unseen else codes | {None: math.nan}


def _decoded(column: Column, values: list[Any]) -> list[Cell]:
    if column.type == "string" and column.categories:
        strings: dict[float, Cell] = dict(enumerate(column.categories))
        strings[UNSEEN] = unseen_value(column.categories)
        return list(map(strings.get, values))
    kind = bool if column.type == "boolean" else lambda value: value
    return [None if value != value else kind(value) for value in values]
