"""One sheet of an Excel or OpenDocument workbook."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from doorkeep.errors import needs_extra
from doorkeep.tables.layout import MAX_TITLE_ROWS, Record, TableOptions, is_blank
from doorkeep.tables.messages import listed, quoted
from doorkeep.tables.names import name_key
from doorkeep.tables.ods import merged_ranges
from doorkeep.tables.source import SAMPLE_LINES, Row, Source
from doorkeep.tables.writing import csv_cell

with needs_extra("excel", "Reading a workbook"):
    from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum


class WorkbookSource(Source):
    wants_bom = True  # or Excel would not take the output for UTF-8

    def __init__(self, path: Path, options: TableOptions, expected: Sequence[str]) -> None:
        super().__init__(path, options)
        self._is_ods = path.suffix.lower() == ".ods"
        try:
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
                self._sheet = self._choose_sheet(workbook, expected)
        except CalamineError as error:
            raise self.error(
                f"this cannot be read as a workbook ({error}). Save the table alone, without a "
                "password; or, if it is a CSV file, let its name end in .csv."
            ) from error

    def sample(self) -> list[Record]:
        rows = islice(self.records(1), SAMPLE_LINES + (self.options.header_line or 0))
        return [Record(row.line, row.cells) for row in rows if not is_blank(row.cells)]

    def records(self, first_line: int) -> Iterator[Row]:
        for number, cells in islice(enumerate(self._cells(), 1), first_line - 1, None):
            yield Row(number, cells, ",".join(map(csv_cell, cells)))

    def count_lines(self) -> int:
        return self._sheet.total_height + 1

    def _cells(self) -> Iterator[list[str]]:
        above: list[str] = []
        for index, values in enumerate(self._sheet.iter_rows() if self._sheet.end else ()):
            cells = [*map(_spelled, values)]
            for column in self._merged_with_above.get(index, ()):
                # pandas writes merges into .ods files that reach on over the next values.
                cells[column] = cells[column] or above[column]
            yield (above := cells)

    @cached_property
    def _merged_with_above(self) -> dict[int, list[int]]:
        """The columns of each row where a cell from above, and so its value, reaches down."""
        sheet, columns = self._sheet, defaultdict(list)
        if sheet.start and sheet.end:
            merged = (
                merged_ranges(self.path, sheet.name) if self._is_ods else sheet.merged_cell_ranges
            )
            for (top, left), (bottom, _) in merged:
                if sheet.start[1] <= left <= sheet.end[1]:
                    for row in range(top + 1, min(bottom, sheet.end[0]) + 1):
                        columns[row].append(left - sheet.start[1])
        return columns

    def _choose_sheet(self, workbook: CalamineWorkbook, expected: Sequence[str]) -> CalamineSheet:
        """The first that has an expected name, or else the first that has cells."""
        load = partial(workbook.get_sheet_by_name, load_merged_cells=not self._is_ods)
        sheets = workbook.sheets_metadata
        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        choices = f"The sheets are {listed([*map(quoted, visible)])}."
        if (wanted := self.options.sheet) is not None:
            for sheet in sheets:
                if sheet.name.casefold() == wanted.casefold():
                    return load(sheet.name)
            raise self.error(f"there is no sheet {quoted(wanted)}. {choices}")
        keys, chosen = set(map(name_key, expected)), None
        for candidate in (each for each in map(load, visible) if each.end):
            chosen = chosen or candidate
            first_rows = candidate.to_python(nrows=MAX_TITLE_ROWS)
            if not keys or any(name_key(str(cell)) in keys for row in first_rows for cell in row):
                chosen = candidate
                break
        if chosen is None:
            raise self.error("the file is empty.")
        if len(visible) > 1:
            self.notes.append(f"Read sheet {quoted(chosen.name)}; --sheet names another. {choices}")
        return chosen


def _spelled(value: object) -> str:
    """As Excel saves it in a CSV file, but with every digit. It stores 1 as it does 1.0."""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
