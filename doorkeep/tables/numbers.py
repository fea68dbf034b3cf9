"""Cells as numbers, with either decimal mark and never by a guess between the two."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Self

import msgspec

from doorkeep.errors import DoorkeepError
from doorkeep.tables.cells import BOOLEANS
from doorkeep.tables.messages import quoted
from doorkeep.tables.source import Row
from doorkeep.tables.table import Table

_NUMBERS = msgspec.json.Decoder(list[float])  # refuses what is not finite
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


class CellError(DoorkeepError):
    """A cell that its column's type does not allow. The command adds the option that fixes it."""

    def __init__(self, table: Table, column: int, line: int, problem: str) -> None:
        self.column, self.line = column, line
        super().__init__(str(table.error(f"column {quoted(table.names[column])} {problem}.", line)))

    @classmethod
    def missing(cls, table: Table, cell: str, column: int, line: int) -> Self:
        marker = f" ({quoted(cell.strip())})" if cell.strip() else ""
        return cls(table, column, line, f"has no value{marker}")

    @classmethod
    def misfit(cls, table: Table, cell: str, column: int, line: int, wanted: str) -> Self:
        return cls(table, column, line, f"holds {quoted(cell.strip())}, which is not {wanted}")


def readings(cell: str) -> dict[str, float]:
    """What the cell is worth under each decimal mark that can read it."""
    text = cell.translate(_TO_ASCII).strip()
    if text.lower() in BOOLEANS:
        return dict.fromkeys(_GRAMMARS, float(BOOLEANS[text.lower()]))
    found = {}
    for mark, grammar in _GRAMMARS.items():
        if match := grammar.fullmatch(text):
            digits = text.replace(match["group"], "") if match["group"] else text
            if math.isfinite(value := float(digits.replace(mark, "."))):
                found[mark] = value
    return found


def are_plain_numbers(cells: Sequence[str]) -> bool:
    """Whether all are spelled as JSON spells numbers, but for the decimal mark."""
    return _decode(_with_points(cells), len(cells)) is not None


def _with_points(cells: Sequence[str]) -> str:
    return _GAP.join(cells).replace(",", ".").replace(_GAP, ",")


def _decode(text: str, count: int) -> tuple[list[float], bytes] | None:
    encoded = f"[{text}]".encode()
    try:
        values = _NUMBERS.decode(encoded)
    except msgspec.DecodeError:
        return None
    return (values, encoded) if len(values) == count else None


class NumberColumns:
    """Reads cells of the chosen columns as finite floats, under one decimal mark."""

    def __init__(self, table: Table, columns: Sequence[int]) -> None:
        self.table = table
        run = range(columns[0], columns[0] + len(columns)) if columns else range(0)
        self.pick: Callable[[list[str]], Sequence[str]] = (
            itemgetter(slice(run.start, run.stop)) if [*columns] == [*run] else itemgetter(*columns)
        )

    def read_plain(self, cells: Sequence[str]) -> tuple[list[float], bytes] | None:
        """Most cells are spelled as JSON spells numbers, and many can be read in one call."""
        text = ",".join(cells)
        if text.count(",") < len(cells):
            if "." in text and not self._has_points:
                return None
        elif "." not in text and self.table.source.is_text and self._evidence[0] == ",":
            text = _with_points(cells)
        else:
            return None
        return _decode(text, len(cells))

    def read_cell(self, cell: str, column: int, line: int) -> float:
        if plain := self.read_plain([cell]):
            return plain[0][0]
        found = readings(cell)
        if not found:
            raise CellError.misfit(self.table, cell, column, line, "a finite number")
        if found.get(".") == found.get(","):
            return found["."]
        if not self.table.source.is_text and "," in cell:
            raise CellError.misfit(self.table, cell, column, line, "stored as a number")
        mark, source = self._evidence
        mark = "." if "," not in cell and self._has_points else mark
        if mark is not None and mark in found:
            return found[mark]
        place = f"column {quoted(self.table.names[column])} holds {quoted(cell)}"
        if mark is None:
            raise self.table.error(
                f"{place}, which could be {found['.']:g} or {found[',']:g}. "
                "Give --decimal point or --decimal comma.",
                line,
            )
        raise self.table.error(
            f"{place}, but the decimal mark is '{mark}' (from {source}). Use one mark throughout.",
            line,
        )

    def decimal_mark(self, rows: Iterable[Row]) -> tuple[str | None, str]:
        """The mark of the first number that only one mark can read, and where that is."""
        if self.table.options.decimal:
            return self.table.options.decimal, "--decimal"
        for row in rows:
            cells = self.pick(row.cells)
            if _MARK.search("".join(cells)):
                for cell in cells:
                    if len(found := readings(cell)) == 1:
                        return next(iter(found)), f"{quoted(cell)} on line {row.line}"
        return None, ""

    @cached_property
    def _evidence(self) -> tuple[str | None, str]:
        return self.decimal_mark(self.table.rows()) if self.table.source.is_text else (".", "")

    @cached_property
    def _has_points(self) -> bool:
        """Between commas, and with no sign of decimal commas, 1.234 is what programs write."""
        mark = self._evidence[0]
        return mark == "." or (mark is None and self.table.source.delimiter == ",")
