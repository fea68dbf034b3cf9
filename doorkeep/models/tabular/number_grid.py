"""The usual large body, rows of plain numbers, parsed straight into an array.

msgspec makes a Python float of each number, and takes 2.7 times as long (see
benchmarks/json_libraries.py). This is only a short cut: whatever it does not recognise, valid or
not, goes to the route's real decoder.
"""

import threading

import numpy as np
from numpy.typing import NDArray

try:
    import simdjson
except ImportError:  # it has no wheels from Python 3.14 on, and is not installed there
    simdjson = None  # type: ignore[assignment]

# Below this, the decoder is as fast.
_WORTHWHILE_BYTES = 1024

_thread = threading.local()


def read_grid(body: bytes, width: int, max_rows: int) -> NDArray[np.float64] | None:
    if simdjson is None or len(body) < _WORTHWHILE_BYTES:
        return None
    if not hasattr(_thread, "parser"):
        _thread.parser = simdjson.Parser()
    # `as_buffer` flattens nested lists, so there must be none but the rows and the list of them.
    count = np.count_nonzero(np.frombuffer(body, np.uint8) == ord("[")) - 1
    if not 1 <= count <= max_rows:
        return None
    try:
        document = _thread.parser.parse(body)
        rows = document["inputs"]
        if len(document) != 1 or len(rows) != count or set(map(len, rows)) != {width}:
            return None
        return np.frombuffer(rows.as_buffer(of_type="d")).reshape(count, width)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return None
