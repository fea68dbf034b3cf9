"""The service's replies as `Client` returns them. Fields that a later service adds are ignored."""

from collections.abc import Sequence
from typing import Any

from msgspec import field

from doorkeep import replies
from doorkeep.replies import Column, Generation, Label, Usage

__all__ = ["Application", "Generation", "Label", "Model", "Predictions", "TextScores", "Usage"]


class Model(replies.ListedModel, frozen=True):
    """One route. The fields from `features` to `classes` are a table model's."""

    kind: str
    features: list[str] | None = None
    width: int | None = None
    columns: list[Column] | None = None
    classes: list[Label] | None = None
    labels: list[str] | None = None
    has_probabilities: bool = True
    target: bool = False  # whether a text route requires one
    limits: dict[str, Any] = field(default_factory=dict)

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
