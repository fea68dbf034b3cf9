"""Fitting a scaler and an MLP, and scoring them on rows that they have not seen."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing import from_sklearn
from doorkeep.models.tabular.info import Column, Scores
from doorkeep.models.tabular.predictor import Predictor
from doorkeep.models.tabular.training.datasets import Dataset
from doorkeep.models.tabular.training.scoring import confusion_table, hold_out, scores_of

HIDDEN = (128, 64)
EPOCHS = 2000
MAX_WEIGHTS = 20_000_000
_ROWS_FOR_EARLY_STOPPING = 2000
# Below this, the matrices are so small that BLAS threads cost more than they give.
_WEIGHTS_FOR_THREADS = 100_000
_MAX_VALUE = 1e100  # the variance squares it


@dataclass(frozen=True, repr=False, eq=False)
class Trained:
    classifier: Predictor
    scores: Scores
    confusion: NDArray[np.intp]
    epochs: int


class Training:
    """One fit. Another thread may ask for its `progress()` while it runs."""

    def __init__(
        self, data: Dataset, *, hidden: Sequence[int] = HIDDEN, seed: int = 0, epochs: int = EPOCHS
    ) -> None:
        self.data = data
        self.held_out = hold_out(data.targets, seed)
        _check_size(data, hidden)
        self.model = _untrained_model(data.targets[~self.held_out], hidden, seed, epochs)

    def progress(self) -> tuple[int, float] | None:
        """The last finished epoch and its loss."""
        losses = getattr(self.model, "loss_curve_", None)
        return (len(losses), losses[-1]) if losses else None

    def run(self) -> Trained:
        data, held = self.data, self.held_out
        pipeline = make_pipeline(StandardScaler(copy=False), self.model)
        is_small = _count_weights(data, self.model.hidden_layer_sizes) < _WEIGHTS_FOR_THREADS
        with threadpool_limits(1 if is_small else None):
            converged = _fit(pipeline, data.rows[~held], data.targets[~held])
        predicted = pipeline.predict(data.rows[held])
        confusion = confusion_table(data.targets[held], predicted, len(data.classes))
        scores = scores_of(confusion, training_rows=int((~held).sum()), converged=converged)
        # It was fitted on plain arrays and class indexes, which scikit-learn never reinterprets.
        classifier = from_sklearn(
            pipeline,
            columns=list(map(Column, data.features)),
            classes=data.classes,
            scores=scores,
            example=data.example,
        )
        return Trained(classifier, scores, confusion, self.model.n_iter_)


def _untrained_model(
    targets: NDArray[np.intp], hidden: Sequence[int], seed: int, epochs: int
) -> Any:
    """Against overfitting: early stopping where rows can be spared for it, else weight decay."""
    counts = np.bincount(targets)
    stops_early = len(targets) >= _ROWS_FOR_EARLY_STOPPING and bool(counts.min() >= 10)
    return MLPClassifier(
        tuple(hidden),
        alpha=1e-4 if stops_early else 0.1,
        early_stopping=stops_early,
        learning_rate_init=0.003,
        n_iter_no_change=15,
        max_iter=epochs,
        random_state=seed,
    )


def _check_size(data: Dataset, hidden: Sequence[int]) -> None:
    weights = _count_weights(data, hidden)
    if weights > MAX_WEIGHTS:
        raise DoorkeepError(
            f"Such a network has {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            "Give smaller layers with --hidden."
        )
    largest = np.maximum(data.rows.max(axis=0), -data.rows.min(axis=0))
    if largest.max() > _MAX_VALUE:
        raise DoorkeepError(
            f"Column '{data.features[largest.argmax()]}' holds a number of size "
            f"{largest.max():g}, too large to scale. Correct it, or leave it out with --drop."
        )


def _count_weights(data: Dataset, hidden: Sequence[int]) -> int:
    return sum(a * b for a, b in pairwise([len(data.features), *hidden, len(data.classes)]))


def _fit(pipeline: Any, rows: NDArray[np.float64], targets: NDArray[np.intp]) -> bool:
    """Whether the fit converged. scikit-learn tells that, and of Ctrl+C, only by warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pipeline.fit(rows, targets)
    if any("interrupted" in str(warning.message) for warning in caught):
        raise KeyboardInterrupt
    return not any(warning.category is ConvergenceWarning for warning in caught)
