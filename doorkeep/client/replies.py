"""What the service answers. Fields that a later service adds are ignored."""

from typing import Any

from msgspec import Struct

Label = str | int | float | bool


class Model(Struct, frozen=True):
    """One route. `features`, `width` and `classes` are a classifier's; `labels` a text model's."""

    id: str
    path: str
    kind: str
    fingerprint: str | None = None
    features: list[str] | None = None
    width: int | None = None
    classes: list[Label] | None = None
    labels: list[str] | None = None
    target: bool = False  # whether a text route requires one
    limits: dict[str, Any] = {}


class Application(Struct, frozen=True):
    request_id: str
    api_key: str
    status: str

    def __repr__(self) -> str:
        return f"Application(request_id={self.request_id!r}, status={self.status!r})"


class Predictions(Struct, frozen=True):
    """Each list has an entry for each row. `predictions` are indexes into the model's classes."""

    predictions: list[int]
    probabilities: list[list[float]]
    labels: list[Label]
    fingerprint: str | None = None


class Window(Struct, frozen=True):
    start: int
    end: int
    text: str
    scores: dict[str, float]
    labels: list[str]


class Summary(Struct, frozen=True):
    max: dict[str, float]
    mean: dict[str, float]


class TextScores(Struct, frozen=True):
    model: str
    mode: str
    window_size: int
    overlap: int
    tokens: int
    labels: list[str]
    windows: list[Window]
    summary: Summary
    fingerprint: str | None = None


class Generation(Struct, frozen=True):
    """A count that the provider left out is None."""

    text: str
    model: str
    finish_reason: str | None
    input_tokens: int | None
    output_tokens: int | None
