"""Loading a model: the slow part, and the only one that imports a runtime."""

import logging
import time
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from doorkeep.errors import DoorkeepError, needs_extra
from doorkeep.models.encoder.files import fingerprint
from doorkeep.models.encoder.runtime import Resources, Runtime, return_freed_memory
from doorkeep.models.text.card import Card
from doorkeep.models.text.runtime import Choice, choose_runtime, fetch_weights
from doorkeep.models.text.settings import TextRoute

if TYPE_CHECKING:
    from doorkeep.models.encoder.tokenizer import Tokenizer

log = logging.getLogger("doorkeep.encoder")

_TEXT_LIBRARIES = ("filelock", "huggingface_hub", "ml_dtypes", "onnx", "onnxruntime", "tokenizers")


@dataclass(frozen=True)
class Loaded:
    tokenizer: "Tokenizer"
    runtime: Runtime
    runtime_name: str
    precision: str
    fingerprint: str


def load(card: Card, resources: Resources) -> Loaded:
    began, route = time.monotonic(), card.route
    log.info("Loading %s from %s", route.path, card.source.name)
    choice = choose_runtime(card)
    _require_libraries(choice.uses_torch, choice.reason, route.device)
    from doorkeep.models.encoder.tokenizer_files import tokenizer_files

    tokenizer = _load_tokenizer(card, choice.uses_torch)
    weights = fingerprint(choice.files)
    base = fingerprint(fetch_weights(card.base)) if card.base else ""
    runtime = _start(card, choice, tokenizer, base or weights, resources)
    _try_out(card, runtime, tokenizer)
    return_freed_memory()
    # Whatever can change an answer changes the fingerprint.
    settings = (
        card.scorer,
        route.precision,
        route.target_template,
        card.adapter and card.adapter.pooling,
    )
    loaded = Loaded(
        tokenizer,
        runtime,
        "torch" if choice.uses_torch else "onnx",
        "as exported" if choice.kind == "exported" else route.precision,
        fingerprint(tokenizer_files(card.source.folder), weights, base, *settings),
    )
    log.info(
        "Loaded %s in %.1f s (%s, %s, %s)",
        *(
            route.path,
            time.monotonic() - began,
            loaded.runtime_name,
            route.device,
            loaded.precision,
        ),
    )
    return loaded


def check_loadable(route: TextRoute, card: Card | None) -> None:
    """The libraries and the tokenizer. `card` is None for a model that has not been downloaded."""
    with needs_extra("text", "A text model"):
        for library in _TEXT_LIBRARIES:
            import_module(library)
    if card and not card.source.on_hub:
        choice = choose_runtime(card)
        uses_torch, reason = choice.uses_torch, choice.reason
    else:  # Choosing would download the weights.
        uses_torch, reason = route.runtime == "torch" or bool(card and card.adapter), route.model
    _require_libraries(uses_torch, reason, route.device)
    if card:
        _load_tokenizer(card, uses_torch)


def _load_tokenizer(card: Card, uses_torch: bool) -> "Tokenizer":
    from doorkeep.models.encoder.tokenizer_files import load_tokenizer

    model_type = card.architecture.model_type
    return load_tokenizer(card.source.folder, model_type, with_transformers=uses_torch)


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
    card: Card, choice: Choice, tokenizer: "Tokenizer", weights_id: str, resources: Resources
) -> Runtime:
    threads = resources.threads
    with needs_extra("adapters" if choice.uses_torch else "text", choice.reason or "A text model"):
        match choice.kind:
            case "graph":
                from doorkeep.models.encoder.onnx_runtime.prepared import PreparedGraph

                return PreparedGraph(card, weights_id, resources.cache, threads)
            case "exported":
                from doorkeep.models.encoder.onnx_runtime.exported import ExportedGraph

                return ExportedGraph(choice.files, card.route.device, threads)
            case "transformers":
                from doorkeep.models.encoder.torch_runtime.classifier import TorchClassifier

                return TorchClassifier(card, tokenizer, threads)
            case "adapter":
                from doorkeep.models.text.lora.adapter import AdapterClassifier

                return AdapterClassifier(card, weights_id, threads)


def _try_out(card: Card, runtime: Runtime, tokenizer: "Tokenizer") -> None:
    """Fail now, and not on a caller's text."""
    name, labels = card.source.name, card.scorer.labels
    try:
        logits = runtime.logits([tokenizer.probe(3), tokenizer.probe(8)])
    except Exception as error:  # Each runtime has errors of its own.
        raise DoorkeepError(
            f"{name} fails on a first text. Check that the tokenizer belongs to this model, and "
            f"that an ONNX export takes any length. The runtime said: {error}"
        ) from error
    if logits.shape != (2, len(labels)):
        raise DoorkeepError(
            f"{name} has {len(labels)} labels, but its output has the shape "
            f"{list(logits.shape[1:])}. It needs a classifier head with one score for each label."
        )
    if not np.isfinite(logits).all():
        raise DoorkeepError(f"{name} gives NaN or infinity. Use another checkpoint.")
