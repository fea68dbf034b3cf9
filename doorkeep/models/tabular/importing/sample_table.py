"""`import --sample`: real rows, which name and type the columns and add to the proof."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from doorkeep.models.tabular.importing.conversion import Conversion
from doorkeep.models.tabular.importing.inputs import Observed, narrow_type
from doorkeep.models.tabular.importing.names import is_same_name, own_names, width_of
from doorkeep.models.tabular.info import Column
from doorkeep.tables import Field, RowReader, Table, TableOptions, quoted
from doorkeep.tables.frame import Frame

_ROWS_AT_ONCE = 10_000


class SampleTable:
    def __init__(
        self, path: Path, options: TableOptions, fitted: Any, features: Sequence[str] | None
    ) -> None:
        wanted = features or own_names(fitted)
        self._table = table = Table(path, options, wanted or ())
        self.notes: list[str] = []
        # For each feature, its name and its column. One that the model drops need not be there.
        self._found: list[tuple[str | None, int | None]]
        if wanted and table.has_header:
            self._found = [self._by_name(name, is_given=bool(features)) for name in wanted]
        else:
            self._found = self._by_position(wanted, width_of(fitted))

    def columns(self) -> list[Column]:
        frame = Frame(self._table, [index for _, index in self._found if index is not None])
        return [
            Column(name, "string") if index is None else self._observed(name, index, frame)
            for name, index in self._found
        ]

    def compare(self, conversion: Conversion) -> int:
        """Returns the number of rows that were compared."""
        table, columns = self._table, conversion.predictor.info.columns
        used = [at for at, column in enumerate(columns) if not column.ignored]
        fields = [self._field(at, columns[at]) for at in used]
        reader, total, compared = RowReader(table, fields), 0, 0
        rows = (dict(zip(used, reader.read(row), strict=True)) for row in table.rows())
        while part := list(islice(rows, _ROWS_AT_ONCE)):
            total += len(part)
            compared += conversion.compare([[*map(row.get, range(len(columns)))] for row in part])
        if not compared:
            raise table.error(f"the model takes none of its rows. {conversion.refusal}".strip())
        if compared < total:
            self.notes.append(
                f"The model refuses {total - compared:,} of the sample's rows. {conversion.refusal}"
            )
        self.notes += table.notes()
        return compared

    def _observed(self, name: str | None, index: int, frame: Frame) -> Observed:
        dtype = narrow_type(self._table.source.stored_types.get(index, ""))
        values = partial(frame.cells, index)
        return Observed(name, frame.infer_type(index), dtype=dtype, values=values)

    def _field(self, position: int, column: Column) -> Field:
        name, index = self._found[position]
        if index is None:
            index = self._table.column(str(name), "for that feature")
        return Field(index, column.type, nullable=True, categories=column.categories)

    def _by_name(self, name: str, *, is_given: bool) -> tuple[str, int | None]:
        index = self._table.find(name)
        heading = name if index is None or is_given else self._table.names[index]
        return heading if is_same_name(name, heading) else name, index

    def _by_position(
        self, names: Sequence[str] | None, width: int
    ) -> list[tuple[str | None, int | None]]:
        table, indexes = self._table, self._table.data_columns
        width = len(names) if names else width
        if width and len(indexes) != width:
            raise table.error(
                f"the model has {width} features and the file has {len(indexes)} columns. Pick "
                f"them with --features, in the order of fitting. {table.describe_header()}"
            )
        if not table.has_header:
            return [(names[at] if names else None, index) for at, index in enumerate(indexes)]
        self.notes.append(
            f"The model names no features, so they were taken in the sample's order, "
            f"{quoted(table.names[indexes[0]])} first. If that is wrong, give --features."
        )
        return [(table.names[index], index) for index in indexes]
