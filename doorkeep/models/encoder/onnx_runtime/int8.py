"""Dense layers in 8-bit integers, with no calibration data.

Stock dynamic quantization fails on these encoders because a few channels, and a few tokens, are
many times larger than the rest and take up the whole scale. Three measures keep the answers:

- Each token has a scale of its own, so it is not affected by its neighbours or batch-mates.
- The outsized channels of the residual stream stay in fp32. The layer norms betray them.
- The other channels are mixed by a Hadamard rotation, which spreads any peak that is left. The
  weights are rotated alike, so the product is the same.
"""

import io
import math

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from doorkeep.models.encoder.onnx_runtime.graph import Graph
from doorkeep.models.encoder.onnx_runtime.session import open_session
from doorkeep.models.encoder.runtime import Floats

_CHANNELS_PER_OUTLIER = 48
_ROTATED_TOGETHER = 64
_STEP = np.float32(1 / 127)
_ZERO = np.uint8(128)


class Int8Products:
    def __init__(self, graph: Graph, layer_norms: Floats) -> None:
        self._graph = graph
        self._outliers = _outlier_channels(layer_norms)
        self._quantized: dict[str, tuple[str, str]] = {}

    def multiply(self, rows: str, weight: Floats, *, is_normalized: bool) -> str:
        graph, kept = self._graph, np.ones(weight.shape[1], np.float32)
        if not is_normalized:
            return self._rounded_product(rows, weight, kept)
        kept[self._outliers] = 0
        outliers = graph.op("Gather", rows, graph.constant(self._outliers), axis=2)
        exact = graph.op("MatMul", outliers, graph.constant(weight[:, self._outliers].T))
        return graph.op("Add", self._rounded_product(rows, weight * kept, kept), exact)

    def _rounded_product(self, rows: str, weight: Floats, kept: Floats) -> str:
        graph, rotation = self._graph, _rotation(len(kept))
        if rows not in self._quantized:  # Queries, keys and values share their input.
            self._quantized[rows] = self._quantize(rows, kept, rotation)
        integers, row_peaks = self._quantized[rows]
        rotated = (weight.reshape(-1, len(rotation)) @ rotation).reshape(weight.shape)
        steps = np.maximum(np.abs(rotated).max(axis=1) * _STEP, np.finfo(np.float32).tiny)
        rounded = np.rint(rotated.T / steps).astype(np.int8)
        constants = map(graph.constant, (rounded, _STEP, steps, _ZERO))
        return graph.op("Mul", graph.op("MatMulIntegerToFloat", integers, *constants), row_peaks)

    def _quantize(self, rows: str, kept: Floats, rotation: Floats) -> tuple[str, str]:
        op, constant = self._graph.op, self._graph.constant
        if not kept.all():
            rows = op("Mul", rows, constant(kept))
        blocks = op(
            "MatMul", op("Reshape", rows, constant([-1, len(rotation)])), constant(rotation)
        )
        rows = op("Reshape", blocks, constant([1, -1, len(kept)]))
        peaks = op("ReduceMax", op("Abs", rows), constant([-1]))
        return op("QuantizeLinear", op("Div", rows, peaks), constant(_STEP), constant(_ZERO)), peaks


def signed_products_saturate() -> bool:
    """They do on x86 without VNNI, where slower kernels for unsigned weights are the exact ones."""
    graph, size = Graph(io.BytesIO(), ""), 64
    weight = graph.constant(np.full((size, size), 127, np.int8))
    graph.op("MatMulInteger", "rows", weight, name="sums")
    rows = helper.make_tensor_value_info("rows", TensorProto.UINT8, [size, size])
    sums = helper.make_tensor_value_info("sums", TensorProto.INT32, [size, size])
    session = open_session(graph.serialize([rows], sums), "cpu", threads=1)
    [result] = session.run(None, {"rows": np.full((size, size), 255, np.uint8)})
    return bool((result != size * 127 * 255).any())


def _outlier_channels(norms: Floats) -> NDArray[np.int64]:
    """The channels whose scales and shifts stray furthest, over all the layer norms."""
    strays = (norms - np.median(norms, axis=1, keepdims=True)) ** 2
    strays /= norms.var(axis=1, keepdims=True) + 1e-12
    count = math.ceil(norms.shape[1] / _CHANNELS_PER_OUTLIER)
    return np.sort(np.argsort(strays.sum(axis=0), kind="stable")[-count:]).astype(np.int64)


def _rotation(width: int) -> Floats:
    """An orthogonal Hadamard matrix. Mixed signs keep an all-positive row from making a peak."""
    size = math.gcd(width, _ROTATED_TOGETHER)
    matrix = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    signs = np.random.default_rng(0).choice([-1, 1], (size, 1))
    return np.array(matrix * signs / math.sqrt(size), np.float32)
