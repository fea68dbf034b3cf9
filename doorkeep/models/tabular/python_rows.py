"""Rows as a Python program holds them: a DataFrame, an array, or a list of lists or dicts."""

import math
import sys
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.encoding import InvalidCell
from doorkeep.models.tabular.info import CELL_RULES, Cell, Column, ModelInfo


def checked_columns(rows: Any, info: ModelInfo) -> list[list[Cell]]:
    """Each column's cells in the column's own type. Raises `InvalidCell` for one that is not."""
    pairs = zip(info.columns, _columns(rows, info), strict=True)
    return [_checked(cells, position, column) for position, (column, cells) in enumerate(pairs)]


def _checked(cells: Sequence[Any], position: int, column: Column) -> list[Cell]:
    """The usual cell is told without a call, which would take longer than its prediction."""
    if column.ignored:
        return [None] * len(cells)
    numbers = (float, int) if column.type == "number" else ()
    strings = str if column.type == "string" else None
    return [
        float(cell)
        if type(cell) in numbers and abs(cell) <= sys.float_info.max
        else (cell if type(cell) is strings else checked_cell(cell, row, position, column))
        for row, cell in enumerate(cells)
    ]


def _columns(rows: Any, info: ModelInfo) -> list[Sequence[Any]]:
    if not info.features and any(isinstance(name, str) for name in getattr(rows, "columns", ())):
        raise DoorkeepError(
            "The model has no column names to match the DataFrame's. If its columns are in the "
            "model's order, give frame.to_numpy()."
        )
    if hasattr(rows, "iloc"):
        return _frame_columns(rows if rows.ndim == 2 else rows.to_frame(), info)
    if hasattr(rows, "to_dicts"):  # polars
        rows = rows.to_dicts() if info.features else rows.rows()
    rows = rows.tolist() if isinstance(rows, np.ndarray) else rows
    in_order = [_in_order(row, index, info) for index, row in enumerate(rows)]
    return list(zip(*in_order, strict=True)) or [()] * info.width


def _frame_columns(frame: Any, info: ModelInfo) -> list[Sequence[Any]]:
    if info.features:
        # LightGBM stores "body mass" as body_mass.
        lacking = set(info.features) - set(frame.columns)
        spaced = {name: str(name).replace(" ", "_") for name in frame.columns}
        frame = frame.rename(columns={name: own for name, own in spaced.items() if own in lacking})
        _require_names(frame.columns, info, "The DataFrame")
        frame = frame.loc[:, frame.columns.isin(info.features)]
        if frame.columns.has_duplicates:
            repeated = frame.columns[frame.columns.duplicated()][0]
            raise DoorkeepError(f"The DataFrame has two columns named '{repeated}'. Drop one.")
        frame = frame.reindex(columns=info.features)
    elif frame.shape[1] != info.width:
        raise DoorkeepError(
            f"The model takes {info.width} unnamed columns, and the DataFrame has {frame.shape[1]}."
        )
    return [each.astype(object).where(each.notna(), None).tolist() for _, each in frame.items()]


def _in_order(row: Any, index: int, info: ModelInfo) -> Sequence[Any]:
    if isinstance(row, Mapping) and info.features:
        _require_names(row, info, f"Row {index}")
        return [row.get(name) for name in info.features]
    if not isinstance(row, list | tuple | np.ndarray) or len(row) != info.width:
        raise DoorkeepError(f"Row {index} must be a list of exactly {info.width} values.")
    return list(row)


def _require_names(names: Any, info: ModelInfo, holder: str) -> None:
    for column in info.columns:
        if column.name not in names and not column.ignored:
            raise DoorkeepError(f"{holder} has no column '{column.name}', which the model needs.")


def checked_cell(cell: Any, row: int, position: int, column: Column) -> Cell:
    if isinstance(cell, np.generic) and cell.dtype.kind not in "mM":
        cell = cell.item()
    if column.ignored:
        return None
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        if column.nullable:
            return None
        raise InvalidCell(row, position, column, "is missing, which this model does not accept")
    # A DataFrame's column of booleans counts as numbers, as it does in scikit-learn.
    if column.type == "number" and isinstance(cell, Real) and math.isfinite(cell):
        return float(cell)
    if column.type == "boolean" and isinstance(cell, Real) and cell in (0, 1):
        return bool(cell)
    if column.type == "string" and isinstance(cell, str):
        return cell
    raise InvalidCell(row, position, column, f"must be {CELL_RULES[column.type]}")
