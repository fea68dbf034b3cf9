"""A Python program's rows as JSON. Where they carry names, the names decide."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from doorkeep.client.errors import InvalidRequest
from doorkeep.client.replies import Model
from doorkeep.tables import ColumnType, listed, quoted
from doorkeep.tables.names import ColumnNames

_ROWS_CONVERTED_AT_ONCE = 4096


def frame_labels(rows: Any) -> list[Any] | None:
    """The column labels of a pandas or Polars DataFrame, or of a structured array."""
    labels = getattr(rows, "columns", getattr(getattr(rows, "dtype", None), "names", None))
    return None if labels is None else list(labels)


def encode_rows(rows: Any, model: Model) -> list[bytes]:
    labels = frame_labels(rows)
    plain = rows if labels is None else _frame_rows(rows, _feature_labels(labels, model), model)
    return [encode_row(row, index) for index, row in enumerate(plain)]


def encode_row(row: Any, index: int) -> bytes:
    """JSON has null for NaN, which is right, and for infinity, which would pass as a gap."""
    encoded = ENCODER.encode(row)
    if b"null" in encoded and _holds_infinity(msgspec.to_builtins(row, enc_hook=_as_builtin)):
        raise _invalid(f"inputs[{index}] holds an infinite number.")
    return encoded


def _holds_infinity(row: Any) -> bool:
    cells = row.values() if isinstance(row, Mapping) else row if isinstance(row, Sequence) else ()
    return any(isinstance(cell, float) and math.isinf(cell) for cell in cells)


def _as_builtin(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' own missing values
        return None
    if hasattr(value, "to_dict") and all(isinstance(label, str) for label in value.keys()):  # noqa: SIM118
        return value.to_dict()  # a row of a DataFrame
    if not hasattr(value, "tolist"):
        raise TypeError(
            f"Cannot send a {type(value).__name__}. Give numbers, strings, booleans or None."
        )
    return value.tolist()


ENCODER = msgspec.json.Encoder(enc_hook=_as_builtin, decimal_format="number")


def _feature_labels(labels: Sequence[Any], model: Model) -> list[Any]:
    names = ColumnNames([*map(str, labels)])
    if not model.features:
        positions = list(range(model.width or 0))
        if len(labels) == len(positions) and set(labels) == set(positions):  # as from an array
            return positions
        raise _invalid(
            f"The model at {model.path} has no feature names to match the frame's with. Put its "
            f"{model.width} features in the order that it was fitted on, and send frame.to_numpy()."
        )
    found = names.match(needed := model.needed_features())
    if missing := [quoted(name) for name in needed if name not in found]:
        raise _invalid(
            f"The model needs exactly one column for {listed(missing)}. "
            f"The frame has {listed([*map(quoted, names.names)])}."
        )
    return [labels[found[name]] if name in found else None for name in model.features]


def _frame_rows(frame: Any, labels: Sequence[Any], model: Model) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(frame), _ROWS_CONVERTED_AT_ONCE):
        part = getattr(frame, "iloc", frame)[start : start + _ROWS_CONVERTED_AT_ONCE]
        by_column = [
            [None] * len(part) if column.ignored else _cells(part[label], column.type)
            for label, column in zip(labels, model.input_columns(), strict=True)
        ]
        yield from zip(*by_column, strict=True)


def _cells(column: Any, kind: ColumnType) -> list[Any]:
    """A frame's types follow from the rows that it happens to hold. Convert where that is exact."""
    cells = column.to_list() if hasattr(column, "to_list") else column.tolist()
    if kind == "number":
        return [int(cell) if type(cell) is bool else cell for cell in cells]
    if kind == "boolean":
        return [bool(cell) if _is_whole(cell) and cell in (0, 1) else cell for cell in cells]
    return [str(int(cell)) if _is_whole(cell) else cell for cell in cells]


def _is_whole(cell: object) -> bool:
    return type(cell) is int or (type(cell) is float and cell.is_integer())


def _invalid(message: str) -> InvalidRequest:
    return InvalidRequest(message, "invalid_input")
