"""From logits to scores, labels and the summaries of a document."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from doorkeep.models.text.settings import Activation
from doorkeep.replies import Summary, Window

ScoreFunction = Literal["sigmoid", "softmax", "none"]
Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Scorer:
    """Every array has a row for each window and a column for each label."""

    labels: tuple[str, ...]
    activation: Activation
    thresholds: tuple[float, ...]

    @property
    def thresholds_by_label(self) -> dict[str, float] | None:
        """Softmax picks the top label and has none."""
        return self._named(np.array(self.thresholds)) if self.activation == "sigmoid" else None

    def scores(
        self, logits: Sequence[NDArray[np.float32]], function: ScoreFunction | None = None
    ) -> Scores:
        """`function` takes the place of the model's own activation."""
        exact = np.array(logits, dtype=np.float64)
        if not np.isfinite(exact).all():
            raise FloatingPointError("the model's output is not finite")
        if function == "none":
            return exact
        if (function or self.activation) == "sigmoid":
            return np.asarray(np.exp(-np.logaddexp(0, -exact)), np.float64)
        powers = np.exp(exact - exact.max(axis=1, keepdims=True))
        return np.asarray(powers / powers.sum(axis=1, keepdims=True), np.float64)

    def chosen(self, scores: Scores) -> list[str]:
        """The labels that any of these windows earns, the highest score first."""
        if self.activation == "sigmoid":
            earned = np.flatnonzero((scores >= self.thresholds).any(axis=0))
        else:
            earned = np.unique(scores.argmax(axis=1))
        best = scores.max(axis=0)
        return [self.labels[index] for index in sorted(earned, key=lambda index: -best[index])]

    def window(self, text: str, start: int, end: int, row: Scores) -> Window:
        return Window(start, end, text[start:end], self._named(row), self.chosen(row[None]))

    def summary(self, scores: Scores) -> Summary:
        return Summary(max=self._named(scores.max(axis=0)), mean=self._named(scores.mean(axis=0)))

    def _named(self, row: Scores) -> dict[str, float]:
        return dict(zip(self.labels, row.tolist(), strict=True))
