"""The names that each encoder family gives its modules."""

from typing import NamedTuple


class Layout(NamedTuple):
    # Before all names but the head's, in a model that was saved with a head.
    prefix: str
    pooler: str = "classifier.dense"
    pooler_activation: str = "Tanh"
    head: str = "classifier.out_proj"
    has_token_types: bool = True
    relative_bias: str | None = None
    layer: str = "encoder.layer"
    query: str = "attention.self.query"
    key: str = "attention.self.key"
    value: str = "attention.self.value"
    attention_out: str = "attention.output.dense"
    attention_norm: str = "attention.output.LayerNorm"
    expand: str = "intermediate.dense"
    contract: str = "output.dense"
    output_norm: str = "output.LayerNorm"


LAYOUTS = {
    "bert": Layout("bert.", "bert.pooler.dense", head="classifier"),
    "roberta": Layout("roberta."),
    "xlm-roberta": Layout("roberta."),
    "mpnet": Layout(
        "mpnet.",
        has_token_types=False,
        relative_bias="encoder.relative_attention_bias",
        query="attention.attn.q",
        key="attention.attn.k",
        value="attention.attn.v",
        attention_out="attention.attn.o",
        attention_norm="attention.LayerNorm",
    ),
    "distilbert": Layout(
        "distilbert.",
        "pre_classifier",
        pooler_activation="Relu",
        head="classifier",
        has_token_types=False,
        layer="transformer.layer",
        query="attention.q_lin",
        key="attention.k_lin",
        value="attention.v_lin",
        attention_out="attention.out_lin",
        attention_norm="sa_layer_norm",
        expand="ffn.lin1",
        contract="ffn.lin2",
        output_norm="output_layer_norm",
    ),
}
