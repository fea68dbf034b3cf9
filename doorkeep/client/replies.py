"""The service's replies as `Client` returns them. Fields that a later service adds are ignored."""

from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

from doorkeep import replies
from doorkeep.replies import Column, Generation, Label, RerankResult, Usage

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray

__all__ = [
    "Application",
    "Embeddings",
    "Generation",
    "Label",
    "Model",
    "Predictions",
    "Ranking",
    "RerankResult",
    "TextScores",
    "Usage",
]


class Model(replies.ListedModel, frozen=True):
    """One route. The fields from `features` to `classes` are a table model's."""

    kind: str
    features: list[str] | None = None
    width: int | None = None
    columns: list[Column] | None = None
    classes: list[Label] | None = None
    labels: list[str] | None = None
    has_probabilities: bool = True
    dimensions: int | None = None  # of an embedding model's vectors, if known
    target: bool = False  # whether a text route requires one
    window_size: int | None = None
    overlap: int = 0
    limits: dict[str, Any] = field(default_factory=dict)
    price: dict[str, Decimal] | None = None

    def input_columns(self) -> list[Column]:
        """`columns`, also where the service is too old to list them and takes numbers only."""
        names: Sequence[str | None] = self.features or (None,) * (self.width or 0)
        return self.columns or [Column(name, "number", nullable=False) for name in names]

    def needed_features(self) -> list[str]:
        """The names of the features, less those that the model drops."""
        columns = self.input_columns()
        return [each.name for each in columns if each.name is not None and not each.ignored]


class Application(replies.NewKey, frozen=True):
    """A stored application, with its key."""


class Predictions(replies.Predictions, frozen=True):
    """A regressor's `predictions` are its numbers, and it has no probabilities or labels."""

    predictions: list[Any]
    probabilities: list[list[float]] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    # From the reply's headers.
    fingerprint: str | None = None

    def fits(self, model: Model, rows: int) -> bool:
        labelled = rows if model.classes else 0
        return (
            len(self.predictions) == rows
            and set(map(type, self.predictions)) <= {int, float}
            and len(self.labels) == labelled
            and len(self.probabilities) == labelled * model.has_probabilities
            and set(map(len, self.probabilities)) <= {len(model.classes or ())}
            and all(0 <= each.row < rows for each in self.unseen)
        )


class TextScores(replies.TextScores, frozen=True):
    fingerprint: str | None = None


class Embeddings(Struct, frozen=True, eq=False):
    """A row for each text. `truncated` and `windowed` are the indexes of the long ones."""

    vectors: "NDArray[float32]"
    tokens: int
    truncated: list[int]
    windowed: list[int]
    fingerprint: str | None


class Ranking(Struct, frozen=True):
    """The most relevant document comes first."""

    results: list[RerankResult]
    tokens: int
    fingerprint: str | None
