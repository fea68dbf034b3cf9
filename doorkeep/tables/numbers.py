"""Cells as numbers, with either decimal mark and never by a guess between the two."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import itemgetter

import msgspec

from doorkeep.errors import DoorkeepError
from doorkeep.tables.table import Row, Table, quoted

_NUMBERS = msgspec.json.Decoder(list[float])  # refuses what is not finite
_MISSING = re.compile(r"|na|n/a|nan|null|none|[-.?]|#[a-z/0]+[!?]?", re.IGNORECASE)
_FLAGS = {"true": 1.0, "false": 0.0}
_GAP = "\x1f"
# Full-width forms, the minus sign and thin spaces. NFKC would also turn 10² into 102.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    ord(char): ord(plain) for char, plain in zip("\u2212\u00a0\u2009\u202f", "-   ", strict=True)
}
_MARK = re.compile("[.,]")


def _grammar(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?P<group>[{group} '\u2019])\d{{3}}(?:(?P=group)\d{{3}})*"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?", re.A)


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class NumberError(DoorkeepError):
    """A cell that is missing or is not a number. The command adds the option that fixes it."""

    def __init__(self, table: Table, row: Row, column: int) -> None:
        self.column = column
        cell = row.cells[column].strip()
        self.is_missing = is_missing(cell)
        problem = f"holds {quoted(cell)}, which is not a finite number"
        if self.is_missing:
            problem = f"has no value ({quoted(cell)})" if cell else "has no value"
        super().__init__(
            str(table.error(f"column {quoted(table.names[column])} {problem}.", row.line))
        )


def is_missing(cell: str) -> bool:
    """Blank, a marker such as NA, or a spreadsheet's error such as #DIV/0!."""
    return _MISSING.fullmatch(cell.strip()) is not None


def readings(cell: str) -> dict[str, float]:
    """What the cell is worth under each decimal mark that can read it."""
    text = cell.translate(_TO_ASCII).strip()
    if text.lower() in _FLAGS:
        return dict.fromkeys(_GRAMMARS, _FLAGS[text.lower()])
    found = {}
    for mark, grammar in _GRAMMARS.items():
        if match := grammar.fullmatch(text):
            digits = text.replace(match["group"], "") if match["group"] else text
            if math.isfinite(value := float(digits.replace(mark, "."))):
                found[mark] = value
    return found


class NumberColumns:
    """Reads chosen columns of a table's rows as finite floats."""

    def __init__(self, table: Table, columns: Sequence[int]) -> None:
        self.table = table
        self.columns = tuple(columns)
        run = range(columns[0], columns[0] + len(columns))
        is_run = self.columns == tuple(run)
        self._pick = itemgetter(slice(run.start, run.stop)) if is_run else itemgetter(*columns)

    def read(self, row: Row) -> list[float]:
        """Raises NumberError for text in a column, or else for the first missing value."""
        plain = self._read_plain(row)
        return plain[0] if plain else self._read_each(row)

    def read_as_json(self, row: Row) -> bytes:
        plain = self._read_plain(row)
        return plain[1] if plain else msgspec.json.encode(self._read_each(row))

    def _read_plain(self, row: Row) -> tuple[list[float], bytes] | None:
        """Most rows are spelled as JSON spells numbers, and can be read in one call."""
        cells = self._pick(row.cells)
        text = ",".join(cells)
        if text.count(",") < len(cells):
            if "." in text and not self._has_points:
                return None
        elif "." not in text and self._evidence[0] == ",":
            text = _GAP.join(cells).replace(",", ".").replace(_GAP, ",")
        else:
            return None
        encoded = f"[{text}]".encode()
        try:
            values = _NUMBERS.decode(encoded)
        except msgspec.DecodeError:
            return None
        return (values, encoded) if len(values) == len(cells) else None

    def decimal_mark(self, rows: Iterable[Row]) -> tuple[str | None, str]:
        """The mark of the first number that only one mark can read, and where that is."""
        if self.table.options.decimal:
            return self.table.options.decimal, "--decimal"
        for row in rows:
            cells = self._pick(row.cells)
            if _MARK.search("".join(cells)):
                for cell in cells:
                    if len(found := readings(cell)) == 1:
                        return next(iter(found)), f"{quoted(cell)} on line {row.line}"
        return None, ""

    @cached_property
    def _evidence(self) -> tuple[str | None, str]:
        return self.decimal_mark(self.table.rows())

    @cached_property
    def _has_points(self) -> bool:
        """Between commas, and with no sign of decimal commas, 1.234 is what programs write."""
        mark = self._evidence[0]
        return mark == "." or (mark is None and self.table.delimiter == ",")

    def _read_each(self, row: Row) -> list[float]:
        values, missing = [], None
        for column in self.columns:
            if is_missing(row.cells[column]):
                missing = missing or NumberError(self.table, row, column)
            else:
                values.append(self._read_cell(row, column))
        if missing:
            raise missing
        return values

    def _read_cell(self, row: Row, column: int) -> float:
        cell = row.cells[column]
        found = readings(cell)
        if not found:
            raise NumberError(self.table, row, column)
        if found.get(".") == found.get(","):
            return found["."]
        mark, source = self._evidence
        mark = "." if "," not in cell and self._has_points else mark
        if mark is not None and mark in found:
            return found[mark]
        place = f"column {quoted(self.table.names[column])} holds {quoted(cell)}"
        if mark is None:
            raise self.table.error(
                f"{place}, which could be {found['.']:g} or {found[',']:g}. "
                "Give --decimal point or --decimal comma.",
                row.line,
            )
        raise self.table.error(
            f"{place}, but the decimal mark is '{mark}' (from {source}). Use one mark throughout.",
            row.line,
        )
