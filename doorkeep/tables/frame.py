"""A whole table in memory, as typed columns."""

from array import array
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from doorkeep.replies import ColumnType
from doorkeep.tables.cells import BOOLEANS, NA_MARKERS, is_missing, normalized
from doorkeep.tables.numbers import NumberColumns, are_plain_numbers, readings
from doorkeep.tables.table import Table

_ROWS_IN_A_CHUNK = 128  # few enough to stay in the cache while they are turned into columns
# Up to this many different values are a list of choices, such as 0, 1, 2 and 3+.
FEW_VALUES = 20


@dataclass(frozen=True, repr=False, eq=False)
class TypedColumn:
    """`values` are floats, booleans as 1 and 0, or else strings as objects. A gap is always NaN."""

    name: str
    type: ColumnType
    values: NDArray[Any]

    @cached_property
    def missing(self) -> NDArray[np.bool_]:
        return np.asarray(self.values != self.values, bool)

    @cached_property
    def categories(self) -> list[str]:
        """The different strings, in the order in which they first occur."""
        return list(dict.fromkeys(self.values[~self.missing])) if self.type == "string" else []


class Frame:
    """Reads the table once, and keeps the chosen columns in about the room that the file takes."""

    def __init__(self, table: Table, columns: Iterable[int]) -> None:
        self.table = table
        self.lines = array("q")
        self._chunks: dict[int, list[bytes]] = {column: [] for column in columns}
        rows = table.rows()
        while chunk := list(islice(rows, _ROWS_IN_A_CHUNK)):
            self.lines.extend(row.line for row in chunk)
            cells = list(zip(*(row.cells for row in chunk), strict=True))
            for column, chunks in self._chunks.items():
                chunks.append(msgspec.msgpack.encode(cells[column]))

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, column: int) -> list[str]:
        cells: list[str] = []
        for chunk in self._chunks[column]:
            cells += msgspec.msgpack.decode(chunk)
        return cells

    def infer_type(self, column: int) -> ColumnType:
        """Numbers with a few stray words are still numbers, so that reading them names the word."""
        cells = self.cells(column)
        if column in self.table.source.text_columns:
            return "string"
        if are_plain_numbers(cells):
            return "number"
        counts = {cell: count for cell, count in Counter(cells).items() if not is_missing(cell)}
        if are_plain_numbers(list(counts)):
            return "number"
        if all(cell.strip().lower() in BOOLEANS for cell in counts):
            return "boolean"
        words = [count for cell, count in counts.items() if not readings(cell)]
        are_choices = len(counts) <= FEW_VALUES and sum(words) > 1
        are_most = 2 * sum(words) > sum(counts.values())
        return "string" if are_choices or are_most or len(words) > FEW_VALUES else "number"

    def typed(self, types: Mapping[int, ColumnType]) -> list[TypedColumn]:
        """Raises CellError for the first cell that does not fit its column's type."""
        numeric = [column for column, kind in types.items() if kind != "string"]
        numbers = NumberColumns(self.table, numeric)
        return [
            TypedColumn(
                self.table.names[column],
                kind,
                self._strings(column) if kind == "string" else self._numbers(column, numbers),
            )
            for column, kind in types.items()
        ]

    def _strings(self, column: int) -> NDArray[np.object_]:
        cells = self.cells(column)
        gaps = {""} if column in self.table.source.text_columns else {"", *NA_MARKERS}
        texts = {cell: normalized(cell) for cell in set(cells)}
        values = {cell: np.nan if text in gaps else text for cell, text in texts.items()}
        return np.array([*map(values.__getitem__, cells)], object)

    def _numbers(self, column: int, numbers: NumberColumns) -> NDArray[np.float64]:
        cells = self.cells(column)
        if plain := numbers.read_plain(cells):
            return np.array(plain[0])
        first_lines = dict(zip(reversed(cells), reversed(self.lines), strict=True))
        values = {
            cell: numbers.read_cell(cell, column, first_lines[cell])
            for cell in dict.fromkeys(cells)
            if not is_missing(cell)
        }
        return np.array([values.get(cell, np.nan) for cell in cells], np.float64)
