"""All that can be known about a text route without loading weights."""

from dataclasses import dataclass
from pathlib import Path

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.architecture import Architecture, read_architecture
from doorkeep.models.encoder.pretrained import Pretrained
from doorkeep.models.encoder.settings import MIN_WINDOW
from doorkeep.models.encoder.source import Source, locate, locate_route
from doorkeep.models.text.adapter_config import Adapter, is_adapter, read_adapter
from doorkeep.models.text.scoring import Scorer
from doorkeep.models.text.settings import Activation, TextRoute
from doorkeep.models.text.thresholds import Tuning, read_tuning, require_known_labels

_ACTIVATIONS: dict[str | None, Activation] = {
    "multi_label_classification": "sigmoid",
    "single_label_classification": "softmax",
}


@dataclass(frozen=True)
class Card(Pretrained):
    """An adapter has the architecture of its base."""

    route: TextRoute
    scorer: Scorer
    max_window: int
    adapter: Adapter | None = None
    base: Source | None = None

    @property
    def window_size(self) -> int:
        return min(self.route.window_size, self.max_window)


def read_card(route: TextRoute, home: Path, *, online: bool) -> Card:
    """Unless `online`, a Hub model that is not in the cache raises `NotDownloaded`."""
    source = locate_route(route, home, online=online)
    adapter = base = None
    if is_adapter(source.folder):
        adapter = read_adapter(source.folder, route, home)
        base = locate(adapter.base, adapter.base_revision, adapter.base_home, online=online)
        architecture = read_architecture(base.folder)
        labels, problem_type = adapter.labels, adapter.problem_type
    else:
        _refuse_adapter_settings(route, source)
        architecture = read_architecture(source.folder)
        labels = route.labels or architecture.labels(source.folder)
        problem_type = architecture.problem_type
    if len(set(labels)) < len(labels):
        raise DoorkeepError(f"{source.name} repeats a label. Name each once in the route's labels.")
    tuning = read_tuning(source.folder, labels)
    activation = _activation(route, problem_type, tuning, len(labels), guess=adapter is None)
    scorer = Scorer(labels, activation, _thresholds(route, tuning, labels))
    max_window = _max_window(route, tuning, architecture)
    return Card(route, source, architecture, scorer, max_window, adapter, base)


def _refuse_adapter_settings(route: TextRoute, source: Source) -> None:
    for setting in ("pooling", "base", "base_revision"):
        if getattr(route, setting):
            raise DoorkeepError(
                f"{setting} is for LoRA adapters, and {source.name} has no adapter_config.json. "
                "Remove that setting."
            )


def _activation(
    route: TextRoute, problem_type: str | None, tuning: Tuning, count: int, *, guess: bool
) -> Activation:
    """With `guess`, an unmarked model is read as transformers reads it."""
    has_cuts = tuning.has_thresholds or route.thresholds or route.threshold is not None
    activation = route.activation or _ACTIVATIONS.get(problem_type)
    if activation is None and problem_type is None:
        activation = "sigmoid" if has_cuts or count == 1 else "softmax" if guess else None
    if activation is None:
        raise DoorkeepError(
            f"{route.model} does not say whether it is multi-label or single-label "
            f"(its problem_type is {problem_type or 'missing'}). "
            'Set the route\'s activation to "sigmoid" or "softmax".'
        )
    if activation == "softmax" and count == 1:
        raise DoorkeepError(
            f'Softmax over the one label of {route.model} is always 1. Set activation = "sigmoid".'
        )
    if activation == "softmax" and (route.thresholds or route.threshold is not None):
        raise DoorkeepError(
            f"{route.model} is scored with softmax, which picks the top label and uses no "
            'threshold. Remove the threshold, or set activation = "sigmoid".'
        )
    return activation


def _thresholds(route: TextRoute, tuning: Tuning, labels: tuple[str, ...]) -> tuple[float, ...]:
    own = route.thresholds or {}
    require_known_labels(own, labels, f"The route {route.path}")

    def threshold(label: str) -> float:
        choices = (own.get(label), route.threshold, tuning.per_label.get(label), tuning.overall)
        return next((choice for choice in choices if choice is not None), 0.5)

    return tuple(map(threshold, labels))


def _max_window(route: TextRoute, tuning: Tuning, architecture: Architecture) -> int:
    longest = architecture.longest_input
    if longest < MIN_WINDOW:
        raise DoorkeepError(
            f"{route.model} takes only {longest} tokens, and a window has at least "
            f"{MIN_WINDOW}. Check max_position_embeddings in its config.json."
        )
    return min(route.max_length or tuning.max_length or longest, longest)
