"""Which runtime a model's files call for."""

from pathlib import Path
from typing import Literal, NamedTuple

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.files import WEIGHTS, weight_files
from doorkeep.models.encoder.pretrained import Pretrained
from doorkeep.models.encoder.source import Source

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

    def checked_for(self, model: Pretrained) -> "Choice":
        route = model.route
        if self.uses_torch and (route.runtime == "onnx" or route.onnx_file):
            raise DoorkeepError(f"{self.reason} cannot run on ONNX Runtime. Remove that setting.")
        if route.precision not in _PRECISIONS[self.kind]:
            raise DoorkeepError(
                f'precision = "{route.precision}" is not available for {model.source.name}. '
                '"int8" is for the safetensors of BERT, DistilBERT, RoBERTa, XLM-R and MPNet on '
                'ONNX Runtime, and "bf16" for runtime = "torch".'
            )
        return self


def choose_runtime(model: Pretrained) -> Choice:
    """Downloads the weights of a Hub model. Reads none."""
    return _choice(model).checked_for(model)


def fetch_weights(source: Source) -> list[Path]:
    if not (files := _safetensors(source)):
        raise DoorkeepError(
            f"{source.name} has no {Path(source.subfolder, WEIGHTS)}. A pytorch_model.bin is a "
            "pickle, which can run code, and is never read: load a trusted one in transformers or "
            "sentence-transformers, and call save_pretrained. To serve an ONNX export, name it in "
            "the route's onnx_file."
        )
    return [*files, source.folder / "config.json"]


def _choice(model: Pretrained) -> Choice:
    route, source, architecture = model.route, model.source, model.architecture
    if route.onnx_file:
        if exported := _exported(source, route.onnx_file):
            return exported
        raise DoorkeepError(f"{source.name} has no {route.onnx_file}. Check the route's onnx_file.")
    is_classifier = model.output == "logits"
    obstacle = architecture.beyond_our_graph()
    problem = architecture.unsupported(as_classifier=is_classifier)
    if route.runtime != "torch":
        if obstacle is None and problem is None and _safetensors(source):
            return Choice("graph", fetch_weights(source))
        # An embedding model's export may or may not hold its pooling, so it has to be named.
        if is_classifier and (exported := _exported(source, *_EXPORTS)):
            return exported
    if problem:
        raise DoorkeepError(f"{source.folder / 'config.json'}: {problem}")
    reason = f"{source.name}, with {obstacle}," if obstacle else 'runtime = "torch"'
    return Choice("transformers", fetch_weights(source), reason)


def _safetensors(source: Source) -> list[Path]:
    source.fetch(*[path.name for path in weight_files(source.folder)] or [WEIGHTS])
    return weight_files(source.folder)


def _exported(source: Source, *names: str) -> Choice | None:
    for name in names:
        with_tensors = [name, f"{name}_data", f"{name}.data"]
        source.fetch(*with_tensors)
        if (source.folder / name).is_file():
            paths = (source.folder / each for each in with_tensors)
            return Choice("exported", list(filter(Path.exists, paths)))
    return None
