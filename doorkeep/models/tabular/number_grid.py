"""The usual large body, rows of plain numbers, parsed straight into an array.

msgspec makes a Python float of each number, and takes 2.7 times as long (see
benchmarks/json_libraries.py). This is only a short cut: whatever it does not recognise, valid or
not, goes to the route's real decoder.
"""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import simdjson
from numpy.typing import NDArray

# Below this, the decoder is as fast.
_WORTHWHILE_BYTES = 1024

_NOT_A_GRID = (AttributeError, LookupError, RuntimeError, TypeError, ValueError)

_thread = threading.local()


def read_grid(body: bytes, width: int, max_rows: int) -> NDArray[np.float64] | None:
    """From `{"inputs": ROWS}`."""
    if len(body) < _WORTHWHILE_BYTES:
        return None
    count = _inner_lists(body)
    if not 1 <= count <= max_rows:
        return None
    try:
        document = _parse(body)
        return _as_rows(document["inputs"], count, width) if len(document) == 1 else None
    except _NOT_A_GRID:
        return None


def read_numbers(data: bytes, shape: Sequence[int]) -> NDArray[np.float64] | None:
    """From a flat list, or a list of rows."""
    if len(data) < _WORTHWHILE_BYTES:
        return None
    count = _inner_lists(data)
    try:
        if count:
            return _as_rows(_parse(data), count, shape[1]) if count == shape[0] else None
        return np.frombuffer(_parse(data).as_buffer(of_type="d")).reshape(shape)
    except _NOT_A_GRID:
        return None


def _parse(data: bytes) -> Any:
    if not hasattr(_thread, "parser"):
        _thread.parser = simdjson.Parser()
    return _thread.parser.parse(data)


def _inner_lists(data: bytes) -> int:
    """`as_buffer` flattens nested lists, so there must be none but the rows."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("["))) - 1


def _as_rows(rows: Any, count: int, width: int) -> NDArray[np.float64] | None:
    if len(rows) != count or set(map(len, rows)) != {width}:
        return None
    return np.frombuffer(rows.as_buffer(of_type="d")).reshape(count, width)
