"""Held-out rows, and the scores that they give."""

import numpy as np
from numpy.typing import NDArray

from doorkeep.models.tabular.info import ClassScores, RegressionScores, Scores

HELD_OUT_SHARE = 0.2


def hold_out(targets: NDArray[np.intp], seed: int) -> NDArray[np.bool_]:
    """Mark a fifth of each class: at least one row of it, and never its only one.

    scikit-learn's stratified split refuses a class of one row, and may hold out none of a rare one.
    """
    generator = np.random.default_rng(seed)
    held = np.zeros(len(targets), dtype=bool)
    by_class = np.split(np.argsort(targets, kind="stable"), np.bincount(targets).cumsum()[:-1])
    for members in by_class:
        if len(members) > 1:
            count = max(1, round(len(members) * HELD_OUT_SHARE))
            held[generator.permutation(members)[:count]] = True
    return held


def confusion_table(
    actual: NDArray[np.intp], predicted: NDArray[np.intp], classes: int
) -> NDArray[np.intp]:
    """Counts, with a row for each actual class and a column for each predicted one."""
    return np.bincount(actual * classes + predicted, minlength=classes**2).reshape(classes, classes)


def scores_of(confusion: NDArray[np.intp], *, training_rows: int, converged: bool) -> Scores:
    counts = zip(confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1), strict=True)
    return Scores(
        accuracy=float(confusion.trace() / confusion.sum()),
        per_class=tuple(_class_scores(*map(int, count)) for count in counts),
        training_rows=training_rows,
        held_out_rows=int(confusion.sum()),
        converged=converged,
    )


def regression_scores(
    actual: NDArray[np.float64],
    predicted: NDArray[np.float64],
    *,
    training_rows: int,
    converged: bool,
) -> RegressionScores:
    squared_error = float(np.mean((actual - predicted) ** 2))
    return RegressionScores(
        r2=1 - squared_error / float(actual.var()) if np.ptp(actual) else None,
        mean_absolute_error=float(np.mean(np.abs(actual - predicted))),
        root_mean_squared_error=squared_error**0.5,
        training_rows=training_rows,
        held_out_rows=len(actual),
        converged=converged,
    )


def _class_scores(right: int, predicted: int, actual: int) -> ClassScores:
    return ClassScores(
        precision=right / predicted if predicted else None,
        recall=right / actual if actual else None,
        f1=2 * right / (predicted + actual) if actual else None,
        rows=actual,
    )
