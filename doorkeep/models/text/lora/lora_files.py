"""A LoRA classifier's tensors and options, renamed to fit the bare text decoder."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import peft
from safetensors.torch import load

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.files import read_json, reading
from doorkeep.models.text.adapter_config import ADAPTER_CONFIG, ADAPTER_WEIGHTS, HEAD_WEIGHTS

# The classes that the decoder was wrapped in for training, each of which added to every name.
# The names in rank_pattern and alpha_pattern may be written as regular expressions.
_WRAPPERS = re.compile(r"^\^?((base_model|model|language_model|backbone)\\?\.)*")
# Parts of those classes that a text's hidden states do not pass through.
_OUTSIDE_DECODER = re.compile(
    r"(lm_head|score|classifier|multi_modal_projector|(vision|audio)_tower|embed_(vision|audio))\b"
)
# These rewrite the base, which other adapters share, or were trained on a rewritten one.
_REWRITING_INITS = ("pissa", "olora", "corda", "loftq", "lora_ga")
_UNSUPPORTED = ("layer_replication", "alora_invocation_tokens", "target_parameters")
_SELECTORS = ("layers_to_transform", "layers_pattern", "exclude_modules")
PEFT_PREFIX = "base_model.model."


def read_lora(folder: Path) -> tuple[Any, dict[str, Any]]:
    """peft's configuration, and the tensors by the names that it gives them."""
    stored = {_bare(name): tensor for name, tensor in _tensors(folder / ADAPTER_WEIGHTS).items()}
    tensors = {name: tensor for name, tensor in stored.items() if not _OUTSIDE_DECODER.match(name)}
    config = _config(folder / ADAPTER_CONFIG, list(tensors))
    return config, {PEFT_PREFIX + name: tensor for name, tensor in tensors.items()}


def read_head(folder: Path, labels: int, width: int) -> tuple[Any, Any]:
    """One linear layer, under any name: its weight, and its bias or None."""
    path = folder / HEAD_WEIGHTS
    tensors = _tensors(path)
    parts = {name.rpartition(".")[2]: tensor.float() for name, tensor in tensors.items()}
    shapes = {name: tuple(tensor.shape) for name, tensor in parts.items()}
    weight = {"weight": (labels, width)}
    if len(parts) < len(tensors) or shapes not in (weight, weight | {"bias": (labels,)}):
        found = ", ".join(f"{name} {list(tensor.shape)}" for name, tensor in tensors.items())
        raise DoorkeepError(
            f"{path} holds {found or 'nothing'}. For {labels} labels on this base, the classifier "
            f"head must be one weight of shape [{labels}, {width}], with or without a bias."
        )
    return parts["weight"], parts.get("bias")


def _tensors(path: Path) -> dict[str, Any]:
    with reading(path):
        return load(path.read_bytes())  # not mapped: the owner may overwrite the file


def _bare(name: str) -> str:
    return _WRAPPERS.sub("", name)


def _config(path: Path, names: list[str]) -> Any:
    options = read_json(path, dict[str, Any])
    if option := _unsupported(options):
        raise DoorkeepError(
            f"{path}: {option} is not supported on a shared base. Merge the adapter into its base "
            "and serve the result as an ordinary model."
        )
    targets = options.get("target_modules")
    if not isinstance(targets, list) or any(options.get(key) is not None for key in _SELECTORS):
        # These patterns were written for the wrapped names. The tensors show what they selected.
        options |= dict.fromkeys(_SELECTORS)
        targets = [name.partition(".lora_")[0] for name in names if ".lora_" in name]
    saved = options.get("modules_to_save") or []
    options |= {
        "task_type": None,
        "inference_mode": True,
        "init_lora_weights": True,
        "target_modules": sorted(set(map(_bare, targets))),
        "modules_to_save": [_bare(n) for n in saved if not _OUTSIDE_DECODER.match(_bare(n))],
    }
    for pattern in ("rank_pattern", "alpha_pattern"):
        options[pattern] = {
            _bare(key): value for key, value in (options.get(pattern) or {}).items()
        }
    known = {field.name for field in fields(peft.LoraConfig)}
    if unknown := sorted(key for key, value in options.items() if value and key not in known):
        raise DoorkeepError(
            f"{path}: this peft does not know {unknown[0]}. Run: pip install -U peft"
        )
    try:
        return peft.LoraConfig(**{key: options[key] for key in known & options.keys()})
    except (TypeError, ValueError) as error:
        raise DoorkeepError(f"peft cannot use {path}: {error}") from error


def _unsupported(options: dict[str, Any]) -> str | None:
    if options.get("bias", "none") != "none":
        return "bias"
    if str(options.get("init_lora_weights")).lower().startswith(_REWRITING_INITS):
        return "this init_lora_weights"
    return next((option for option in _UNSUPPORTED if options.get(option)), None)
