"""What a config.json says about a model, and whether our own graph computes that model."""

import re
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.files import checked, read_json

Size = Annotated[int, Meta(ge=1)]

FAMILIES = {
    "bert": "Bert",
    "distilbert": "DistilBert",
    "roberta": "Roberta",
    "xlm-roberta": "XLMRoberta",
    "mpnet": "MPNet",
}
ACTIVATIONS = ("gelu", "gelu_new", "gelu_pytorch_tanh", "relu")
# These number their positions from the padding token's ID, so the first rows go unused.
_OFFSET_POSITIONS = re.compile(
    "(xlm-)?roberta.*|camembert|data2vec-text|esm|ibert|longformer|luke|mpnet|xmod"
)
_OTHER_SPELLINGS = {
    **dict.fromkeys(("dim", "d_model", "n_embd"), "hidden_size"),
    "n_heads": "num_attention_heads",
    "n_layers": "num_hidden_layers",
    "n_positions": "max_position_embeddings",
}
_LEFTOVERS = re.compile(
    r"(.*\.)?(position_ids|token_type_ids|inv_freq|masked_bias)"
    r"|((\w+\.)?pooler|lm_head|cls|vocab_).*"
)


class Architecture(Struct, frozen=True, kw_only=True):
    """The options that change an encoder's scores. Defaults are those of transformers."""

    model_type: str
    architectures: list[str] | None = None
    id2label: dict[int, str | int] | None = None
    num_labels: Size = 2
    problem_type: str | None = None
    max_position_embeddings: int | None = None
    pad_token_id: int | None = None
    num_attention_heads: Any = 12
    hidden_size: Size = 768
    num_hidden_layers: Size = 12
    hidden_act: Any = "gelu"
    layer_norm_eps: float = 1e-12
    position_embedding_type: str | None = None
    is_decoder: bool = False
    is_causal: bool = False
    add_cross_attention: bool = False
    pruned_heads: dict[str, Any] | None = None
    quantization_config: Any = None
    auto_map: Any = None

    @property
    def first_position(self) -> int:
        if not _OFFSET_POSITIONS.fullmatch(self.model_type):
            return 0
        is_fixed = self.pad_token_id is None or self.model_type == "mpnet"
        return (1 if is_fixed else self.pad_token_id or 0) + 1

    @property
    def longest_input(self) -> int:
        """Where the architecture states no limit, the usual 512."""
        positions = self.max_position_embeddings or 0
        return (positions if positions > 0 else 512) - self.first_position

    def labels(self, folder: Path) -> tuple[str, ...]:
        named = labels_in_order(self.id2label or {}, folder / "config.json")
        return named or tuple(f"LABEL_{n}" for n in range(self.num_labels))

    def beyond_our_graph(self) -> str | None:
        """The first option that the built-in graph does not implement, as it is written."""
        if self.model_type not in FAMILIES:
            return f'model_type = "{self.model_type}"'
        if self.hidden_act not in ACTIVATIONS:
            return f'the activation "{self.hidden_act}"'
        switches = ("is_decoder", "is_causal", "add_cross_attention", "quantization_config")
        return next((name for name in switches if getattr(self, name)), None)

    def unsupported(self, *, as_classifier: bool) -> str | None:
        """Why both runtimes would load these weights happily, and then answer wrongly."""
        export = "Export the model to ONNX, and name that file in the route's onnx_file."
        family = FAMILIES.get(self.model_type)
        if self.auto_map:
            return f"auto_map asks for the folder's own code, which is never run. {export}"
        if as_classifier and (saved_as := self._other_than_a_classifier()):
            return (
                f"the model was saved as {saved_as}, so it has no standard classifier head. "
                "Use a model that was tuned and saved as AutoModelForSequenceClassification."
            )
        if family and self.position_embedding_type not in (None, "absolute"):
            return f'position_embedding_type is implemented only as "absolute". {export}'
        if self.pruned_heads:
            return f"pruned_heads is not implemented. {export}"
        return None

    def _other_than_a_classifier(self) -> str | None:
        family = FAMILIES.get(self.model_type, "")
        stock = f"{family}ForSequenceClassification"
        saved_as = (self.architectures or [stock])[0]
        is_stock = saved_as == stock if family else saved_as.endswith(stock)
        return None if is_stock else saved_as


def read_architecture(folder: Path) -> Architecture:
    path = folder / "config.json"
    config = read_json(path, dict[str, Any])
    if isinstance(config.get("text_config"), dict):
        config = config["text_config"] | config
    config |= {name: config[other] for other, name in _OTHER_SPELLINGS.items() if other in config}
    if config.get("model_type") == "distilbert":
        fixed = {"hidden_act": config.get("activation", "gelu"), "layer_norm_eps": 1e-12}
        config = {"num_hidden_layers": 6} | config | fixed
    return checked(config, Architecture, path)


def labels_in_order(id2label: dict[int, Any], path: Path) -> tuple[str, ...]:
    if sorted(id2label) != list(range(len(id2label))):
        raise DoorkeepError(f"{path}: id2label must number its labels from 0, with no gap.")
    return tuple(str(id2label[index]) for index in sorted(id2label))


def is_leftover(tensor: str) -> bool:
    """Whether a tensor that is not read is a mere buffer, or from pre-training."""
    return _LEFTOVERS.fullmatch(tensor) is not None
