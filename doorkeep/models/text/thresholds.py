"""thresholds.json: the cut-offs that a model was tuned with, and its trained length."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.files import checked, read_json
from doorkeep.models.encoder.settings import WindowSize
from doorkeep.models.text.settings import Threshold

_CUT_OFF = re.compile("threshold|cut_?off", re.IGNORECASE)
# Notes on the tuning, such as f1_at_threshold or threshold_grid, which look like cut-offs too.
_NOTE = re.compile("_at_|grid|search|sweep|candidate", re.IGNORECASE)


class Tuning(NamedTuple):
    per_label: Mapping[str, float] = {}
    overall: float | None = None
    max_length: int | None = None

    @property
    def has_thresholds(self) -> bool:
        return bool(self.per_label) or self.overall is not None


def read_tuning(folder: Path, labels: Sequence[str]) -> Tuning:
    path = folder / "thresholds.json"
    if not path.exists():
        return Tuning()
    found = read_json(path, dict[str, Any])

    def take(key: str, schema: Any) -> Any:
        return checked(found.pop(key, None), schema | None, path, key)

    overall, max_length = take("global_threshold", Threshold), take("max_length", WindowSize)
    table = _per_label_table(found, labels, path)
    require_known_labels(table, labels, str(path))
    per_label = {label: checked(cut, Threshold, path, label) for label, cut in table.items()}
    tuning = Tuning(per_label, overall, max_length)
    if not tuning.has_thresholds:
        raise DoorkeepError(
            f'{path} holds no threshold that doorkeep recognises. Write {{"global_threshold": 0.5}}'
            f', or {{"thresholds": {{"{labels[0]}": 0.5, ...}}}} for each label.'
        )
    if overall is None and len(per_label) < len(labels):
        _refuse_unread_default(found, labels, path)
    return tuning


def require_known_labels(table: Mapping[str, Any], labels: Sequence[str], place: str) -> None:
    if unknown := [name for name in table if name not in labels]:
        raise DoorkeepError(
            f'{place} has a threshold for "{unknown[0]}", which is not a label of the model. '
            f"Its labels are: {', '.join(labels)}."
        )


def _per_label_table(found: dict[str, Any], labels: Sequence[str], path: Path) -> dict[str, Any]:
    """Training scripts name this table in many ways, or put the labels at the top level."""
    tables = {
        key: value
        for key, value in found.items()
        if isinstance(value, dict | list)
        and value
        and (_names_cuts(key) or key in ("per_label", "per_class", "labels"))
        and not (key == "labels" and isinstance(value, list))
    }
    if any(label in found for label in labels):
        tables["the top level"] = {k: v for k, v in found.items() if k in labels or _is_cut(v)}
    if len(tables) > 1:
        raise DoorkeepError(f"{path} has thresholds in {' and '.join(tables)}. Keep one of them.")
    key, table = tables.popitem() if tables else ("", {})
    if isinstance(table, dict):
        return table
    order = checked(found.get("labels", labels), list[str], path, "labels")
    if len(table) != len(order):
        raise DoorkeepError(f"{path}: {key} must hold {len(order)} values, one for each label.")
    return dict(zip(order, table, strict=True))


def _refuse_unread_default(found: dict[str, Any], labels: Sequence[str], path: Path) -> None:
    """The labels that the table leaves out would get 0.5 in its place."""
    for key, value in found.items():
        if key not in labels and _names_cuts(key) and _is_cut(value):
            raise DoorkeepError(f'{path}: "{key}" is not read. Rename it "global_threshold".')


def _names_cuts(key: str) -> bool:
    return bool(_CUT_OFF.search(key)) and not _NOTE.search(key)


def _is_cut(value: Any) -> bool:
    return isinstance(value, float) and 0 <= value <= 1
