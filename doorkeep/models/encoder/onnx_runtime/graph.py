"""Writing an ONNX graph whose large tensors go straight to a file of their own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

_RUNTIME_OPERATORS = (
    "BiasGelu",
    "FastGelu",
    "MatMulIntegerToFloat",
    "MultiHeadAttention",
)
_RUNTIME_DOMAIN = "com.microsoft"
# ONNX Runtime maps a tensor that starts on a page, and reads only the rows that are used.
_PAGE = 16_384


class Graph:
    """Values are known by name. Each method that makes one returns that name."""

    def __init__(self, tensor_file: BinaryIO, tensor_file_name: str) -> None:
        self._file = tensor_file
        self._file_name = tensor_file_name
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._numbers = count()

    def new_name(self) -> str:
        return f"v{next(self._numbers)}"

    def constant(self, value: ArrayLike) -> str:
        array, name = np.asarray(value), self.new_name()
        large = array.nbytes >= _PAGE
        self._constants.append(
            self._stored(array, name) if large else numpy_helper.from_array(array, name)
        )
        return name

    def op(self, kind: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        name = name or self.new_name()
        domain = _RUNTIME_DOMAIN if kind in _RUNTIME_OPERATORS else None
        self._nodes.append(helper.make_node(kind, inputs, [name], domain=domain, **attributes))
        return name

    @contextmanager
    def nested(self) -> Iterator[GraphProto]:
        """Collect the operations made in the block in a graph of their own, as a loop's body."""
        body, outer, self._nodes = GraphProto(name=self.new_name()), self._nodes, []
        yield body
        body.node.extend(self._nodes)
        self._nodes = outer

    def serialize(self, inputs: Sequence[ValueInfoProto], output: ValueInfoProto) -> bytes:
        graph = helper.make_graph(self._nodes, "encoder", inputs, [output], self._constants)
        operators = [helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=8)
        return bytes(model.SerializeToString())

    def _stored(self, array: NDArray[Any], name: str) -> TensorProto:
        self._file.write(bytes(-self._file.tell() % _PAGE))
        place = {"location": self._file_name, "offset": self._file.tell(), "length": array.nbytes}
        self._file.write(np.ascontiguousarray(array).data)
        tensor = TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor
