"""A table's request body: one type with the model's real bounds, and its way into an array."""

import re
import struct
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import astuple

from doorkeep.errors import RequestError
from doorkeep.models.tabular.encoding import InvalidCell, RowEncoder
from doorkeep.models.tabular.info import CELL_RULES, Cell, Column, ModelInfo
from doorkeep.models.tabular.number_grid import read_grid
from doorkeep.models.tabular.runtime.section import Array
from doorkeep.validation import rule

# The encoded rows, and the row and column of each unseen category in them.
Rows = tuple[Array, Sequence[tuple[int, int]]]

_UNFIT_FOR_A_FIELD = re.compile(r'["\\\x00-\x1f]')
_PYTHON_TYPES = {"number": float, "string": str, "boolean": bool}


class InvalidRow(RequestError):
    """`problem` completes a sentence about the row, which a format may name in its own way."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__("invalid_input", f"inputs[{row}] {problem}")
        self.row, self.problem = row, problem


class RowsBody:
    def __init__(
        self, info: ModelInfo, max_rows: int, name: Callable[[str], str], encoder: RowEncoder
    ) -> None:
        self._columns, self._width, self._max_rows = info.columns, info.width, max_rows
        self._encoder = None if info.takes_only_numbers else encoder
        self._pack = struct.Struct(f"{info.width}d").pack
        rows: Any = Annotated[
            list[_row_type(info, name("Row"))],  # type: ignore[misc]
            Meta(min_length=1, max_length=max_rows),
            rule(f"a list of 1 to {max_rows} rows"),
        ]
        self.type = msgspec.defstruct(
            name("Request"), [("inputs", rows)], forbid_unknown_fields=True
        )

    def read_plain_numbers(self, data: bytes) -> Rows | None:
        grid = None if self._encoder else read_grid(data, self._width, self._max_rows)
        return None if grid is None else (grid, ())

    def encode(self, body: Any) -> Rows:
        rows = [
            row if type(row) is list else self._in_order(row, index)
            for index, row in enumerate(body.inputs)
        ]
        if self._encoder:
            try:
                return self._encoder.encode(list(zip(*rows, strict=True)))
            except InvalidCell as error:
                raise self._invalid(error.row, error.position, error.problem) from None
        try:
            # Several times faster than numpy's own conversion of nested lists.
            return np.frombuffer(b"".join(starmap(self._pack, rows))).reshape(len(rows), -1), ()
        except struct.error:  # a missing value
            return np.array(rows, np.float64), ()

    def _in_order(self, row: Any, index: int) -> Sequence[Cell]:
        if isinstance(row, msgspec.Struct):
            return astuple(row)
        return self._checked(row, index) if isinstance(row, dict) else tuple(row)

    def _checked(self, row: dict[str, Cell], index: int) -> list[Cell]:
        """For a row whose names no Struct can have, which the decoder therefore lets by."""
        cells = []
        for position, column in enumerate(self._columns):
            if column.name not in row and not column.ignored:
                raise self._invalid(index, position, "is required")
            try:
                cells.append(msgspec.convert(row.pop(str(column.name), None), _cell_type(column)))
            except msgspec.ValidationError:
                raise self._invalid(index, position, f"must be {_cell_rule(column)}") from None
        if row:
            raise InvalidRow(index, "has an unknown field")
        return cells

    def _invalid(self, row: int, position: int, problem: str) -> RequestError:
        name = self._columns[position].name
        cell = f"[{position}]" if name is None else f".{name}"
        return RequestError("invalid_input", f"inputs[{row}]{cell} {problem}")


def _row_type(info: ModelInfo, name: str) -> Any:
    cells = list(map(_cell_type, info.columns))
    noun = "number" if info.takes_only_numbers else "value"
    length = rule(f"a list of exactly {info.width} {noun}{'s' * (info.width > 1)}")
    if len(set(cells)) == 1:
        exactly = Meta(min_length=info.width, max_length=info.width)
        positional: Any = Annotated[list[cells[0]], exactly, length]  # type: ignore[valid-type]
    else:
        positional = Annotated[tuple[*cells], length]  # type: ignore[valid-type]
    if info.features is None:
        return positional
    named = _named_row_type(info, name, cells)
    return positional | Annotated[named, rule(f"an object with a {noun} for each feature")]


def _named_row_type(info: ModelInfo, name: str, cells: list[Any]) -> Any:
    features = info.features or ()
    if any(map(_UNFIT_FOR_A_FIELD.search, features)):
        schema = {
            "properties": dict(zip(features, map(msgspec.json.schema, cells), strict=True)),
            "required": [column.name for column in info.columns if not column.ignored],
            "additionalProperties": False,
        }
        return Annotated[dict[str, Cell], Meta(extra_json_schema=schema)]
    fields: list[Any] = [
        (f"f{index}", cell, None if column.ignored else msgspec.NODEFAULT)
        for index, (cell, column) in enumerate(zip(cells, info.columns, strict=True))
    ]
    names = {field[0]: feature for field, feature in zip(fields, features, strict=True)}
    # A Struct of plain values is in no cycle, and the collector would only slow a large batch.
    return msgspec.defstruct(
        name, fields, rename=names, forbid_unknown_fields=True, kw_only=True, gc=False
    )


def _cell_type(column: Column) -> Any:
    if column.ignored:
        return Annotated[float | str | bool | None, rule(_cell_rule(column))]
    kind: Any = _PYTHON_TYPES[column.type]
    return Annotated[kind | None, rule(_cell_rule(column))] if column.nullable else kind


def _cell_rule(column: Column) -> str:
    if column.ignored:
        return "a number, a string, true, false or null"
    return CELL_RULES[column.type] + " or null" * column.nullable
