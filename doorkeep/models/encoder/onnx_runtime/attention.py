"""Self-attention over sequences that are laid end to end, one sequence at a time."""

import numpy as np
from onnx import TensorProto, helper

from doorkeep.models.encoder.onnx_runtime.graph import Graph
from doorkeep.models.encoder.runtime import Floats

_FLOAT, _INT, _BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
_value, _sequence = helper.make_tensor_value_info, helper.make_tensor_sequence_value_info

# Fixed in MPNet's code, whatever its config.json says.
_BUCKETS_EACH_WAY, _EXACT_DISTANCES = 16, 8


class Attention:
    def __init__(self, graph: Graph, heads: int, position_bias: Floats | None) -> None:
        """`position_bias` is added to the scores, and has the shape [1, heads, query, key]."""
        self._graph = graph
        self._heads = heads
        self._position_bias = None if position_bias is None else graph.constant(position_bias)

    def attend(self, queries: str, keys: str, values: str, *, one_query_each: bool) -> str:
        graph, one = self._graph, self._graph.constant([1])
        turn, going, done = graph.new_name(), graph.new_name(), graph.new_name()
        with graph.nested() as body:
            index = graph.op("Reshape", turn, one)
            span = graph.op("Gather", "starts", index), graph.op("Gather", "ends", index)
            query_span = (index, graph.op("Add", index, one)) if one_query_each else span
            attended = graph.op(
                "MultiHeadAttention",
                graph.op("Slice", queries, *query_span, one),
                graph.op("Slice", keys, *span, one),
                graph.op("Slice", values, *span, one),
                *self._bias_inputs(query_span, span),
                num_heads=self._heads,
            )
            still_going = graph.op("Identity", going)
            longer = graph.op("SequenceInsert", done, attended)
        body.input.extend(
            [_value(turn, _INT, []), _value(going, _BOOL, []), _sequence(done, _FLOAT, None)]
        )
        body.output.extend([_value(still_going, _BOOL, []), _sequence(longer, _FLOAT, None)])
        turns, nothing = graph.op("Size", "starts"), graph.op("SequenceEmpty", dtype=_FLOAT)
        parts = graph.op("Loop", turns, graph.constant(True), nothing, body=body)
        return graph.op("ConcatFromSequence", parts, axis=1)

    def _bias_inputs(self, *spans: tuple[str, str]) -> list[str]:
        if self._position_bias is None:
            return []
        op, constant = self._graph.op, self._graph.constant
        lengths = op("Concat", *(op("Sub", end, start) for start, end in spans), axis=0)
        corner = op("Slice", self._position_bias, constant([0, 0]), lengths, constant([2, 3]))
        return ["", "", corner]  # after the projections' bias and the padding mask


def bucketed_position_bias(table: Floats, positions: int) -> Floats:
    """MPNet's. Near distances have a row of `table` each, and far ones two for each doubling."""
    offsets = np.arange(positions) - np.arange(positions)[:, None]
    distances = np.abs(offsets)
    doublings = np.log2(np.maximum(distances / _EXACT_DISTANCES, 1))
    buckets = np.minimum(distances, _EXACT_DISTANCES) + (2 * doublings).astype(np.int64)
    buckets = np.minimum(buckets, _BUCKETS_EACH_WAY - 1) + _BUCKETS_EACH_WAY * (offsets > 0)
    bias: Floats = table.T[None, :, buckets]
    return bias
