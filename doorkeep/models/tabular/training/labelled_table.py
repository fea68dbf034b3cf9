"""A table as a data set: one column of labels, and the other columns as features."""

import shlex
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.training.datasets import Dataset
from doorkeep.models.tabular.training.labels import Labels
from doorkeep.tables import (
    NA_MARKERS,
    CellError,
    Field,
    Row,
    RowReader,
    Table,
    TableOptions,
    is_missing,
    listed,
    quoted,
    readings,
)

_USUAL_LABEL_NAMES = ("label", "class", "target")
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Selection:
    """Which columns and rows to train on."""

    label: str | None = None
    drop: Sequence[str] = ()
    drop_incomplete: bool = False
    keep_rare: bool = False
    na_labels: Literal["keep", "drop"] | None = None


def read_dataset(
    path: Path, selection: Selection, options: TableOptions | None = None
) -> tuple[Dataset, list[str]]:
    """The data set, and notes on everything that was left out or assumed."""
    names = [selection.label] if selection.label else _USUAL_LABEL_NAMES
    table = Table(path, options, [*names, *selection.drop])
    dropped = {index for name in selection.drop for index in table.columns(name, "for --drop")}
    kept = [index for index in table.data_columns if index not in dropped]
    label = _label_column(table, selection, kept)
    features = [index for index in kept if index != label]
    _check_features(table, features, label)
    reader = _Reader(table, selection, label, features)
    data = reader.read()
    chosen = f"Took {quoted(table.names[label])} as the label; --label names another column."
    notes = [*table.notes(), *([] if selection.label else [chosen]), *reader.notes()]
    return data, notes + _counter_notes(data)


def _counter_notes(data: Dataset) -> list[str]:
    """In a file sorted by class, row numbers give high scores and a worthless model."""
    rows = data.rows
    return [
        f"Column {quoted(name)} only counts upwards. If it numbers the rows, the scores will "
        f"flatter the model: add --drop {shlex.quote(name)}."
        for name, values in zip(data.features, rows.T, strict=True)
        if len(rows) >= 10 and (values[:-1] < values[1:]).all() and not (values % 1).any()
    ]


def _label_column(table: Table, selection: Selection, kept: Sequence[int]) -> int:
    if selection.label:
        label = table.column(selection.label, "for --label")
        if label not in kept:
            raise table.error(f"column {quoted(selection.label)} is both the label and dropped.")
        return label
    if not kept:
        raise table.error("every column is dropped.")
    usual = (index for index in map(table.find, _USUAL_LABEL_NAMES) if index in kept)
    return next((index for index in usual if index is not None), kept[-1])


def _check_features(table: Table, features: Sequence[int], label: int) -> None:
    if not features:
        raise table.error(f"there is no column to learn from. {table.describe_header()}")
    for index in features:
        table.find(table.names[index])  # refuses a name that occurs twice
    table.refuse_unnamed(features, "Name it, or add --drop {name}.")
    sample = list(islice(table.rows(), _SAMPLE_ROWS))
    if texts := [index for index in features if _holds_text(sample, index)]:
        row = next(row for row in sample if not is_missing(row.cells[texts[0]]))
        found = listed([quoted(table.names[index]) for index in texts])
        raise table.error(
            f"features must be numbers, but there is text in column {found}, such as "
            f"{quoted(row.cells[texts[0]])}. Add {_drop_options(table, texts)}; or, if the classes "
            f"are there and not in {quoted(table.names[label])}, give --label.",
            row.line,
        )


def _holds_text(sample: Sequence[Row], column: int) -> bool:
    cells = (row.cells[column] for row in sample)
    has_number = any(map(readings, cells))
    return not has_number and not all(is_missing(row.cells[column]) for row in sample)


def _drop_options(table: Table, columns: Sequence[int]) -> str:
    return " ".join(f"--drop {shlex.quote(table.names[index])}" for index in columns)


class _Reader:
    def __init__(
        self, table: Table, selection: Selection, label: int, features: Sequence[int]
    ) -> None:
        self._table, self._selection = table, selection
        self._label_column = label
        self._features = features
        self._cells = RowReader(table, [Field(each, nullable=True) for each in features])
        self._values = array("d")
        self._labels = Labels(table, label)
        self._incomplete_lines: list[int] = []
        self._missing: dict[tuple[int, str], None] = {}  # columns and their markers, in order

    def read(self) -> Dataset:
        for row in self._table.rows():
            try:
                self._add(row)
            except CellError as error:
                if not (is_missing(row.cells[error.column]) and self._selection.drop_incomplete):
                    raise self._with_fix(error, row) from error
                self._incomplete_lines.append(row.line)
                self._missing[error.column, row.cells[error.column].strip()] = None
        self._check()
        classes, targets = self._labels.classes_and_targets()
        features = tuple(self._table.names[index] for index in self._features)
        return Dataset(
            features, classes, np.frombuffer(self._values).reshape(-1, len(features)), targets
        )

    def notes(self) -> list[str]:
        lines = self._incomplete_lines
        left_out = (
            f"Left out {len(lines):,} of {len(lines) + len(self._labels):,} rows as incomplete: "
            f"{'lines' if lines[1:] else 'line'} {listed(lines)}."
        )
        return [*([left_out] if lines else []), *self._labels.notes()]

    def _add(self, row: Row) -> None:
        values: list[Any] = self._cells.read(row)
        if None in values:
            column = self._features[values.index(None)]
            raise CellError.missing(self._table, row.cells[column], column, row.line)
        label = row.cells[self._label_column].strip()
        if not label:
            raise CellError.missing(self._table, "", self._label_column, row.line)
        if label in NA_MARKERS and self._selection.na_labels == "drop":
            self._incomplete_lines.append(row.line)
        else:
            self._values.fromlist(values)
            self._labels.add(label, row.line)

    def _check(self) -> None:
        if not self._labels:
            gaps = dict.fromkeys(quoted(self._table.names[column]) for column, _ in self._missing)
            raise self._table.error(
                f"no row is complete: values are missing in {listed([*gaps])}. Fill them in, or "
                "leave a column out with --drop."
                if gaps
                else "there are no labelled rows below the header."
            )
        if self._selection.na_labels is None:
            self._labels.check_na({marker for _, marker in self._missing})
        self._labels.check_counts(keep_rare=self._selection.keep_rare)

    def _with_fix(self, error: CellError, row: Row) -> DoorkeepError:
        fixes, missing = ["Correct it"], is_missing(row.cells[error.column])
        if not (missing or self._labels):  # on the first row, an assumption may be wrong
            if not any(map(readings, row.cells)):
                fixes.append(f"give --header-line {row.line} if this line names the columns")
            elif not self._selection.label:
                name = shlex.quote(self._table.names[error.column])
                fixes.append(f"give --label {name} if the column holds the classes")
        if missing:
            fixes.append("add --drop-incomplete to leave out such rows")
        if error.column != self._label_column:
            fixes.append(
                f"add {_drop_options(self._table, [error.column])} to leave out the column"
            )
        return DoorkeepError(f"{error} {', or '.join(fixes)}.")
