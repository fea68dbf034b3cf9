"""What every kind of file gives a table: records of text cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from doorkeep.errors import DoorkeepError
from doorkeep.tables.layout import Record, TableOptions

SAMPLE_LINES = 200


class Row(msgspec.Struct, gc=False):
    line: int
    cells: list[str]
    text: str  # as a line of CSV, without its end; from a CSV file, exactly as it stands there


class Source(ABC):
    """The defaults suit a file that stores numbers as numbers. Cells spell those with a point."""

    line_name = "row"
    is_text = False
    # The form that CSV output should have.
    delimiter = ","
    newline = "\n"
    wants_bom = False
    # What a file with a schema says of itself.
    header: Record | None = None
    text_columns: frozenset[int] = frozenset()
    row_name_columns: frozenset[int] = frozenset()
    stored_types: Mapping[int, str] = {}  # by Arrow's names

    def __init__(self, path: Path, options: TableOptions) -> None:
        self.path, self.options = path, options
        self.notes: list[str] = []

    @abstractmethod
    def sample(self) -> list[Record]:
        """The first records that are not blank."""

    @abstractmethod
    def records(self, first_line: int) -> Iterator[Row]:
        """Read the file again, from that line on."""

    @abstractmethod
    def count_lines(self) -> int:
        """Good enough for a progress line, and far quicker than reading the records."""

    def error(self, problem: str, line: int | None = None) -> DoorkeepError:
        place = f", {self.line_name} {line}" if line else ""
        return DoorkeepError(f"{self.path}{place}: {problem}")
