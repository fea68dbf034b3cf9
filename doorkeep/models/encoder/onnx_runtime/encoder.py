"""The graph of a BERT-family model, built from its safetensors file.

A batch is its sequences laid end to end, with no padding. The dense layers, which are nearly all
of the work, take every token at once; attention loops over the sequences. So a text's output does
not depend on what it was batched with.
"""

from onnx import TensorProto, helper

from doorkeep.models.encoder.architecture import Architecture
from doorkeep.models.encoder.onnx_runtime.attention import Attention, bucketed_position_bias
from doorkeep.models.encoder.onnx_runtime.graph import Graph
from doorkeep.models.encoder.onnx_runtime.int8 import Int8Products
from doorkeep.models.encoder.onnx_runtime.layouts import LAYOUTS
from doorkeep.models.encoder.pretrained import Output
from doorkeep.models.encoder.runtime import Floats
from doorkeep.models.encoder.weights import Weights

_FLOAT, _INT = TensorProto.FLOAT, TensorProto.INT64
_value = helper.make_tensor_value_info


class Encoder:
    """Every hidden state has the shape [1, tokens, width]."""

    def __init__(
        self, graph: Graph, weights: Weights, architecture: Architecture, *, int8: bool
    ) -> None:
        self._graph = graph
        self._weights = weights
        self._architecture = architecture
        self._names = names = LAYOUTS[architecture.model_type]
        self._prefix = names.prefix if weights.has_module(names.prefix) else ""
        self._width = len(weights.read(f"{self._prefix}embeddings.LayerNorm.bias", None))
        self._int8 = Int8Products(graph, weights.layer_norms(self._width)) if int8 else None
        self._normalized: set[str] = set()

    def serialize(self, output: Output) -> bytes:
        hidden, attention = self._embeddings(), self._attention()
        last = self._architecture.num_hidden_layers - 1
        for index in range(last + 1):
            prefix = f"{self._prefix}{self._names.layer}.{index}."
            first_token_only = index == last and output != "tokens"
            hidden = self._layer(hidden, prefix, attention, first_token_only=first_token_only)
        if output == "logits":
            hidden = self._classifier_head(hidden)
        self._weights.require_all_read(under="" if output == "logits" else self._prefix)
        inputs = [_value("words", _FLOAT, [1, "tokens", self._width])]
        inputs += [_value(name, _INT, [1, "tokens"]) for name in ("positions", "types")]
        inputs += [_value(name, _INT, ["sequences"]) for name in ("starts", "ends")]
        return self._graph.serialize(inputs, _value(hidden, _FLOAT, [1, None, None]))

    def embedding_table(self, name: str, rows: int | None = None) -> Floats:
        """The "word" table stays out of the graph, whose input is the rows that a batch needs."""
        tensor = f"{self._prefix}embeddings.{name}_embeddings.weight"
        return self._weights.read(tensor, rows, self._width)

    def _embeddings(self) -> str:
        graph, table, words = self._graph, self.embedding_table, "words"
        places = table("position", self._architecture.max_position_embeddings or 512)
        places = places[self._architecture.first_position :]
        if self._names.has_token_types:
            if len(types := table("token_type")) == 1:
                places = places + types
            else:
                words = graph.op("Add", words, graph.op("Gather", graph.constant(types), "types"))
        positions = graph.op("Gather", graph.constant(places), "positions")
        return self._add_and_normalize(words, positions, f"{self._prefix}embeddings.LayerNorm")

    def _attention(self) -> Attention:
        heads, bias = self._architecture.num_attention_heads, None
        if not isinstance(heads, int) or heads < 1 or self._width % heads:
            problem = f"{heads} attention heads cannot share {self._width} channels"
            raise self._weights.mismatch(problem)
        if module := self._names.relative_bias:
            table = self._weights.read(f"{self._prefix}{module}.weight", 32, heads)
            bias = bucketed_position_bias(table, self._architecture.longest_input)
        return Attention(self._graph, heads, bias)

    def _layer(
        self, hidden: str, prefix: str, attention: Attention, *, first_token_only: bool
    ) -> str:
        names, graph = self._names, self._graph
        # A bias on the keys adds the same to all of a query's scores, which softmax undoes.
        keys, _ = self._dense(hidden, prefix + names.key)
        values, value_bias = self._dense(hidden, prefix + names.value)
        if first_token_only:
            hidden = graph.op("Gather", hidden, "starts", axis=1)
            self._normalized.add(hidden)
        queries = self._with_bias(*self._dense(hidden, prefix + names.query))
        attended = attention.attend(queries, keys, values, one_query_each=first_token_only)
        # Attention's weights sum to one, so the values' bias comes through it unchanged.
        mixed, mixed_bias = self._dense(attended, prefix + names.attention_out, shift=value_bias)
        hidden = self._add_and_normalize(
            self._with_bias(mixed, mixed_bias), hidden, prefix + names.attention_norm
        )
        wide, wide_bias = self._dense(hidden, prefix + names.expand, any_width=True)
        wide = self._activation(wide, wide_bias)
        narrow = self._with_bias(*self._dense(wide, prefix + names.contract, inputs=len(wide_bias)))
        return self._add_and_normalize(narrow, hidden, prefix + names.output_norm)

    def _dense(
        self,
        rows: str,
        module: str,
        *,
        inputs: int | None = None,
        any_width: bool = False,
        shift: Floats | None = None,
    ) -> tuple[str, Floats]:
        """The product, and the bias, which is left for the next step to add.

        `shift` is a bias that is still owed to `rows`.
        """
        bias = self._weights.read(f"{module}.bias", None if any_width else self._width)
        weight = self._weights.read(f"{module}.weight", len(bias), inputs or self._width)
        if shift is not None:
            bias = bias + weight @ shift
        if self._int8:
            return self._int8.multiply(rows, weight, is_normalized=rows in self._normalized), bias
        return self._graph.op("MatMul", rows, self._graph.constant(weight.T)), bias

    def _with_bias(self, rows: str, bias: Floats) -> str:
        return self._graph.op("Add", rows, self._graph.constant(bias))

    def _activation(self, rows: str, bias: Floats) -> str:
        if self._architecture.hidden_act == "relu":
            return self._graph.op("Relu", self._with_bias(rows, bias))
        kind = "BiasGelu" if self._architecture.hidden_act == "gelu" else "FastGelu"
        return self._graph.op(kind, rows, self._graph.constant(bias))

    def _add_and_normalize(self, rows: str, residual: str, module: str) -> str:
        graph = self._graph
        scale = self._weights.read(f"{module}.weight", self._width)
        shift = self._weights.read(f"{module}.bias", self._width)
        normalized = graph.op(
            "LayerNormalization",
            graph.op("Add", rows, residual),
            graph.constant(scale),
            graph.constant(shift),
            epsilon=self._architecture.layer_norm_eps,
        )
        self._normalized.add(normalized)
        return normalized

    def _classifier_head(self, hidden: str) -> str:
        names = self._names
        self._weights.require(
            names.head,
            names.pooler,
            fix="That is part of the classifier head: use a model tuned for classification.",
        )
        self._int8 = None  # The head is a sliver of the work, and its errors go straight to scores.
        pooled = self._with_bias(*self._dense(hidden, names.pooler))
        pooled = self._graph.op(names.pooler_activation, pooled)
        return self._with_bias(*self._dense(pooled, names.head, any_width=True))
