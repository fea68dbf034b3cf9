"""Loading a model: the slow part, and the only one that imports a runtime."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from doorkeep.errors import DoorkeepError, needs_extra
from doorkeep.models.encoder.choice import Choice, choose_runtime
from doorkeep.models.encoder.files import fingerprint
from doorkeep.models.encoder.memory import return_freed_memory, use_huge_pages
from doorkeep.models.encoder.pretrained import Pretrained
from doorkeep.models.encoder.runtime import Floats, Resources, Runtime
from doorkeep.models.encoder.settings import EncoderRoute

if TYPE_CHECKING:
    from doorkeep.models.encoder.tokenizer import Tokenizer

log = logging.getLogger("doorkeep.encoder")

_TEXT_LIBRARIES = ("filelock", "huggingface_hub", "ml_dtypes", "onnx", "onnxruntime", "tokenizers")

Described = TypeVar("Described", bound=Pretrained)


@dataclass(frozen=True)
class Loaded:
    tokenizer: "Tokenizer"
    runtime: Runtime
    runtime_name: str
    precision: str
    fingerprint: str


def load(
    model: Pretrained,
    choice: Choice,
    resources: Resources,
    *,
    settings: Sequence[object],
    check_output: Callable[[Floats], None],
    start: Callable[[], Runtime] | None = None,
) -> Loaded:
    """`settings` is all that can change an answer, apart from the chosen files and the tokenizer.

    `check_output` gets the output for a sample. `start` is for a runtime that is not known here.
    """
    began, route = time.monotonic(), model.route
    log.info("Loading %s from %s", route.path, model.source.name)
    _require_libraries(choice.uses_torch, choice.reason, route.device)
    from doorkeep.models.encoder.tokenizer_files import tokenizer_files

    tokenizer, weights = _load_tokenizer(model, choice.uses_torch), fingerprint(choice.files)
    with needs_extra("adapters" if choice.uses_torch else "text", choice.reason or "A text model"):
        runtime = start() if start else _start(model, choice, tokenizer, weights, resources)
    check_output(_try_out(model, runtime, tokenizer))
    return_freed_memory()
    if route.device == "cpu" and not choice.uses_torch:
        use_huge_pages()
    name = "torch" if choice.uses_torch else "onnx"
    precision = "as exported" if choice.kind == "exported" else route.precision
    seconds = time.monotonic() - began
    log.info("Loaded %s in %.1f s (%s, %s, %s)", route.path, seconds, name, route.device, precision)
    whole = fingerprint(tokenizer_files(model.source.folder), weights, *settings)
    return Loaded(tokenizer, runtime, name, precision, whole)


def require_logits(model: Pretrained, count: int, output: Floats) -> None:
    if output.shape != (count,):
        raise DoorkeepError(
            f"{model.source.name} has {count} labels, but its output has the shape "
            f"{list(output.shape)}. It needs a classifier head with one score for each label."
        )


def check_loadable(
    route: EncoderRoute,
    model: Described | None,
    choose: Callable[[Described], Choice] = choose_runtime,
    *,
    needs_torch: bool = False,
) -> None:
    """The libraries and the tokenizer. `model` is None if it has not been downloaded."""
    with needs_extra("text", "A text model"):
        for library in _TEXT_LIBRARIES:
            import_module(library)
    if model and not model.source.on_hub:
        choice = choose(model)
        uses_torch, reason = choice.uses_torch, choice.reason
    else:  # Choosing would download the weights.
        uses_torch, reason = route.runtime == "torch" or needs_torch, route.model
    _require_libraries(uses_torch, reason, route.device)
    if model:
        _load_tokenizer(model, uses_torch)


def _load_tokenizer(model: Pretrained, uses_torch: bool) -> "Tokenizer":
    from doorkeep.models.encoder.tokenizer_files import load_tokenizer

    model_type = model.architecture.model_type
    return load_tokenizer(
        model.source.folder, model_type, with_transformers=uses_torch, lowercase=model.lowercase
    )


def _require_libraries(uses_torch: bool, reason: str, device: str) -> None:
    if uses_torch:
        with needs_extra("adapters", reason):
            from doorkeep.models.encoder.torch_runtime.loading import require_device
    else:
        with needs_extra("text", "A text model"):
            import tokenizers  # noqa: F401

            from doorkeep.models.encoder.onnx_runtime.session import require_device
    require_device(device)


def _start(
    model: Pretrained, choice: Choice, tokenizer: "Tokenizer", weights_id: str, resources: Resources
) -> Runtime:
    if choice.kind == "graph":
        from doorkeep.models.encoder.onnx_runtime.prepared import PreparedGraph

        return PreparedGraph(model, weights_id, resources)
    if choice.kind == "exported":
        from doorkeep.models.encoder.onnx_runtime.exported import ExportedGraph

        return ExportedGraph(model, choice.files, resources.threads)
    from doorkeep.models.encoder.torch_runtime.transformer import Transformer

    return Transformer(model, tokenizer, resources.threads)


def _try_out(model: Pretrained, runtime: Runtime, tokenizer: "Tokenizer") -> Floats:
    """Fail now, and not on a caller's text."""
    name = model.source.name
    try:
        outputs = runtime.forward([tokenizer.probe(3), tokenizer.probe(8)])
    except Exception as error:  # Each runtime has errors of its own.
        raise DoorkeepError(
            f"{name} fails on a first text. Check that the tokenizer belongs to this model, and "
            f"that an ONNX export takes any length. The runtime said: {error}"
        ) from error
    if not all(np.isfinite(output).all() for output in outputs):
        raise DoorkeepError(f"{name} gives NaN or infinity. Use another checkpoint.")
    return outputs[0]
