"""A table's rows, one at a time, as the typed cells that a model takes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec

from doorkeep.replies import ColumnType
from doorkeep.tables.cells import NA_MARKERS, Cell, is_missing, normalized
from doorkeep.tables.numbers import CellError, NumberColumns, readings
from doorkeep.tables.source import Row
from doorkeep.tables.table import Table


@dataclass(frozen=True)
class Field:
    """What a model demands of one of the table's columns. `categories` are those it knows."""

    column: int
    type: ColumnType = "number"
    nullable: bool = False
    categories: Collection[object] | None = None


class RowReader:
    """Raises CellError for a cell that does not fit its field. For no field, it gives None."""

    def __init__(self, table: Table, fields: Sequence[Field | None]) -> None:
        self._table = table
        self._numeric = [field for field in fields if field and field.type == "number"]
        self._numbers = NumberColumns(table, [field.column for field in self._numeric])
        # With its place in the row, and in the order of those places.
        self._others = [
            (place, self._reader_of(field))
            for place, field in enumerate(fields)
            if not (field and field.type == "number")
        ]

    def read(self, row: Row) -> list[Cell]:
        cells: list[Cell]
        if plain := self._numbers.read_plain(self._numbers.pick(row.cells)):
            cells = [*plain[0]]
        else:
            cells = [self._cell(field, self._number, row) for field in self._numeric]
        for place, read in self._others:
            cells.insert(place, read(row))
        return cells

    def read_as_json(self, row: Row) -> bytes:
        if not self._others and (plain := self._numbers.read_plain(self._numbers.pick(row.cells))):
            return plain[1]
        return msgspec.json.encode(self.read(row))

    def _reader_of(self, field: Field | None) -> Callable[[Row], Cell]:
        if field is None:
            return lambda _row: None
        read = self._boolean if field.type == "boolean" else _Text(self._table, field).read
        return partial(self._cell, field, read)

    def _cell(self, field: Field, read: Callable[[str, int, int], Cell], row: Row) -> Cell:
        cell = row.cells[field.column]
        value = read(cell, field.column, row.line)
        if value is None and not field.nullable:
            raise CellError.missing(self._table, cell, field.column, row.line)
        return value

    def _number(self, cell: str, column: int, line: int) -> float | None:
        return None if is_missing(cell) else self._numbers.read_cell(cell, column, line)

    def _boolean(self, cell: str, column: int, line: int) -> bool | None:
        if is_missing(cell):
            return None
        if (values := set(readings(cell).values())) not in ({0}, {1}):
            raise CellError.misfit(self._table, cell, column, line, "true or false")
        return values == {1}


class _Text:
    """A category is spelled as the model spells it. NA is a gap, unless it is a category."""

    def __init__(self, table: Table, field: Field) -> None:
        known = [category for category in field.categories or () if isinstance(category, str)]
        self._spellings = {normalized(each): each for each in known} | {
            each: each for each in known
        }
        self._has_markers = field.nullable and field.column not in table.source.text_columns
        self._is_marker = is_missing if known else NA_MARKERS.__contains__

    def read(self, cell: str, _column: int, _line: int) -> str | None:
        if cell in self._spellings:
            return self._spellings[cell]
        if (text := normalized(cell)) in self._spellings:
            return self._spellings[text]
        return None if not text or (self._has_markers and self._is_marker(text)) else text
