"""Which runtime a text classifier's files call for."""

from pathlib import Path
from typing import Literal, NamedTuple

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.architecture import require_stock_classifier, unsupported
from doorkeep.models.encoder.files import WEIGHTS, weight_files
from doorkeep.models.encoder.source import Source
from doorkeep.models.text.adapter_config import ADAPTER_CONFIG, ADAPTER_WEIGHTS, HEAD_WEIGHTS
from doorkeep.models.text.card import Card

Kind = Literal["graph", "exported", "transformers", "adapter"]

_EXPORTS = ("model.onnx", "onnx/model.onnx")
_PRECISIONS: dict[Kind, tuple[str, ...]] = {
    "graph": ("fp32", "int8"),
    "exported": ("fp32",),
    "transformers": ("fp32", "bf16"),
    "adapter": ("fp32", "bf16"),
}


class Choice(NamedTuple):
    kind: Kind
    # Everything that the runtime reads, but for the tokenizer and an adapter's base.
    files: list[Path]
    # Completes "... needs the 'adapters' extra".
    reason: str = ""

    @property
    def uses_torch(self) -> bool:
        return self.kind in ("transformers", "adapter")


def choose_runtime(card: Card) -> Choice:
    """Downloads the weights of a Hub model. Reads none."""
    route = card.route
    choice = _adapter(card) if card.adapter else _whole_model(card)
    if choice.uses_torch and (route.runtime == "onnx" or route.onnx_file):
        raise DoorkeepError(f"{choice.reason} cannot run on ONNX Runtime. Remove that setting.")
    if route.precision not in _PRECISIONS[choice.kind]:
        raise DoorkeepError(
            f'precision = "{route.precision}" is not available for {card.source.name}. '
            '"int8" is for the safetensors of BERT, DistilBERT, RoBERTa and XLM-R on ONNX Runtime, '
            'and "bf16" for runtime = "torch".'
        )
    return choice


def fetch_weights(source: Source) -> list[Path]:
    if not (files := _safetensors(source)):
        raise DoorkeepError(
            f"{source.name} has no {WEIGHTS}. A pytorch_model.bin is a pickle, which can run code, "
            "and is never read: load a trusted one in transformers and call save_pretrained."
        )
    return [*files, source.folder / "config.json"]


def _safetensors(source: Source) -> list[Path]:
    source.fetch(*[path.name for path in weight_files(source.folder)] or [WEIGHTS])
    return weight_files(source.folder)


def _adapter(card: Card) -> Choice:
    card.source.fetch(ADAPTER_WEIGHTS, HEAD_WEIGHTS)
    files = [card.source.folder / name for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS, HEAD_WEIGHTS)]
    if missing := [path.name for path in files if not path.exists()]:
        raise DoorkeepError(
            f"{card.source.name} lacks {' and '.join(missing)}. A LoRA classifier needs its "
            "adapter and its classifier head as they were trained."
        )
    return Choice("adapter", files, f"The LoRA adapter in {card.source.name}")


def _whole_model(card: Card) -> Choice:
    route, source, architecture = card.route, card.source, card.architecture
    if route.onnx_file:
        if exported := _exported(source, route.onnx_file):
            return exported
        raise DoorkeepError(f"{source.name} has no {route.onnx_file}. Check the route's onnx_file.")
    obstacle = architecture.beyond_our_graph()
    if route.runtime != "torch":
        if obstacle is None and not unsupported(architecture) and _safetensors(source):
            return Choice("graph", fetch_weights(source))
        if exported := _exported(source, *_EXPORTS):
            return exported
    require_stock_classifier(architecture, source.folder)
    reason = f"{source.name}, with {obstacle}," if obstacle else 'runtime = "torch"'
    return Choice("transformers", fetch_weights(source), reason)


def _exported(source: Source, *names: str) -> Choice | None:
    for name in names:
        with_tensors = [name, f"{name}_data", f"{name}.data"]
        source.fetch(*with_tensors)
        if (source.folder / name).is_file():
            paths = (source.folder / each for each in with_tensors)
            return Choice("exported", list(filter(Path.exists, paths)))
    return None
