"""One tensor's data, in JSON or in binary, as an array: of objects for BYTES, else of float64."""

import math
import struct
from collections.abc import Iterable
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np

from doorkeep.models.tabular.info import Cell
from doorkeep.models.tabular.number_grid import read_numbers
from doorkeep.models.tabular.runtime.section import Array
from doorkeep.validation import explain, rule
from doorkeep.webapp.formats.oip.errors import invalid
from doorkeep.webapp.formats.oip.messages import Datatype, InputTensor

DTYPES: dict[Datatype, np.dtype[Any]] = {
    "BOOL": np.dtype("?"),
    "UINT8": np.dtype("<u1"),
    "UINT16": np.dtype("<u2"),
    "UINT32": np.dtype("<u4"),
    "UINT64": np.dtype("<u8"),
    "INT8": np.dtype("<i1"),
    "INT16": np.dtype("<i2"),
    "INT32": np.dtype("<i4"),
    "INT64": np.dtype("<i8"),
    "FP16": np.dtype("<f2"),
    "FP32": np.dtype("<f4"),
    "FP64": np.dtype("<f8"),
    "BYTES": np.dtype(object),
}

# Each element of a binary BYTES tensor follows its length.
_LENGTH = struct.Struct("<I")


def _flat_or_nested(element: Any, wording: str) -> msgspec.json.Decoder[list[Any]]:
    inner = list[Annotated[element, rule(wording)]]
    return msgspec.json.Decoder(list[Annotated[element | inner, rule(wording)]])


_NUMBERS = _flat_or_nested(float | None, "a finite number or null")
_DECODERS = {
    "BOOL": _flat_or_nested(bool | None, "true, false or null"),
    "BYTES": _flat_or_nested(float | str | bool | None, "a string, a number, true, false or null"),
}


def from_json(tensor: InputTensor, place: str) -> Array:
    decoder, data = _DECODERS.get(tensor.datatype, _NUMBERS), bytes(tensor.data)
    values = read_numbers(data, tensor.shape) if decoder is _NUMBERS else None
    if values is None:
        try:
            elements = _flattened(decoder.decode(data), tensor.shape, place)
        except msgspec.ValidationError as error:
            raise invalid(f"{place}.data{explain(error, decoder.type, '', data)}") from None
        except ValueError:
            raise invalid(f"{place}.data holds a string that is not UTF-8") from None
        values = np.array(elements, object if tensor.datatype == "BYTES" else np.float64)
    return _as_declared(values, tensor.datatype, place).reshape(tensor.shape)


def from_binary(tensor: InputTensor, data: memoryview, place: str) -> Array:
    count, dtype = math.prod(tensor.shape), DTYPES[tensor.datatype]
    if tensor.datatype == "BYTES":
        return np.array(_unpack_strings(data, count, place), object).reshape(tensor.shape)
    if len(data) != count * dtype.itemsize:
        rule = f"{dtype.itemsize} for each element of its shape"
        raise invalid(f"{place}.parameters.binary_data_size must be {rule}")
    with np.errstate(invalid="ignore"):  # a signalling NaN is a gap like any other
        return np.frombuffer(data, dtype).astype(np.float64).reshape(tensor.shape)


def parse_elements(values: Array, place: str) -> Array:
    """MLServer's `pd_json`, in which each element is the JSON of a cell."""
    try:
        cells = [msgspec.json.decode(each, type=Cell) for each in values.flat]
    except (TypeError, ValueError):
        raise invalid(f"with pd_json, each element of {place} must be a cell's JSON") from None
    return np.array(cells, object).reshape(values.shape)


def to_binary(values: Array, datatype: Datatype) -> bytes:
    if datatype != "BYTES":
        return values.astype(DTYPES[datatype], copy=False).tobytes()
    encoded: Iterable[bytes] = map(str.encode, values.flat)
    return b"".join([_LENGTH.pack(len(each)) + each for each in encoded])


def _flattened(elements: list[Any], shape: list[int], place: str) -> list[Any]:
    kinds = set(map(type, elements))
    if kinds == {list} and shape[1:] and set(map(len, elements)) == {shape[1]}:
        elements = list(chain.from_iterable(elements))
    elif list in kinds:
        raise invalid(f"{place}.data must be a flat list, or be nested as its shape says")
    if len(elements) != math.prod(shape):
        raise invalid(f"{place}.data must have as many elements as its shape says")
    return elements


def _as_declared(values: Array, datatype: Datatype, place: str) -> Array:
    """So that a tensor gets the same answer in JSON as in binary."""
    dtype = DTYPES[datatype]
    if datatype in ("FP16", "FP32"):
        with np.errstate(over="ignore"):  # the infinity is refused with its row and column
            return values.astype(dtype).astype(np.float64)
    if dtype.kind in "iu":
        bounds = np.iinfo(dtype)
        if ((values < bounds.min) | (values > float(bounds.max)) | (values % 1 > 0)).any():
            raise invalid(f"{place}.data must hold whole numbers that fit its datatype")
    return values


def _unpack_strings(data: memoryview, count: int, place: str) -> list[str]:
    strings, end = [], 0
    try:
        for _ in range(count):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(data, end)[0]
            strings.append(str(data[start:end], "utf-8"))
    except struct.error:
        end = -1
    except UnicodeDecodeError:
        raise invalid(f"{place} holds a string that is not UTF-8") from None
    if end != len(data):
        rule = "a length of 4 bytes and then that many, for each element of its shape"
        raise invalid(f"the binary data of {place} must be {rule}")
    return strings
