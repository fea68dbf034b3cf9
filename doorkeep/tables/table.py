"""A CSV file as named columns and a stream of rows."""

import codecs
import csv
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import msgspec

from doorkeep.errors import DoorkeepError
from doorkeep.tables import layout
from doorkeep.tables.layout import Record, TableOptions, is_blank, name_key
from doorkeep.terminal import printable

_SAMPLE_LINES = 200
_MAX_NAMES_LISTED = 20
_BOM = "\ufeff"


class Row(msgspec.Struct, gc=False):
    line: int
    cells: list[str]
    text: str  # as in the file, quotes and all, without its line end


class Table:
    """Holds no rows: each call of `rows()` streams the file again.

    `expected` are column names that the caller will look for; they help to find the header.
    """

    def __init__(
        self, path: Path, options: TableOptions | None = None, expected: Sequence[str] = ()
    ) -> None:
        self.path = path
        self.options = options or TableOptions()
        self.is_utf8 = codecs.lookup(self.options.encoding).name == "utf-8"
        self.has_bom = False
        with self._lines() as lines:
            sample = list(islice(lines, _SAMPLE_LINES + (self.options.header_line or 0)))
        self.newline = "\r\n" if sample and sample[0].endswith("\r\n") else "\n"
        self.delimiter = self.options.delimiter or layout.find_delimiter(
            sample[max((self.options.header_line or 0) - 1, 0) :], expected
        )
        records = layout.sample_records(sample, self.delimiter)
        header = self._find_header(records, expected)
        below = [record for record in records if record.line > header.line]
        self.header_line = header.line
        self.title_lines = [record.line for record in records if record.line < header.line]
        self.headings = header.cells
        self.names = tuple(
            unicodedata.normalize("NFC", cell.strip()) or f"column_{number}"
            for number, cell in enumerate(header.cells, 1)
        )
        self._usual_width = layout.usual_width(below or [header])

    def rows(self) -> Iterator[Row]:
        """Every row below the header that is not blank, with a cell for each column."""
        width = len(self.names)
        for row in islice(self._records(), 1 if self.header_line else 0, None):
            if not is_blank(row.cells):
                yield row if len(row.cells) == width else self._fitted(row)

    def header_text(self) -> str:
        return next(self._records()).text if self.header_line else self.delimiter.join(self.names)

    @cached_property
    def void_columns(self) -> frozenset[int]:
        """Those with neither a name nor a value, which a separator at each line's end leaves."""
        void = [index for index, heading in enumerate(self.headings) if not heading.strip()]
        for row in self.rows():
            if not (void := [index for index in void if not row.cells[index].strip()]):
                break
        return frozenset(void)

    def find(self, name: str) -> int | None:
        """The one column of that name, if there is any."""
        found = self._named(name)
        if len(found) > 1:
            raise self.error(
                f"columns {found[0] + 1} and {found[1] + 1} both go by {quoted(name)}. Rename one."
            )
        return found[0] if found else None

    def column(self, name: str, purpose: str) -> int:
        self.find(name)
        return self.columns(name, purpose)[0]

    def columns(self, name: str, purpose: str) -> list[int]:
        if found := self._named(name):
            return found
        raise self.error(f"there is no column {quoted(name)} {purpose}. {self.describe_header()}")

    def refuse_unnamed(self, columns: Sequence[int], fix: str) -> None:
        """Values under no name are usually row numbers, which would mislead a model."""
        for index in columns:
            if self.header_line and not self.headings[index].strip():
                raise self.error(
                    f"column {index + 1} has values but no name. Are they row numbers? "
                    + fix.format(name=self.names[index]),
                    self.header_line,
                )

    def notes(self) -> list[str]:
        if not self.title_lines:
            return []
        return [f"Took line {self.header_line} as the header, and passed over the lines above it."]

    def describe_header(self) -> str:
        place = f" (line {self.header_line})" if self.header_line else ""
        return f"The columns{place} are {listed([quoted(name) for name in self.names])}."

    def error(self, problem: str, line: int | None = None) -> DoorkeepError:
        return DoorkeepError(f"{self.path}{f', line {line}' if line else ''}: {problem}")

    def _named(self, name: str) -> list[int]:
        """Letter case and spacing count only to settle a tie."""
        exact = unicodedata.normalize("NFC", name.strip())
        alike = self._by_key.get(name_key(name), [])
        return [index for index in alike if self.names[index] == exact] or alike

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            columns.setdefault(name_key(name), []).append(index)
        return columns

    def _find_header(self, records: Sequence[Record], expected: Sequence[str]) -> Record:
        line = self.options.header_line
        if not records:
            raise self.error("the file is empty.")
        if line == 0:
            return Record(0, [""] * layout.usual_width(records))
        if line is not None:
            for record in records:
                if record.line == line:
                    return record
            raise self.error("there is no header here. Correct --header-line.", line)
        try:
            return layout.find_header(records, expected)
        except layout.UnclearHeader as unclear:
            raise self.error(
                "this looks like data, and no line above it names every column. Give "
                "--header-line N for the line with the names, or --header-line 0 if there is none.",
                unclear.line,
            ) from None

    def _records(self) -> Iterator[Row]:
        """From the header on."""
        number = self.header_line or 1
        with self._lines() as whole:
            lines = islice(whole, number - 1, None)
            for line in lines:
                if '"' in line or " " in line:
                    cells, spanned = self._parse(line, lines, number)
                    yield Row(number, cells, "".join(spanned).rstrip("\r\n"))
                    number += len(spanned)
                else:  # nothing for the csv module to decide, and twice as fast
                    text = line.rstrip("\r\n")
                    yield Row(number, text.split(self.delimiter), text)
                    number += 1

    def _parse(self, line: str, rest: Iterator[str], number: int) -> tuple[list[str], list[str]]:
        """The cells of the record that starts with `line`, and the lines that it takes up."""
        spanned: list[str] = []

        def recorded() -> Iterator[str]:
            for taken in chain([line], rest):
                spanned.append(taken)
                yield taken

        reader = csv.reader(
            recorded(), delimiter=self.delimiter, skipinitialspace=True, strict=True
        )
        try:
            return next(reader), spanned
        except csv.Error as error:
            raise self.error(
                f"a cell is too long, or starts with a quote and does not end with one ({error}). "
                'Close the quote, and write a quote inside it as "".',
                number,
            ) from error

    def _fitted(self, row: Row) -> Row:
        """Allow a header, or all the rows, to end in spare separators. Anything else is a shift."""
        width, count = len(self.names), len(row.cells)
        spare = row.cells[width:] or self.headings[count:]
        if count != self._usual_width or not is_blank(spare):
            raise self.error(
                f"this row has {count} {'cell' if count == 1 else 'cells'}, but the table has "
                f"{width} columns separated by {self.delimiter!r}. Look for a missing cell or an "
                "unquoted separator; or give --delimiter or --header-line.",
                row.line,
            )
        missing = max(width - count, 0)
        text = row.text.rsplit(self.delimiter, max(count - width, 0))[0]
        return Row(row.line, row.cells[:width] + [""] * missing, text + self.delimiter * missing)

    @contextmanager
    def _lines(self) -> Iterator[Iterator[str]]:
        encoding = self.options.encoding
        try:
            if self.path.exists() and not self.path.is_file():
                raise self.error("this is not a regular file. Give the path of a saved CSV file.")
            with self.path.open(encoding=encoding, newline="") as file:
                first = file.readline()
                self.has_bom = first.startswith(_BOM)
                yield chain([first.removeprefix(_BOM)], file)
        except OSError as error:
            raise DoorkeepError(f"Cannot read {self.path}: {error.strerror}.") from error
        except UnicodeError as error:
            raise self.error(
                f"this is not {encoding} text. Save it as CSV UTF-8, or name its encoding, as in "
                "--encoding cp1252 or --encoding utf-16."
            ) from error


def quoted(text: str) -> str:
    """A cell or name, short enough for a message and on one line."""
    return f"'{printable(text if len(text) <= 60 else text[:57] + '...')}'"


def listed(items: Sequence[object]) -> str:
    shown = ", ".join(map(str, items[:_MAX_NAMES_LISTED]))
    more = len(items) - _MAX_NAMES_LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown
