"""All that can be known about a cross-encoder without loading weights."""

from dataclasses import dataclass
from pathlib import Path

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.architecture import read_architecture
from doorkeep.models.encoder.pretrained import Pretrained
from doorkeep.models.encoder.sentence_transformers import read_saved_model
from doorkeep.models.encoder.source import locate_route
from doorkeep.models.rerank.settings import RerankerRoute


@dataclass(frozen=True)
class Card(Pretrained):
    route: RerankerRoute
    output_count: int
    # Which of the outputs is the score.
    relevant: int
    # Goes before the query.
    prompt: str
    max_length: int


def read_card(route: RerankerRoute, home: Path, *, online: bool) -> Card:
    """Unless `online`, a Hub model that is not in the cache raises `NotDownloaded`."""
    root = locate_route(route, home, online=online)
    saved = read_saved_model(root)
    if saved.modules:
        raise DoorkeepError(
            f"{root.name} has a {saved.modules[0].kind} module, and a reranker must be a plain "
            "sequence classifier. Use a cross-encoder. A model that embeds goes in [[embedding]]."
        )
    architecture = read_architecture(saved.transformer.folder)
    labels = architecture.labels(saved.transformer.folder)
    return Card(
        route,
        saved.transformer,
        architecture,
        len(labels),
        _relevant(route, labels),
        saved.prompts.get(saved.config.default_prompt_name or "", ""),
        saved.longest_input(route, architecture),
        lowercase=saved.lowercase,
    )


def _relevant(route: RerankerRoute, labels: tuple[str, ...]) -> int:
    if route.label in labels:
        return labels.index(route.label)
    if route.label is None and len(labels) == 1:
        return 0
    raise DoorkeepError(
        f"{route.model} has the outputs {', '.join(labels)}. If it is a cross-encoder, set the "
        "route's label to the one that means relevant."
    )
