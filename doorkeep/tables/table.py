"""A file as named columns and a stream of rows."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

from doorkeep.errors import DoorkeepError
from doorkeep.tables import layout
from doorkeep.tables.cells import normalized
from doorkeep.tables.formats import open_source
from doorkeep.tables.layout import BOM, Record, TableOptions, is_blank
from doorkeep.tables.messages import listed, quoted
from doorkeep.tables.names import ColumnNames, name_key
from doorkeep.tables.source import Row
from doorkeep.tables.writing import csv_cell


class Table:
    """Holds no rows: each call of `rows()` streams the file again.

    `expected` are column names that the caller will look for; they help to find the header.
    """

    def __init__(
        self, path: Path, options: TableOptions | None = None, expected: Sequence[str] = ()
    ) -> None:
        self.path = path
        self.options = options or TableOptions()
        self.source = open_source(path, self.options, expected)
        self.has_header = self.options.header_line != 0
        records = self.source.sample()
        header = self.source.header or self._find_header(records, expected)
        below = [record for record in records if record.line > header.line]
        self.header_line = header.line  # 0 unless the header is one of the file's lines
        self._has_title = any(record.line < header.line for record in records)
        self._has_row_names = layout.has_row_names(header, below)
        self._headings = [""] * self._has_row_names + header.cells
        self.names = tuple(
            normalized(cell) or f"column_{number}" for number, cell in enumerate(self._headings, 1)
        )
        self.lookup = ColumnNames(self.names)
        self._usual_width = layout.usual_width(below or [header])
        self._repeated_headers: set[int] = set()

    def rows(self) -> Iterator[Row]:
        """Every row below the header that is not blank, with a cell for each column."""
        return self.source.records(1) if self.source.header else self._rows_as_laid_out()

    def header_text(self) -> str:
        if self.header_line:
            return next(self.source.records(self.header_line)).text
        return self.source.delimiter.join(map(csv_cell, self.names))

    @cached_property
    def data_columns(self) -> list[int]:
        """All but row names and those with neither name nor value, as a spare separator gives."""
        void = [index for index, heading in enumerate(self._headings) if not heading.strip()]
        for row in self.rows() if void else ():
            if not (void := [index for index in void if not row.cells[index].strip()]):
                break
        left_out = {*void, *self.source.row_name_columns, *range(self._has_row_names)}
        return [index for index in range(len(self.names)) if index not in left_out]

    def find(self, name: str) -> int | None:
        """The one column of that name, if there is any."""
        found = self.lookup.find_all(name)
        if len(found) > 1:
            raise self.error(
                f"columns {found[0] + 1} and {found[1] + 1} both go by {quoted(name)}. Rename one."
            )
        return found[0] if found else None

    def column(self, name: str, purpose: str) -> int:
        self.find(name)
        return self.columns(name, purpose)[0]

    def columns(self, name: str, purpose: str) -> list[int]:
        if found := self.lookup.find_all(name):
            return found
        raise self.error(f"there is no column {quoted(name)} {purpose}. {self.describe_header()}")

    def refuse_unnamed(self, columns: Sequence[int], fix: str) -> None:
        """Values under no name are usually row numbers, which would mislead a model."""
        for index in columns:
            if self.has_header and not self._headings[index].strip():
                raise self.error(
                    f"column {index + 1} has values but no name. Are they row numbers? "
                    + fix.format(name=self.names[index]),
                    self.header_line,
                )

    def notes(self) -> list[str]:
        """What was assumed, in the rows that have been read so far."""
        notes, line = [*self.source.notes], self.source.line_name
        if self._has_title:
            notes.append(
                f"Took {line} {self.header_line} as the header, and passed over what is above it."
            )
        if self._has_row_names:
            notes.append(
                "The header is one cell short, so the first column is taken as row names, and "
                f"{quoted(self.names[1])} is the second."
            )
        if repeats := sorted(self._repeated_headers):
            notes.append(f"Passed over a repeat of the header at {self.describe_lines(repeats)}.")
        return notes

    def describe_header(self) -> str:
        place = f" ({self.describe_lines([self.header_line])})" if self.header_line else ""
        columns = f"The columns{place} are {listed([quoted(name) for name in self.names])}."
        return " ".join([columns, *self.source.notes])

    def describe_lines(self, lines: Sequence[int]) -> str:
        return f"{self.source.line_name}{'s' if lines[1:] else ''} {listed(lines)}"

    def error(self, problem: str, line: int | None = None) -> DoorkeepError:
        return self.source.error(problem, line)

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

    def _rows_as_laid_out(self) -> Iterator[Row]:
        width = len(self.names)
        # How a repeat of the header would start. In a single column it could as well be a value.
        starts = {
            form.format(heading)
            for heading in (self._headings if self.has_header and width > 1 else ())
            for form in ("{}", BOM + "{}", BOM + '"{}"')
        }
        for row in islice(self.source.records(self.header_line or 1), self.has_header, None):
            if not (is_blank(row.cells) or (row.cells[0] in starts and self._repeats_header(row))):
                yield row if len(row.cells) == width else self._fitted(row)

    def _repeats_header(self, row: Row) -> bool:
        """As where two exports were joined. The second may bring its own BOM."""
        if name_key(row.cells[len(row.cells) // 2]) not in self._heading_keys:
            return False
        cells = [row.cells[0].removeprefix(BOM).strip('"'), *row.cells[1:]]
        found, own = [*map(name_key, cells)], self._heading_keys
        if found != own and sorted(found) == sorted(own):
            raise self.error(
                "the header is repeated here with its columns in another order. Split the file, "
                "or put the columns below in the order of those above.",
                row.line,
            )
        if found == own:
            self._repeated_headers.add(row.line)
        return found == own

    @cached_property
    def _heading_keys(self) -> list[str]:
        return [*map(name_key, self._headings[self._has_row_names :])]

    def _fitted(self, row: Row) -> Row:
        """Allow a header, or all the rows, to end in spare separators. Anything else is a shift."""
        width, count, delimiter = len(self.names), len(row.cells), self.source.delimiter
        spare = row.cells[width:] or self._headings[count:]
        if count != self._usual_width or not is_blank(spare):
            raise self.error(
                f"this row has {count} {'cell' if count == 1 else 'cells'}, but the table has "
                f"{width} columns separated by {delimiter!r}. Look for a missing cell or an "
                "unquoted separator; or give --delimiter or --header-line.",
                row.line,
            )
        missing = max(width - count, 0)
        text = row.text.rsplit(delimiter, max(count - width, 0))[0]
        return Row(row.line, row.cells[:width] + [""] * missing, text + delimiter * missing)
