"""Rows that arrive as arrays: one for all of them, or one for each column.

They are checked like a DataFrame's, so NaN is a missing value and a boolean may be 0 or 1.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from doorkeep.models.tabular.encoding import InvalidCell, RowEncoder
from doorkeep.models.tabular.info import Column, ModelInfo
from doorkeep.models.tabular.python_rows import checked_cell
from doorkeep.models.tabular.rows import InvalidRow, Rows
from doorkeep.models.tabular.runtime.section import Array


class ArrayReader:
    """An array holds float64, or Python's strings, numbers, booleans and None."""

    def __init__(self, info: ModelInfo, max_rows: int, encoder: RowEncoder) -> None:
        self.info, self.max_rows = info, max_rows
        self._encoder = encoder
        self._takes_only_numbers = info.takes_only_numbers
        self._nullable = np.array([column.nullable for column in info.columns])

    def from_rows(self, rows: Array) -> Rows:
        if self._takes_only_numbers and _are_valid_numbers(rows, self._nullable):
            return rows, ()
        return self.from_columns(list(rows.T))

    def from_columns(self, columns: Sequence[Array]) -> Rows:
        try:
            return self._encoder.encode(
                list(map(_checked, columns, range(len(columns)), self.info.columns))
            )
        except InvalidCell as error:
            raise InvalidRow(error.row, f"is invalid: {error.in_short}") from None


def _are_valid_numbers(cells: Array, nullable: Array | bool) -> bool:
    if cells.dtype == object:
        return False
    finite = np.isfinite(cells)
    return bool(finite.all() or (finite | (np.isnan(cells) & nullable)).all())


def _checked(cells: Array, position: int, column: Column) -> Any:
    """A column that is plainly right is not gone through cell by cell."""
    if column.ignored:
        return [None] * len(cells)
    if column.type == "string":
        if set(map(type, cells)) <= ({str, type(None)} if column.nullable else {str}):
            return cells.tolist()
    elif column.type == "boolean":
        if ((cells == 0) | (cells == 1)).all():
            return (cells == 1).tolist()
    elif column.categories:
        if _are_valid_numbers(cells, nullable=False):
            return cells.tolist()
    elif _are_valid_numbers(cells, column.nullable):
        return cells
    return [checked_cell(cell, row, position, column) for row, cell in enumerate(cells.tolist())]
