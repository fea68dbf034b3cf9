"""The service's replies as `Client` returns them. Fields that a later service adds are ignored."""

from typing import Any

from doorkeep import replies
from doorkeep.replies import Generation, Label

__all__ = ["Application", "Generation", "Label", "Model", "Predictions", "TextScores"]


class Model(replies.ListedModel, frozen=True):
    """One route. `features`, `width` and `classes` are a classifier's; `labels` a text model's."""

    kind: str
    features: list[str] | None = None
    width: int | None = None
    classes: list[Label] | None = None
    labels: list[str] | None = None
    target: bool = False  # whether a text route requires one
    limits: dict[str, Any] = {}  # noqa: RUF012


class Application(replies.NewKey, frozen=True):
    """A stored application, with its key."""


class Predictions(replies.Predictions, frozen=True):
    # From the reply's headers.
    fingerprint: str | None = None


class TextScores(replies.TextScores, frozen=True):
    fingerprint: str | None = None
