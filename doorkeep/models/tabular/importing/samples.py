"""Real rows that a Python program gives with its model: a DataFrame, an array or a list."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing.inputs import Input, Observed, as_label, is_gap, narrow_type
from doorkeep.models.tabular.info import Cell, Column, ColumnType, Label


class Sample:
    def __init__(self, rows: Any, names: Sequence[str] | None) -> None:
        """With `names`, only those columns count, in that order."""
        if not len(rows):
            raise DoorkeepError("The sample has no rows.")
        self._given, self.is_frame = rows, hasattr(rows, "iloc")
        listed = rows.to_dict("records") if self.is_frame else list(rows)
        is_keyed = isinstance(listed[0], Mapping)
        is_named = is_keyed and all(isinstance(key, str) for key in listed[0])
        own = list(listed[0]) if is_keyed else range(len(listed[0]))
        self._keys: Sequence[Any] = names if is_named and names else own
        if missing := [key for key in self._keys if key not in own]:
            raise DoorkeepError(f"The sample has no column '{missing[0]}', which the model needs.")
        self._names: Sequence[Any] = names or (self._keys if is_named else [None] * len(own))
        if len(self._names) != len(self._keys):
            raise DoorkeepError(f"The sample's rows must have {len(self._names)} values each.")
        self.rows = [[_cell(row[key]) for key in self._keys] for row in listed]

    def columns(self) -> list[Column]:
        columns = zip(self._names, self._keys, zip(*self.rows, strict=True), strict=True)
        return [
            Observed(name, _type(cells), dtype=self._dtype(key), values=partial(_present, cells))
            for name, key, cells in columns
        ]

    def _dtype(self, key: Any) -> str:
        dtype = getattr(self._given[key] if self.is_frame else self._given, "dtype", None)
        return narrow_type(str(dtype))

    def first_complete_row(self) -> list[Cell]:
        """The first value that each column has."""
        columns = zip(*self.rows, strict=True)
        return [next((cell for cell in cells if cell is not None), None) for cells in columns]

    def show_form_of(self, column: Input) -> None:
        """An object of unknown kind gets the column in the type that it has here."""
        kinds = {type(row[column.position]) for row in self.rows} - {type(None)}
        column.keeps_booleans, column.keeps_integers = kinds == {bool}, kinds == {int}
        if self.is_frame and column.pandas_categories is None:
            categories = getattr(self._given[self._keys[column.position]].dtype, "categories", None)
            column.pandas_categories = None if categories is None else categories.tolist()


def _cell(value: Any) -> Cell:
    if is_gap(value):
        return None
    label = as_label(value)
    return str(value) if label is None else label


def _present(cells: Sequence[Cell]) -> list[Label]:
    return [cell for cell in cells if cell is not None]


def _type(cells: Sequence[Cell]) -> ColumnType:
    kinds = {type(cell) for cell in cells if cell is not None}
    return "string" if str in kinds else "boolean" if kinds == {bool} else "number"
