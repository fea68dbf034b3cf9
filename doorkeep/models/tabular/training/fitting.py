"""Fitting a pipeline, and scoring it on rows that it has not seen."""

import warnings
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing import from_sklearn
from doorkeep.models.tabular.info import Column, RegressionScores, Scores
from doorkeep.models.tabular.predictor import Predictor
from doorkeep.models.tabular.training import scoring
from doorkeep.models.tabular.training.datasets import Dataset
from doorkeep.models.tabular.training.recipes import Recipe
from doorkeep.tables import quoted

MAX_WEIGHTS = 20_000_000
# Below these sizes of a network, or of a table for trees, threads cost more than they give.
_WEIGHTS_FOR_THREADS = 100_000
_CELLS_FOR_THREADS = 1_000_000
_MAX_VALUE = 1e100  # the variance squares it
_MIN_ROWS_TO_COMPARE = 10


@dataclass(frozen=True, repr=False, eq=False)
class Trained:
    predictor: Predictor
    scores: Scores | RegressionScores
    confusion: NDArray[np.intp] | None  # a classifier's
    epochs: int | None  # an MLP's

    @property
    def beats_a_constant(self) -> bool:
        if isinstance(self.scores, RegressionScores):
            return self.scores.r2 is None or self.scores.r2 > 0
        commonest = max(each.rows for each in self.scores.per_class)
        return self.scores.accuracy > commonest / self.scores.held_out_rows


class Training:
    """One fit. Another thread may ask for its `progress()` while it runs."""

    def __init__(self, data: Dataset, recipe: Recipe | None = None) -> None:
        self.data, self.recipe = data, recipe or Recipe()
        self.held_out = self._hold_out(data.targets)
        self.pipeline: Any = None
        self._weights = _count_weights(data, self.recipe)
        _check_sizes(data, self._weights)
        _check_values_remain(data, self.held_out)

    def progress(self) -> tuple[int, float] | None:
        """An MLP's last finished epoch and its loss."""
        last = self.pipeline[-1] if self.pipeline else None
        losses = getattr(getattr(last, "regressor_", last), "loss_curve_", None)
        return (len(losses), losses[-1]) if losses else None

    def run(self) -> Trained:
        data, held = self.data, self.held_out
        rows = data.rows()
        is_small = self._weights < _WEIGHTS_FOR_THREADS
        if self.recipe.model == "trees":
            is_small = len(rows) * data.encoded_width < _CELLS_FOR_THREADS
        with threadpool_limits(1 if is_small else None):
            chosen = self._choose(rows[~held], data.targets[~held])
            converged = self._fit(chosen, rows[~held], data.targets[~held])
            return self._trained(self.pipeline.predict(rows[held]), converged)

    def _trained(self, predicted: NDArray[Any], converged: bool) -> Trained:
        data, actual = self.data, self.data.targets[self.held_out]
        facts: dict[str, Any] = {
            "training_rows": len(data.targets) - len(actual),
            "converged": converged,
        }
        scores: Scores | RegressionScores
        if data.classes is None:
            confusion, scores = None, scoring.regression_scores(actual, predicted, **facts)
        else:
            confusion = scoring.confusion_table(actual, predicted, len(data.classes))
            scores = scoring.scores_of(confusion, **facts)
        predictor = from_sklearn(
            self.pipeline,
            columns=[Column(column.name, column.type) for column in data.columns],
            classes=data.classes,
            scores=scores,
            example=data.example,
        )
        progress = self.progress()
        return Trained(predictor, scores, confusion, progress[0] if progress else None)

    def _hold_out(self, targets: NDArray[Any]) -> NDArray[np.bool_]:
        strata = np.zeros(len(targets), np.intp) if self.data.classes is None else targets
        return scoring.hold_out(strata, self.recipe.seed)

    def _choose(self, rows: NDArray[Any], targets: NDArray[Any]) -> Any:
        """The restrained candidate, unless the flexible one wins by more than a standard error."""
        candidates = self.recipe.candidates(self.data, targets)
        apart = self._hold_out(targets)
        if len(candidates) == 1 or apart.sum() < _MIN_ROWS_TO_COMPARE:
            return candidates[0]

        def losses(candidate: Any) -> Any:
            self._fit(candidate, rows[~apart], targets[~apart])
            if self.data.classes is None:
                return (self.pipeline.predict(rows[apart]) - targets[apart]) ** 2
            truth = np.eye(len(self.data.classes))[targets[apart]]
            return ((self.pipeline.predict_proba(rows[apart]) - truth) ** 2).sum(axis=1)

        flexible, restrained = candidates
        gains = losses(restrained) - losses(flexible)
        return flexible if gains.mean() > gains.std() / np.sqrt(len(gains)) else restrained

    def _fit(self, candidate: Any, rows: NDArray[Any], targets: NDArray[Any]) -> bool:
        """Whether the fit converged. scikit-learn tells that, and of Ctrl+C, only by warnings."""
        self.pipeline = clone(candidate)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self.pipeline.fit(rows, targets)
        if any("interrupted" in str(warning.message) for warning in caught):
            raise KeyboardInterrupt
        return not any(warning.category is ConvergenceWarning for warning in caught)


def _count_weights(data: Dataset, recipe: Recipe) -> int:
    hidden = recipe.hidden if recipe.model == "mlp" else ()
    sizes = [data.encoded_width, *hidden, len(data.classes) if data.classes else 1]
    return sum(a * b for a, b in pairwise(sizes))


def _check_sizes(data: Dataset, weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise DoorkeepError(
            f"Such a network has {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            "Give smaller layers with --hidden."
        )
    numbers = {f"Column {quoted(c.name)}": c.values for c in data.columns if c.type == "number"}
    for place, values in (numbers | {"The label": data.targets}).items():
        if (largest := np.nanmax(np.abs(values))) > _MAX_VALUE:
            raise DoorkeepError(
                f"{place} holds a number of size {largest:g}, too large to scale. Correct it."
            )


def _check_values_remain(data: Dataset, held_out: NDArray[np.bool_]) -> None:
    for column in data.columns:
        if column.missing[~held_out].all():
            raise DoorkeepError(
                f"Column {quoted(column.name)} has too few values to learn from. "
                "Leave it out with --drop."
            )
