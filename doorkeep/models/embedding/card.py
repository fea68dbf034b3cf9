"""All that can be known about an embedding model without loading weights."""

from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from doorkeep.errors import DoorkeepError
from doorkeep.models.embedding.layers import Layer, Normalize, Truncate, read_layer
from doorkeep.models.embedding.pooling import Pooling, read_pooling
from doorkeep.models.embedding.prompts import Prompts, read_prompts
from doorkeep.models.embedding.settings import EmbeddingRoute
from doorkeep.models.encoder.architecture import read_architecture
from doorkeep.models.encoder.pretrained import Output, Pretrained
from doorkeep.models.encoder.sentence_transformers import MODULES, SavedModel, read_saved_model
from doorkeep.models.encoder.source import Source, locate_route


@dataclass(frozen=True)
class Card(Pretrained):
    """`source` is the transformer's folder, which is `root` or lies in it."""

    route: EmbeddingRoute
    root: Source
    pooling: Pooling
    layers: tuple[Layer, ...]
    prompts: Prompts
    max_length: int

    @property
    def output(self) -> Output:
        return "first_token" if self.pooling.reads_first_token_only else "tokens"

    @property
    def widths(self) -> list[int]:
        """Of the vector after pooling, and after each layer."""
        pooled = len(self.pooling.modes) * self.architecture.hidden_size
        return list(accumulate(self.layers, lambda w, layer: layer.output_width(w), initial=pooled))

    @property
    def is_normalized(self) -> bool:
        return bool(self.layers) and isinstance(self.layers[-1], Normalize)


def read_card(route: EmbeddingRoute, home: Path, *, online: bool) -> Card:
    """Unless `online`, a Hub model that is not in the cache raises `NotDownloaded`."""
    root = locate_route(route, home, online=online)
    saved = read_saved_model(root)
    architecture = read_architecture(saved.transformer.folder)
    card = Card(
        route,
        saved.transformer,
        architecture,
        root,
        _pooling(route, root, saved),
        _layers(route, root, saved),
        read_prompts(route, saved.prompts, saved.config.default_prompt_name),
        saved.longest_input(route, architecture),
        lowercase=saved.lowercase,
    )
    if isinstance(route.dimensions, tuple) and max(route.dimensions, default=0) > card.widths[-1]:
        raise DoorkeepError(
            f"The dimensions of {route.path} must be at most {card.widths[-1]}, the model's own."
        )
    return card


def _pooling(route: EmbeddingRoute, root: Source, saved: SavedModel) -> Pooling:
    if saved.config.model_type not in (None, "SentenceTransformer"):
        raise DoorkeepError(
            f"{root.name} was saved as a {saved.config.model_type}, which gives no single dense "
            "vector for a text. Use a SentenceTransformer, and a [[reranker]] for a cross-encoder."
        )
    module = saved.modules[0] if saved.modules else None
    if module and module.kind != "Pooling":
        raise DoorkeepError(
            f"{root.name} has a {module.kind} module where Pooling must be. Use another model."
        )
    if route.pooling:
        return Pooling((route.pooling,))
    if module is None:
        raise DoorkeepError(
            f"{root.name} has no {MODULES} that names its pooling, so it is not a whole "
            "sentence-transformers model. If it was trained to embed, set the route's pooling "
            '(such as "mean" or "cls") and normalize as its authors say. A cross-encoder goes in '
            "[[reranker]]."
        )
    return read_pooling(root.folder / module.path / "config.json")


def _layers(route: EmbeddingRoute, root: Source, saved: SavedModel) -> tuple[Layer, ...]:
    modules = [module for module in (saved.modules or [])[1:] if module.kind != "Dropout"]
    layers = [read_layer(root, module) for module in modules]
    if route.normalize is not None and layers and isinstance(layers[-1], Normalize):
        layers.pop()
    if size := saved.config.truncate_dim:
        layers.append(Truncate(size))
    return (*layers, Normalize()) if route.normalize else tuple(layers)
