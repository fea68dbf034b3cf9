"""What `train`, `import` and `inspect` print about a model."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from doorkeep.layout import TableColumn, table_lines
from doorkeep.models.tabular.info import Label, RegressionScores, Scores
from doorkeep.models.tabular.predictor import Predictor
from doorkeep.terminal import printable

_MAX_CLASSES_IN_A_GRID = 20
_MAX_MISTAKES_LISTED = 20


def show_scores(scores: Scores | RegressionScores, classes: Sequence[Label]) -> None:
    basis = f"on {scores.held_out_rows:,} held-out rows (fitted on {scores.training_rows:,})"
    if isinstance(scores, RegressionScores):
        click.echo(
            f"R2 {_score(scores.r2)} {basis}.\n"
            f"Mean absolute error {_amount(scores.mean_absolute_error)}, "
            f"root mean squared error {_amount(scores.root_mean_squared_error)}.\n"
        )
        return
    click.echo(f"Accuracy {scores.accuracy:.3f} {basis}.\n")
    rows = [
        [label, *map(_score, (own.precision, own.recall, own.f1)), own.rows]
        for label, own in zip(classes, scores.per_class, strict=True)
    ]
    _show_table([["class", "precision", "recall", "f1", "rows"], *rows])


def show_confusion(confusion: Sequence[Sequence[int]], classes: Sequence[Label]) -> None:
    if len(classes) <= _MAX_CLASSES_IN_A_GRID:
        click.echo("Confusion (a row for each actual class, a column for each predicted one):\n")
        rows = [[label, *counts] for label, counts in zip(classes, confusion, strict=True)]
        _show_table([["", *classes], *rows])
        return
    mistakes = [
        [classes[actual], classes[predicted], count]
        for actual, counts in enumerate(confusion)
        for predicted, count in enumerate(counts)
        if count and actual != predicted
    ]
    mistakes.sort(key=lambda mistake: mistake[2], reverse=True)
    click.echo("Confusion (the commonest mistakes):\n")
    _show_table([["actual", "predicted", "rows"], *mistakes[:_MAX_MISTAKES_LISTED]])


def show_saved(predictor: Predictor, path: Path) -> None:
    click.echo(printable(f"Saved {path} (fingerprint {predictor.info.fingerprint}). To serve it:"))
    click.echo(printable(f"  doorkeep serve --model {shlex.quote(f'/predict={path}')}"))


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(printable(note))


def _score(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _amount(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e15 else f"{value:.4g}"


def _show_table(rows: Sequence[Sequence[object]]) -> None:
    """Never wrapped or cut to the terminal's width: a shortened count would be a wrong one."""
    (first, *others), *texts = ([*map(str, row)] for row in rows)
    columns = [TableColumn(first), *(TableColumn(title, is_number=True) for title in others)]
    for line in table_lines(columns, texts):
        click.echo(f"  {line}")
    click.echo()
