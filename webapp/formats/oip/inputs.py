"""A request's tensors as one model's rows: one tensor for all of them, or one for each column."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from doorkeep.models.tabular.columns import ArrayReader
from doorkeep.models.tabular.info import ColumnType
from doorkeep.models.tabular.rows import Rows
from doorkeep.models.tabular.runtime.section import Array
from doorkeep.webapp.formats.oip import tensors
from doorkeep.webapp.formats.oip.errors import invalid
from doorkeep.webapp.formats.oip.messages import (
    Datatype,
    InferenceRequest,
    InputParameters,
    InputTensor,
    TensorMetadata,
)

_DATATYPES: dict[ColumnType, Datatype] = {"number": "FP64", "string": "BYTES", "boolean": "BOOL"}
_NO_PARAMETERS = InputParameters()


class Inputs:
    def __init__(self, reader: ArrayReader) -> None:
        self._reader = reader
        self._info = info = reader.info
        names = info.features or map(str, range(info.width))
        self._columns = dict(zip(names, info.columns, strict=True))

    def describe(self) -> list[TensorMetadata]:
        """The form that suits the model best. It takes the other one too."""
        if self._info.takes_only_numbers:
            return [TensorMetadata("input-0", "FP64", [-1, self._info.width])]
        return [
            TensorMetadata(name, _DATATYPES[column.type], [-1, 1])
            for name, column in self._columns.items()
            if not column.ignored
        ]

    def example(self, row: Any) -> list[dict[str, Any]]:
        """The tensors for a row of the model's own format."""
        cells = row if isinstance(row, dict) else dict(zip(self._columns, row, strict=True))
        return [
            {
                "name": tensor.name,
                "shape": [1, tensor.shape[1]],
                "datatype": tensor.datatype,
                "data": [cells[name] for name in names],
            }
            for tensor in self.describe()
            for names in [self._columns if self._info.takes_only_numbers else [tensor.name]]
        ]

    def read(self, body: InferenceRequest, binary: memoryview) -> Rows:
        first, count = body.inputs[0], body.inputs[0].shape[0]
        if not 1 <= count <= self._reader.max_rows:
            raise invalid(f"inputs[0].shape must begin with 1 to {self._reader.max_rows} rows")
        if len(body.inputs) == 1 and (first.shape[1:] or [1]) == [self._info.width]:
            (rows,) = _arrays(body, binary)
            return self._reader.from_rows(rows.reshape(count, -1))
        self._check_columns(body.inputs, count)
        names = [tensor.name for tensor in body.inputs]
        sent = dict(zip(names, map(np.ravel, _arrays(body, binary)), strict=True))
        left_out = np.zeros(count)
        return self._reader.from_columns([sent.get(name, left_out) for name in self._columns])

    def _check_columns(self, inputs: Sequence[InputTensor], count: int) -> None:
        forms = (
            f"send one tensor of shape [rows, {self._info.width}], or one of shape [rows] or "
            "[rows, 1] for each column, under that column's name"
        )
        names = {tensor.name for tensor in inputs}
        if len(inputs) == 1 and names.isdisjoint(self._columns):
            raise invalid(f"inputs[0] has the wrong shape: {forms}")
        for name, column in self._columns.items():
            if name not in names and not column.ignored:
                raise invalid(f"inputs has no tensor for column '{name}': {forms}")
        for index, tensor in enumerate(inputs):
            if tensor.name not in self._columns:
                raise invalid(f"inputs[{index}].name is not a column of this model")
            if tensor.shape not in ([count], [count, 1]):
                rule = "[rows] or [rows, 1], with the same rows for each column"
                raise invalid(f"inputs[{index}].shape must be {rule}")
        if len(names) < len(inputs):
            raise invalid("inputs has two tensors for one column")


def _arrays(body: InferenceRequest, binary: memoryview) -> Iterator[Array]:
    """Binary data follows the JSON, in the order of its tensors."""
    sizes = [(tensor.parameters or _NO_PARAMETERS).binary_data_size for tensor in body.inputs]
    if sum(filter(None, sizes)) != len(binary):
        raise invalid(
            "the inputs' binary_data_size must add up to the bytes that follow the JSON, whose "
            "own length goes in Inference-Header-Content-Length"
        )
    missing = body.parameters.missing_string if body.parameters else None
    for index, (tensor, size) in enumerate(zip(body.inputs, sizes, strict=True)):
        place = f"inputs[{index}]"
        if bool(tensor.data) == (size is not None):
            raise invalid(f"{place} must have either data or parameters.binary_data_size")
        if size is None:
            values = tensors.from_json(tensor, place)
        else:
            values, binary = tensors.from_binary(tensor, binary[:size], place), binary[size:]
        if tensor.parameters and tensor.parameters.content_type == "pd_json":
            values = tensors.parse_elements(values, place)
        if missing is not None and tensor.datatype == "BYTES":
            values[values == np.array(missing, object)] = None
        yield values
