"""A classifier that is ready to predict, and what can be said about it."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from doorkeep.models.tabular.network import Floats, Network, Overflow

__all__ = ["ClassScores", "Classifier", "ClassifierInfo", "Label", "Overflow", "Probes", "Scores"]

Label = str | int | float | bool


class ClassScores(Struct, frozen=True):
    """None stands for a score that no held-out row could measure."""

    precision: float | None
    recall: float | None
    f1: float | None
    rows: int


class Scores(Struct, frozen=True):
    """How the model did on rows that it was not fitted on."""

    accuracy: float
    per_class: tuple[ClassScores, ...]
    training_rows: int
    held_out_rows: int
    converged: bool


class ClassifierInfo(Struct, frozen=True, kw_only=True):
    width: int
    features: tuple[str, ...] | None
    classes: tuple[Label, ...]
    fingerprint: str = ""  # set by `with_fingerprint`
    # A row for the API description, which is public: never one of the owner's own.
    example: tuple[float, ...] | None = None
    origin: str = ""  # the scikit-learn steps that it was made from
    scores: Scores | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Probes:
    """Synthetic rows, with the probabilities that scikit-learn gave for them."""

    rows: NDArray[np.float64]
    probabilities: NDArray[np.float64]

    def disagreement(self, network: Network) -> float | None:
        """The largest difference, if it is more than rounding in that precision explains."""
        try:
            difference = float(np.abs(network.predict_proba(self.rows) - self.probabilities).max())
        except Overflow:
            return float("inf")
        return None if difference <= tolerance(network) else difference


def tolerance(network: Network) -> float:
    return 1e-9 if network.dtype == np.float64 else 1e-4


@dataclass(frozen=True, repr=False, eq=False)
class Classifier:
    info: ClassifierInfo
    network: Network
    probes: Probes

    @property
    def multiplications_per_row(self) -> int:
        return sum(layer.weights.size for layer in self.network.layers)

    def predict_proba(self, rows: NDArray[np.float64]) -> Floats:
        """A probability for each class, for each of `rows`, whose shape is (n, width).

        Raises `Overflow` for the first row that is too large to compute. `rows` is left as it is.
        """
        return self.network.predict_proba(rows)

    def __repr__(self) -> str:
        info = self.info
        return (
            f"<Classifier {info.fingerprint}: {info.width} features, {len(info.classes)} classes>"
        )
