"""Fitting a scaler and an MLP, and scoring them on rows that they have not seen."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from doorkeep.models.classifier import Classifier, Scores
from doorkeep.models.datasets import Dataset, builtin_dataset
from doorkeep.models.importing import from_sklearn
from doorkeep.models.scoring import confusion_table, hold_out, scores_of

HIDDEN = (128, 64)
EPOCHS = 2000


@dataclass(frozen=True, repr=False, eq=False)
class Trained:
    classifier: Classifier
    scores: Scores
    confusion: NDArray[np.intp]
    epochs: int


def train_builtin(name: str, *, hidden: Sequence[int] = HIDDEN, seed: int = 0) -> Trained:
    return Training(builtin_dataset(name), hidden=hidden, seed=seed).run()


class Training:
    """One fit. Another thread may ask for its `progress()` while it runs."""

    def __init__(
        self, data: Dataset, *, hidden: Sequence[int] = HIDDEN, seed: int = 0, epochs: int = EPOCHS
    ) -> None:
        self.data = data
        self.held_out = hold_out(data.targets, seed)
        self.model = MLPClassifier(tuple(hidden), max_iter=epochs, random_state=seed)

    def progress(self) -> tuple[int, float] | None:
        """The last finished epoch and its loss."""
        losses = getattr(self.model, "loss_curve_", None)
        return (len(losses), losses[-1]) if losses else None

    def run(self) -> Trained:
        data, held = self.data, self.held_out
        pipeline = make_pipeline(StandardScaler(copy=False), self.model)
        with threadpool_limits(1):
            converged = _fit(pipeline, data.rows[~held], data.targets[~held])
        predicted = pipeline.predict(data.rows[held])
        confusion = confusion_table(data.targets[held], predicted, len(data.classes))
        scores = scores_of(confusion, training_rows=int((~held).sum()), converged=converged)
        # It was fitted on plain arrays and class indexes, which scikit-learn never reinterprets.
        pipeline[0].feature_names_in_ = np.array(data.features, dtype=object)
        self.model.classes_ = np.array(data.classes, dtype=object)
        classifier = from_sklearn(pipeline, scores=scores, example=data.example)
        return Trained(classifier, scores, confusion, self.model.n_iter_)


def _fit(pipeline: Any, rows: NDArray[np.float64], targets: NDArray[np.intp]) -> bool:
    """Whether the fit converged. scikit-learn tells that, and of Ctrl+C, only by warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pipeline.fit(rows, targets)
    if any("interrupted" in str(warning.message) for warning in caught):
        raise KeyboardInterrupt
    return not any(warning.category is ConvergenceWarning for warning in caught)
