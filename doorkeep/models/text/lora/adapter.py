"""LoRA classifiers. All that name one base share a single copy of it."""

import threading
import weakref
from itertools import count
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.runtime import Floats, Sequences
from doorkeep.models.encoder.torch_runtime.loading import load_model, run_unpadded
from doorkeep.models.text.card import Card
from doorkeep.models.text.lora.lora_files import PEFT_PREFIX, read_head, read_lora
from doorkeep.models.text.settings import TextRoute

_EMBEDDINGS = "embed_tokens"
_EMBEDDING_COPIES = {
    f"{PEFT_PREFIX}{_EMBEDDINGS}.{name}" for name in ("weight", "base_layer.weight")
}


class SharedBase:
    """A text decoder. Adapters are switched and never merged, so its weights never change."""

    def __init__(self, folder: Path, route: TextRoute) -> None:
        model, _ = load_model(transformers.AutoModel, folder, route)
        self._decoder = getattr(model, "language_model", model)
        self._embeddings = self._decoder.get_input_embeddings().weight
        self._peft: Any = None
        self._lock = threading.Lock()
        self._numbers = count()
        self._active: str | None = None
        self.width: int = self._decoder.config.hidden_size
        # Adapters that no route uses any more. They go when the next one comes.
        self.retired: list[str] = []

    def add(self, folder: Path, config: Any, tensors: dict[str, Any]) -> str:
        with self._lock:
            tensors = self._without_own_embeddings(folder, config, tensors)
            name, self._active = f"adapter{next(self._numbers)}", None
            try:
                self._inject(name, config)
                self._fill(name, tensors)
            except (ValueError, RuntimeError, TypeError) as error:
                self.retired.append(name)
                raise DoorkeepError(
                    f"The adapter in {folder} does not fit its base: {error} "
                    "Check base and base_revision."
                ) from error
            while self.retired:
                if (old := self.retired.pop()) in self._peft.peft_config:
                    self._peft.delete_adapter(old)
        return name

    def hidden_states(self, name: str, ids: Any) -> Any:
        with self._lock:
            if self._active != name:
                self._peft.set_adapter(name, inference_mode=True)
                self._active = name
            return self._peft(input_ids=ids, use_cache=False).last_hidden_state

    def _without_own_embeddings(
        self, folder: Path, config: Any, tensors: dict[str, Any]
    ) -> dict[str, Any]:
        """peft saves the whole table beside a LoRA on it, whether or not training changed it."""
        copies = {} if _EMBEDDINGS in config.modules_to_save else _EMBEDDING_COPIES & tensors.keys()
        if not all(_is_same(tensors[name], self._embeddings) for name in copies):
            raise DoorkeepError(
                f"The adapter in {folder} has an {_EMBEDDINGS} table that differs from its base's. "
                "If that was trained or resized, merge the adapter into its base and serve the "
                "result as an ordinary model. Otherwise check base and base_revision."
            )
        return {name: tensor for name, tensor in tensors.items() if name not in copies}

    def _inject(self, name: str, config: Any) -> None:
        if self._peft is None:
            self._peft = peft.PeftModel(self._decoder, config, adapter_name=name)
        else:
            self._peft.add_adapter(name, config)
        self._peft.eval()  # New layers begin with their dropout on.

    def _fill(self, name: str, tensors: dict[str, Any]) -> None:
        """peft only warns of a tensor that has no place, and of a place that gets no tensor."""
        places = peft.get_peft_model_state_dict(
            self._peft, adapter_name=name, save_embedding_layers=False
        )
        for tensor in sorted(places.keys() | tensors.keys()):
            short = tensor.removeprefix(PEFT_PREFIX)
            if tensor not in places:
                raise ValueError(f"the base has no place for {short}.")
            if tensor not in tensors:
                raise ValueError(f"it lacks {short}.")
            if tensors[tensor].shape != places[tensor].shape:
                raise ValueError(f"{short} should have the shape {list(places[tensor].shape)}.")
        peft.set_peft_model_state_dict(self._peft, tensors, adapter_name=name)


def _is_same(first: Any, second: Any) -> bool:
    """Either may have been rounded to the other's precision."""
    second = second.cpu()
    return any(torch.equal(a.to(b.dtype), b) for a, b in ((first, second), (second, first)))


_bases: weakref.WeakValueDictionary[tuple[str, ...], SharedBase] = weakref.WeakValueDictionary()
_finding_base = threading.Lock()


def _shared_base(folder: Path, base_id: str, route: TextRoute, config: Any) -> SharedBase:
    # peft cannot replace a module for one adapter that another has put a LoRA on.
    key = base_id, route.device, route.precision, *sorted(config.modules_to_save)
    with _finding_base:
        base = _bases[key] = _bases.get(key) or SharedBase(folder, route)
    return base


class AdapterClassifier:
    def __init__(self, card: Card, base_id: str, threads: int) -> None:
        assert card.adapter is not None
        assert card.base is not None
        folder, self._device = card.source.folder, card.route.device
        self._pooling = card.adapter.pooling
        self._threads = threads
        config, tensors = read_lora(folder)
        self.base = _shared_base(card.base.folder, base_id, card.route, config)
        head = read_head(folder, len(card.scorer.labels), self.base.width)
        self._head = [part.to(self._device) for part in head if part is not None]
        self._name = self.base.add(folder, config, tensors)
        weakref.finalize(self, self.base.retired.append, self._name)

    def forward(self, sequences: Sequences, types: Sequences | None = None) -> list[Floats]:
        return run_unpadded(self._forward, [sequences], self._device, self._threads)

    def _forward(self, ids: Any) -> Any:
        hidden = self.base.hidden_states(self._name, ids).float()
        if self._pooling == "mean":
            pooled = hidden.mean(dim=1)
        else:
            pooled = hidden[:, -1 if self._pooling == "last" else 0]
        return torch.nn.functional.linear(pooled, *self._head)
