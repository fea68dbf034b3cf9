"""The output of `doorkeep predict`: the input's own lines with results added, written in order.

The file is its own record of progress. A marker beside it says that it is unfinished and for which
job, and going on means checking that its rows are the input's first ones. So nothing needs to be
saved on the way out, and `kill -9` loses no more than Ctrl+C does.
"""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Literal, Self

import msgspec

from doorkeep.errors import DoorkeepError
from doorkeep.files import check_destination
from doorkeep.tables import Row, Table, name_key
from doorkeep.tables.layout import BOM
from doorkeep.tables.writing import csv_cell

_TOTALS = re.compile(r'"?(grand )?(totals?|sum|average|mean):?"?[,;\t|]', re.IGNORECASE)


class Result(msgspec.Struct, gc=False):
    """A row without numbers was skipped. A regressor gives no label."""

    line: int
    text: str
    label: str | None = None
    numbers: Sequence[float] | None = None


class _NotResumable(Exception):
    pass


class ScoredFile:
    def __init__(
        self, path: Path, table: Table, names: Sequence[str], decimal_mark: str, job: object
    ) -> None:
        """`job` holds all else that decides the results; a change in it forbids going on."""
        self.path = path
        self.marker = path.with_name(f"{path.name}.unfinished")
        self.added_columns = _new_names(table, names)
        self.rows = self.skipped = self.last_line = 0
        self.ends_in_totals = False
        self._table, self._mark = table, decimal_mark
        self._job = msgspec.json.encode([job, decimal_mark])
        self._delimiter, self._newline = table.source.delimiter, table.source.newline
        self._cell = lru_cache(1024)(partial(csv_cell, delimiter=self._delimiter))
        self._no_result = self._delimiter * len(self.added_columns) + self._newline
        self._file: BinaryIO | None = None
        self._overwrite = False
        self._resources = ExitStack()

    @property
    def can_go_on(self) -> bool:
        """Whether there is an unfinished file of this job."""
        return self._file is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        try:
            self._resources.close()
        except OSError as unflushed:
            error = unflushed
        if isinstance(error, OSError):
            raise DoorkeepError(f"Cannot write {self.path}: {error.strerror}.") from error

    def rows_to_score(self, *, overwrite: bool) -> Iterator[Row]:
        """The input's rows, less those that an earlier run of this job has finished."""
        self._overwrite = overwrite
        if self.marker.exists() and self.path.is_file():
            try:
                return self._resume()
            except _NotResumable as reason:
                if not overwrite:
                    raise DoorkeepError(
                        f"{self.path} is unfinished, but {reason}. Choose another --out, or add "
                        "--force to start again."
                    ) from None
                self._resources.close()
                self.rows = self.skipped = 0
        check_destination(self.path, overwrite=overwrite)
        if not os.access(self.path.parent, os.W_OK):
            raise DoorkeepError(f"Cannot write in {self.path.parent}. Choose another --out.")
        return self._table.rows()

    def write(self, results: Sequence[Result]) -> None:
        file = self._file or self._create()
        file.write("".join(map(self._line, results)).encode())
        file.flush()
        self.rows += len(results)
        self.last_line = results[-1].line
        self.ends_in_totals = bool(_TOTALS.match(results[-1].text))

    def finish(self) -> None:
        file = self._file or self._create()
        file.flush()
        os.fsync(file.fileno())
        self.marker.unlink()

    def _line(self, result: Result) -> str:
        if result.numbers is None:
            self.skipped += 1
            return result.text + self._no_result
        delimiter = self._delimiter
        numbers = msgspec.json.encode(result.numbers)[1:-1].decode()
        if delimiter != ",":
            numbers = numbers.replace(",", delimiter).replace(".", self._mark)
        if result.label is None:
            return f"{result.text}{delimiter}{numbers}{self._newline}"
        label = self._cell(result.label)
        return f"{result.text}{delimiter}{label}{numbers and delimiter}{numbers}{self._newline}"

    def _header(self) -> bytes:
        names = [self._table.header_text(), *map(self._cell, self.added_columns)]
        bom = BOM if self._table.source.wants_bom else ""
        return (bom + self._delimiter.join(names) + self._newline).encode()

    def _create(self) -> BinaryIO:
        """Only once there are results, so that a wrong key or address replaces nothing."""
        file = self._open("ab" if self._overwrite else "xb")
        file.truncate(0)
        self.marker.write_bytes(self._job)
        file.write(self._header())
        self._file = file
        return file

    def _open(self, mode: Literal["ab", "xb", "r+b"]) -> BinaryIO:
        file = self._resources.enter_context(self.path.open(mode))
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise DoorkeepError(f"Another run is writing {self.path}. Wait for it.") from error
        return file

    def _resume(self) -> Iterator[Row]:
        file = self._open("r+b")
        if self.marker.read_bytes() != self._job:
            raise _NotResumable("it was begun with another model or other options")
        header, rows = self._header(), self._table.rows()
        written = file.read(len(header))
        if not header.startswith(written):
            raise _NotResumable("its columns are not those of this input")
        file.write(header[len(written) :])
        for row in rows:
            if not self._pass_finished(file, row):
                rows = chain([row], rows)
                break
        else:
            if file.read(1):
                raise _NotResumable("it has more rows than this input")
        self._file = file
        return rows

    def _pass_finished(self, file: BinaryIO, row: Row) -> bool:
        """Move past `row` if it is there whole. Cut it off if it was being written."""
        start, own = file.tell(), (row.text + self._delimiter).encode()
        if not own.startswith(written := file.read(len(own))):
            raise _NotResumable(f"line {row.line} of the input is not the row that was scored")
        added = file.readline()
        while added.count(b'"') % 2 and (more := file.readline()):  # a label with a line break
            added += more
        if written == own and added.endswith(b"\n") and not added.count(b'"') % 2:
            if added.count(self._delimiter.encode()) < len(self.added_columns) - 1:
                raise _NotResumable(f"the results for line {row.line} were changed")
            self.rows += 1
            self.skipped += added == self._no_result[1:].encode()
            return True
        file.seek(start)
        file.truncate()
        return False


def _new_names(table: Table, wanted: Sequence[str]) -> list[str]:
    """Prefixed where they would clash, as `label` does in a file that has the true ones."""
    taken = set(map(name_key, table.names))
    names = []
    for name in wanted:
        while name_key(name) in taken:
            name = f"predicted_{name}"
        names.append(name)
    return names
