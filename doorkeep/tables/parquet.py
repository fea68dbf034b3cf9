"""A Parquet file, a batch of rows at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from doorkeep.errors import needs_extra
from doorkeep.tables.layout import Record, TableOptions
from doorkeep.tables.source import Row, Source
from doorkeep.tables.writing import csv_cell

with needs_extra("parquet", "Reading a Parquet file"):
    import pyarrow as pa
    import pyarrow.parquet as pq

_CELLS_IN_A_BATCH = 2**17
_UNNAMED_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


class ParquetSource(Source):
    def __init__(self, path: Path, options: TableOptions) -> None:
        super().__init__(path, options)
        with self._file() as file:
            schema, self._count = file.schema_arrow, int(file.metadata.num_rows)
        self._names: list[str] = schema.names
        self.header = Record(0, self._names)
        self.text_columns = frozenset(i for i, kind in enumerate(schema.types) if _is_text(kind))
        self.stored_types = dict(enumerate(map(str, schema.types)))
        self.row_name_columns = frozenset(
            i for i, name in enumerate(self._names) if _UNNAMED_PANDAS_INDEX.fullmatch(name)
        )

    def sample(self) -> list[Record]:
        return []

    def records(self, first_line: int) -> Iterator[Row]:
        numbers = count(1)
        with self._file() as file:
            for batch in file.iter_batches(_CELLS_IN_A_BATCH // max(len(self._names), 1) + 1):
                columns = [*map(_spelled, batch.columns)]
                texts = [
                    map(csv_cell, cells) if index in self.text_columns else cells
                    for index, cells in enumerate(columns)
                ]
                for cells, text in zip(
                    zip(*columns, strict=True), zip(*texts, strict=True), strict=True
                ):
                    yield Row(next(numbers), list(cells), ",".join(text))

    def count_lines(self) -> int:
        return self._count

    @contextmanager
    def _file(self) -> Iterator[Any]:
        # Opened here, since pyarrow would take some names for addresses to fetch.
        with self.path.open("rb") as file:
            try:
                yield pq.ParquetFile(file)
            except (pa.ArrowException, OSError) as error:
                raise self.error(f"this cannot be read as a Parquet file: {error}") from error


def _is_text(kind: Any) -> bool:
    """Dates, lists and the like count as text."""
    if pa.types.is_dictionary(kind):
        return _is_text(kind.value_type)
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return not any(check(kind) for check in checks)


def _spelled(column: Any) -> list[str]:
    """A missing value is an empty cell."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _spelled(column.dictionary_decode())
    if pa.types.is_floating(kind):  # the shortest digits of a float32 are another float64
        column = column.cast(pa.float64())
    if not _is_text(kind) or pa.types.is_temporal(kind):
        column = column.cast(pa.string())
    # Not `fill_null`, for which pyarrow spends half a second importing pandas.
    return ["" if value is None else str(value) for value in column.to_pylist()]
