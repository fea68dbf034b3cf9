"""A table as a data set: one column of labels, and the other columns as features."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.training import column_checks, labels
from doorkeep.models.tabular.training.datasets import Dataset
from doorkeep.models.tabular.training.labels import LabelColumn, Task
from doorkeep.tables import CellError, ColumnType, Table, TableOptions, listed, quoted, readings
from doorkeep.tables.frame import Frame, TypedColumn

_USUAL_LABEL_NAMES = ("label", "class", "target")


@dataclass(frozen=True)
class Selection:
    """Which columns and rows to train on, and what to make of them."""

    label: str | None = None
    task: Task | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    drop_incomplete: bool = False
    keep_rare: bool = False
    na_labels: Literal["keep", "drop"] | None = None


def read_dataset(
    path: Path, selection: Selection, options: TableOptions | None = None
) -> tuple[Dataset, list[str]]:
    """The data set, and notes on everything that was left out or assumed."""
    names = [selection.label] if selection.label else _USUAL_LABEL_NAMES
    table = Table(path, options, [*names, *selection.drop, *selection.keep, *selection.categorical])
    reader = _Reader(table, selection)
    data = reader.read()
    return data, [*table.notes(), *reader.notes, *column_checks.notes(data)]


class _Reader:
    def __init__(self, table: Table, selection: Selection) -> None:
        self._table, self._selection = table, selection
        dropped = self._named(selection.drop, "--drop")
        kept = [index for index in table.data_columns if index not in dropped]
        self._label = _label_column(table, selection, kept)
        self._features = [index for index in kept if index != self._label]
        _check_names(table, self._features)
        self._as_text = self._named(selection.categorical, "--categorical")
        self._vouched_for = self._as_text | self._named(selection.keep, "--keep")
        self._frame = Frame(table, kept)
        chosen = (
            f"Took {quoted(table.names[self._label])} as the label; --label names another column."
        )
        self.notes = [] if selection.label else [chosen]

    def read(self) -> Dataset:
        if not len(self._frame):
            raise self._table.error("there are no labelled rows below the header.")
        task = self._selection.task or self._infer_task()
        columns, label = self._typed(task)
        used = self._rows_to_use(columns, label)
        label = label.only(used)
        if self._selection.na_labels is None:
            labels.check_na(label, self._gap_markers(columns))
        if not used.all():
            columns = [replace(column, values=column.values[used]) for column in columns]
        vouched_for = {self._table.names[index] for index in self._vouched_for}
        column_checks.refuse_unusable(self._table, columns, vouched_for)
        if task == "regress":
            return Dataset(tuple(columns), labels.quantities(label))
        classes, targets = labels.classes(label, keep_rare=self._selection.keep_rare)
        self.notes += labels.class_notes(label, task_was_given=self._selection.task is not None)
        return Dataset(tuple(columns), targets, classes)

    def _named(self, names: Sequence[str], option: str) -> set[int]:
        return {index for name in names for index in self._table.columns(name, f"for {option}")}

    def _infer_task(self) -> Task:
        frame, label = self._frame, self._label
        if self._selection.keep_rare or not labels.is_quantity(frame, label):
            return "classify"
        self.notes.append(
            f"{quoted(self._table.names[label])} holds many different numbers, so this is a "
            "regression. If they are classes, add --task classify."
        )
        return "regress"

    def _typed(self, task: Task) -> tuple[list[TypedColumn], LabelColumn]:
        frame = self._frame
        types: dict[int, ColumnType] = {
            index: "string" if index in self._as_text else frame.infer_type(index)
            for index in self._features
        }
        if task == "regress":
            types[self._label] = "number"
        try:
            columns = frame.typed(types)
        except CellError as error:
            raise self._with_fix(error) from error
        numbers = columns.pop().values if task == "regress" else None
        return columns, LabelColumn.read(frame, self._label, numbers)

    def _rows_to_use(self, columns: Sequence[TypedColumn], label: LabelColumn) -> NDArray[np.bool_]:
        selection = self._selection
        unused = label.missing(with_markers=selection.na_labels == "drop")
        if unused.any() and not (selection.drop_incomplete or selection.na_labels == "drop"):
            raise label.error(
                "has no value. Correct it, or add --na-labels drop to leave out rows without a "
                "label, or --drop-incomplete for those with any gap.",
                int(unused.argmax()),
            )
        gaps = [column for column in columns if column.missing.any()]
        if selection.drop_incomplete:
            unused = np.logical_or.reduce([unused, *(column.missing for column in gaps)])
        if unused.all():
            names = listed([quoted(column.name) for column in gaps] or [label.name])
            raise self._table.error(
                f"no row is complete: values are missing in {names}. Fill them in, or leave a "
                "column out with --drop."
            )
        if lines := label.lines[unused].tolist():
            self.notes.append(
                f"Left out {len(lines):,} of {len(unused):,} rows as incomplete: "
                f"{self._table.describe_lines(lines)}."
            )
        return ~unused

    def _gap_markers(self, columns: Sequence[TypedColumn]) -> set[str]:
        return {
            cell.strip()
            for index, column in zip(self._features, columns, strict=True)
            if column.missing.any()
            for cell in compress(self._frame.cells(index), column.missing)
        }

    def _with_fix(self, error: CellError) -> DoorkeepError:
        name = shlex.quote(self._table.names[error.column])
        fixes = ["Correct it"]
        first = next(self._table.rows())
        if error.line == first.line:  # then an assumption may be wrong
            if not any(map(readings, first.cells)):
                fixes.append(f"give --header-line {first.line} if this line names the columns")
            elif not self._selection.label and error.column != self._label:
                fixes.append(f"give --label {name} if the column holds the classes")
        if error.column == self._label:
            fixes.append("give --task classify if the labels are classes")
        else:
            fixes.append(f"add --categorical {name} if the column holds categories")
            fixes.append(f"add --drop {name} to leave it out")
        return DoorkeepError(f"{error} {', or '.join(fixes)}.")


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


def _check_names(table: Table, features: Sequence[int]) -> None:
    if not features:
        raise table.error(f"there is no column to learn from. {table.describe_header()}")
    for index in features:
        table.find(table.names[index])  # refuses a name that occurs twice
    table.refuse_unnamed(features, "Name it, or add --drop {name}.")
