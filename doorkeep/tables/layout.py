"""Finding a table's separator and header in the first lines of a file."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median_high
from typing import Literal, NamedTuple

from doorkeep.tables.names import name_key

BOM = "\ufeff"
# Decimal commas make a semicolon file look comma-separated too, so the comma loses a tie.
_DELIMITERS = "\t;|,"
MAX_TITLE_ROWS = 40
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class TableOptions:
    """What the user said about a file. None is worked out from the file."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    header_line: int | None = None  # 0: the file has no header
    sheet: str | None = None


class Record(NamedTuple):
    line: int
    cells: list[str]


class UnclearHeader(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


def is_blank(cells: Iterable[str]) -> bool:
    return not any(map(str.strip, cells))


def sample_records(lines: Sequence[str], delimiter: str) -> list[Record]:
    """The records that are not blank, as far as they can be read with this separator."""

    def records() -> Iterator[Record]:
        reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
        with suppress(csv.Error):  # the full read reports it, with its line
            for cells in reader:
                yield Record(line, cells)
                line = reader.line_num + 1

    return [record for record in records() if not is_blank(record.cells)]


def find_delimiter(lines: Sequence[str], expected: Sequence[str]) -> str:
    """The separator that reveals the most expected names, and then the most rows of one width.

    csv.Sniffer is no help here: a title or decimal commas mislead it.
    """
    keys = set(map(name_key, expected))

    def merit(delimiter: str) -> tuple[int, int, int]:
        records = sample_records(lines, delimiter) or [Record(1, [])]
        named = max(records[:MAX_TITLE_ROWS], key=lambda record: _matches(record, keys))
        matches = _matches(named, keys)
        width = len(named.cells) if matches else usual_width(records)
        alike = sum(len(record.cells) == width for record in records)
        if width > 1:
            return (matches, alike, len(_DELIMITERS) - _DELIMITERS.index(delimiter))
        # For a single column, any separator that never occurs will do: take the most common.
        return (matches, alike if matches else 0, -",;\t|".index(delimiter))

    return max(_DELIMITERS, key=merit)


def usual_width(records: Sequence[Record]) -> int:
    return Counter(len(record.cells) for record in records).most_common(1)[0][0]


def find_header(records: Sequence[Record], expected: Sequence[str]) -> Record:
    """The first record that is as full as the data, or one near it that has the expected names."""
    keys = set(map(name_key, expected))
    typical = median_high(_filled(record.cells) for record in records)
    # pandas and R leave the first column, their row numbers, without a name.
    first = next(i for i, (_, cells) in enumerate(records) if 1 + _filled(cells[1:]) >= typical)
    # A name that stands among numbers, below a full record, is a value and not a heading.
    below = [record for record in records[first + 1 : first + 3] if not _has_number(record)]
    named = max([*records[: first + 1], *below], key=lambda record: _matches(record, keys))
    if _matches(named, keys):
        return named
    if not _has_number(records[first]):
        return records[first]
    above = records[first - 1]
    if first and not _has_number(above) and has_row_names(above, records[first:]):
        return above
    raise UnclearHeader(records[first].line)


def has_row_names(header: Record, below: Sequence[Record]) -> bool:
    """R starts each row with a name or number of its own, and leaves that column's heading out."""
    names = {record.cells[0].strip() for record in below}
    return (
        bool(below)
        and usual_width(below) == len(header.cells) + 1 == _filled(header.cells) + 1
        and not is_blank(record.cells[-1] for record in below)
        and len(names) == len(below)
        and all(name.isdigit() or not _NUMBER.fullmatch(name) for name in names)
    )


def _has_number(record: Record) -> bool:
    return any(map(_NUMBER.fullmatch, record.cells))


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _matches(record: Record, keys: set[str]) -> int:
    return len(keys.intersection(map(name_key, record.cells))) if keys else 0
