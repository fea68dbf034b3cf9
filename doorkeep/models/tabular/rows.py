"""A classifier's request body: one type with the model's real bounds, and its way into an array."""

import re
import struct
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from doorkeep.models.tabular.info import ModelInfo
from doorkeep.models.tabular.number_grid import read_grid
from doorkeep.validation import rule

Rows = NDArray[np.float64]

_UNFIT_FOR_A_FIELD = re.compile(r'["\\\x00-\x1f]')


class RowsBody:
    def __init__(self, info: ModelInfo, max_rows: int, name: Callable[[str], str]) -> None:
        self._width, self._max_rows = info.width, max_rows
        self._features = info.features or ()
        self._pack = struct.Struct(f"{info.width}d").pack
        rows: Any = Annotated[
            list[_row_type(info, name("Row"))],  # type: ignore[misc]
            Meta(min_length=1, max_length=max_rows),
            rule(f"a list of 1 to {max_rows} rows"),
        ]
        self.type = msgspec.defstruct(
            name("Request"), [("inputs", rows)], forbid_unknown_fields=True
        )

    def read_plain_numbers(self, data: bytes) -> Rows | None:
        return read_grid(data, self._width, self._max_rows)

    def to_array(self, body: Any) -> Rows:
        rows = [row if type(row) is list else self._in_order(row) for row in body.inputs]
        # Several times faster than numpy's own conversion of nested lists.
        packed = b"".join(starmap(self._pack, rows))
        return np.frombuffer(packed).reshape(len(rows), -1)

    def _in_order(self, row: Any) -> Sequence[float]:
        if isinstance(row, dict):
            return [row[feature] for feature in self._features]
        return msgspec.structs.astuple(row)


def _row_type(info: ModelInfo, name: str) -> Any:
    exactly = Meta(min_length=info.width, max_length=info.width)
    numbers = f"a list of exactly {info.width} number{'s' * (info.width > 1)}"
    positional = Annotated[list[float], exactly, rule(numbers)]
    if info.features is None:
        return positional
    if any(map(_UNFIT_FOR_A_FIELD.search, info.features)):
        named: Any = Annotated[dict[Literal[info.features], float], exactly]  # type: ignore[name-defined]
    else:
        fields = {f"f{index}": feature for index, feature in enumerate(info.features)}
        named = msgspec.defstruct(
            name, [(field, float) for field in fields], rename=fields, forbid_unknown_fields=True
        )
    return positional | Annotated[named, rule("an object with a number for each feature")]
