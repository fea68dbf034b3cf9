"""What a LoRA classifier's folder says about itself. The route may override each answer."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.architecture import labels_in_order
from doorkeep.models.encoder.files import read_json
from doorkeep.models.encoder.settings import Revision, is_hub_name
from doorkeep.models.text.settings import Labels, Pooling, TextRoute

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
HEAD_WEIGHTS = "classifier_head.safetensors"
CLASSIFIER_CONFIG = "classifier_config.json"


class _Classifier(Struct):
    labels: Labels | None = None
    id2label: dict[int, str] | None = None
    pooling: Any = None
    problem_type: str | None = None
    base: str | None = None
    base_model: str | None = None
    revision: Revision | None = None
    base_revision: Revision | None = None


class _Peft(Struct):
    peft_type: Literal["LORA"]
    base_model_name_or_path: str | None = None
    revision: Revision | None = None


class Adapter(NamedTuple):
    labels: tuple[str, ...]
    pooling: Pooling
    problem_type: str | None
    base: str
    base_revision: str | None
    # What a relative `base` starts from.
    base_home: Path


_POOLINGS: dict[str, Pooling] = {
    "last": "last",
    "last_token": "last",
    "mean": "mean",
    "first": "first",
}
_WANTED = {
    "labels": "labels (the names, in the order of the head's rows)",
    "pooling": 'pooling ("last", "mean" or "first", as in training)',
    "base": "base (the Hugging Face name or the folder of the base model)",
    "base_revision": "base_revision (the commit of the base that it was trained on)",
}


def is_adapter(folder: Path) -> bool:
    return (folder / ADAPTER_CONFIG).exists() or (folder / ADAPTER_WEIGHTS).exists()


def read_adapter(folder: Path, route: TextRoute, home: Path) -> Adapter:
    path = folder / CLASSIFIER_CONFIG
    peft = read_json(folder / ADAPTER_CONFIG, _Peft)
    own = read_json(path, _Classifier) if path.exists() else _Classifier()
    base = route.base or own.base or own.base_model or peft.base_model_name_or_path
    base_home = home if route.base else folder
    found: dict[str, Any] = {
        "labels": route.labels or own.labels or labels_in_order(own.id2label or {}, path),
        "pooling": route.pooling or _POOLINGS.get(str(own.pooling)),
        "base": base,
        "base_revision": route.base_revision or own.base_revision or own.revision or peft.revision,
    }
    missing = [key for key, value in found.items() if not value]
    if base and not is_hub_name(base, base_home):  # A folder has no revisions.
        missing = [key for key in missing if key != "base_revision"]
    if missing:
        raise DoorkeepError(
            f"{path} does not give: {'; '.join(_WANTED[key] for key in missing)}. "
            f"Add {'it' if len(missing) == 1 else 'them'} there or to the route's [[text]] table."
        )
    return Adapter(**found, problem_type=own.problem_type, base_home=base_home)
