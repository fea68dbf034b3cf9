"""The graph of a BERT-family classifier, built from its safetensors file.

A batch is its sequences laid end to end, with no padding. The dense layers, which are nearly all
of the work, take every token at once; attention loops over the sequences. So a text's scores do
not depend on what it was batched with.
"""

import numpy as np
from onnx import TensorProto, helper

from doorkeep.models.encoder.architecture import Architecture
from doorkeep.models.encoder.onnx_runtime.graph import Graph
from doorkeep.models.encoder.onnx_runtime.int8 import Int8Products
from doorkeep.models.encoder.onnx_runtime.weights import LAYOUTS, Floats, Weights

_FLOAT, _INT, _BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
_value = helper.make_tensor_value_info


class Encoder:
    """Every hidden state has the shape [1, tokens, width]."""

    def __init__(
        self, graph: Graph, weights: Weights, architecture: Architecture, *, int8: bool
    ) -> None:
        self._graph = graph
        self._weights = weights
        self._architecture = architecture
        self._names = LAYOUTS[architecture.model_type]
        weights.require(
            self._names.head,
            self._names.pooler,
            fix="That is part of the classifier head: use a model tuned for classification.",
        )
        self._width = len(weights.read(f"{self._names.embeddings}.LayerNorm.bias", None))
        heads = architecture.num_attention_heads
        if not isinstance(heads, int) or heads < 1 or self._width % heads:
            raise weights.mismatch(f"{heads} attention heads cannot share {self._width} channels")
        self._int8 = Int8Products(graph, weights.layer_norms(self._width)) if int8 else None
        self._normalized: set[str] = set()

    def serialize(self) -> bytes:
        hidden = self._embeddings()
        last = self._architecture.num_hidden_layers - 1
        for index in range(last + 1):
            hidden = self._layer(hidden, f"{self._names.layer}.{index}.", is_last=index == last)
        self._head(hidden)
        self._weights.require_all_read()
        inputs = [_value("words", _FLOAT, [1, "tokens", self._width])]
        inputs += [_value("positions", _INT, [1, "tokens"])]
        inputs += [_value(name, _INT, ["sequences"]) for name in ("starts", "ends")]
        return self._graph.serialize(inputs, _value("logits", _FLOAT, [1, "sequences", None]))

    def embedding_table(self, name: str, rows: int | None = None) -> Floats:
        """The "word" table stays out of the graph, whose input is the rows that a batch needs."""
        tensor = f"{self._names.embeddings}.{name}_embeddings.weight"
        return self._weights.read(tensor, rows, self._width)

    def _embeddings(self) -> str:
        graph, prefix, table = self._graph, self._names.embeddings, self.embedding_table
        places = table("position", self._architecture.max_position_embeddings or 512)
        places = places[self._architecture.first_position :]
        if self._names.has_token_types:
            places = places + table("token_type")[0]
        positions = graph.op("Gather", graph.constant(places), "positions")
        return self._add_and_normalize("words", positions, f"{prefix}.LayerNorm")

    def _layer(self, hidden: str, prefix: str, *, is_last: bool) -> str:
        names, graph = self._names, self._graph
        keys, key_bias = self._dense(hidden, prefix + names.key)
        values, value_bias = self._dense(hidden, prefix + names.value)
        if is_last:  # The head reads each sequence's first position and no other.
            hidden = graph.op("Gather", hidden, "starts", axis=1)
            self._normalized.add(hidden)
        queries, query_bias = self._dense(hidden, prefix + names.query)
        bias = graph.constant(np.concatenate([query_bias, key_bias, value_bias]))
        attended = self._attention(queries, keys, values, bias, one_query_each=is_last)
        mixed, mixed_bias = self._dense(attended, prefix + names.attention_out)
        hidden = self._add_and_normalize(mixed, hidden, prefix + names.attention_norm, mixed_bias)
        wide, wide_bias = self._dense(hidden, prefix + names.expand, any_width=True)
        wide = self._activation(wide, graph.constant(wide_bias))
        narrow, narrow_bias = self._dense(wide, prefix + names.contract, inputs=len(wide_bias))
        return self._add_and_normalize(narrow, hidden, prefix + names.output_norm, narrow_bias)

    def _attention(
        self, queries: str, keys: str, values: str, bias: str, *, one_query_each: bool
    ) -> str:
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
                bias,
                num_heads=self._architecture.num_attention_heads,
            )
            still_going = graph.op("Identity", going)
            longer = graph.op("SequenceInsert", done, attended)
        sequence = helper.make_tensor_sequence_value_info
        body.input.extend(
            [_value(turn, _INT, []), _value(going, _BOOL, []), sequence(done, _FLOAT, None)]
        )
        body.output.extend([_value(still_going, _BOOL, []), sequence(longer, _FLOAT, None)])
        turns, nothing = graph.op("Size", "starts"), graph.op("SequenceEmpty", dtype=_FLOAT)
        parts = graph.op("Loop", turns, graph.constant(True), nothing, body=body)
        return graph.op("ConcatFromSequence", parts, axis=1)

    def _dense(
        self, rows: str, module: str, *, inputs: int | None = None, any_width: bool = False
    ) -> tuple[str, Floats]:
        """The product, and the bias, which is left for the next step to add."""
        bias = self._weights.read(f"{module}.bias", None if any_width else self._width)
        weight = self._weights.read(f"{module}.weight", len(bias), inputs or self._width)
        if self._int8:
            return self._int8.multiply(rows, weight, is_normalized=rows in self._normalized), bias
        return self._graph.op("MatMul", rows, self._graph.constant(weight.T)), bias

    def _activation(self, rows: str, bias: str) -> str:
        match self._architecture.hidden_act:
            case "gelu":
                return self._graph.op("BiasGelu", rows, bias)
            case "relu":
                return self._graph.op("Relu", self._graph.op("Add", rows, bias))
        return self._graph.op("FastGelu", rows, bias)

    def _add_and_normalize(
        self, rows: str, residual: str, module: str, bias: Floats | None = None
    ) -> str:
        graph = self._graph
        scale = self._weights.read(f"{module}.weight", self._width)
        shift = self._weights.read(f"{module}.bias", self._width)
        total = graph.op("Add", rows, residual)
        if bias is not None:
            total = graph.op("Add", total, graph.constant(bias))
        normalized = graph.op(
            "LayerNormalization",
            total,
            graph.constant(scale),
            graph.constant(shift),
            epsilon=self._architecture.layer_norm_eps,
        )
        self._normalized.add(normalized)
        return normalized

    def _head(self, hidden: str) -> None:
        graph, names = self._graph, self._names
        self._int8 = None  # The head is a sliver of the work, and its errors go straight to scores.
        pooled, bias = self._dense(hidden, names.pooler)
        pooled = graph.op(names.pooler_activation, graph.op("Add", pooled, graph.constant(bias)))
        logits, bias = self._dense(pooled, names.head, any_width=True)
        graph.op("Add", logits, graph.constant(bias), name="logits")
