"""`doorkeep train`"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from doorkeep.cli.own_input import refuse_own_input
from doorkeep.cli.table_options import table_options
from doorkeep.errors import DoorkeepError
from doorkeep.files import check_destination
from doorkeep.tables import TableOptions

if TYPE_CHECKING:
    from doorkeep.models.tabular.training.datasets import Dataset
    from doorkeep.models.tabular.training.fitting import Trained, Training


def _layer_sizes(_context: click.Context, _option: click.Parameter, value: str) -> tuple[int, ...]:
    sizes = [size.strip() for size in value.split(",")]
    if not all(re.fullmatch(r"[1-9][0-9]{0,8}", size) for size in sizes):
        raise click.BadParameter("give the size of each layer, such as 32 or 128,64.")
    return tuple(map(int, sizes))


@click.command("train")
@click.argument("source")
@click.option("--out", required=True, type=Path, metavar="FILE", help="The checkpoint to write.")
@click.option(
    "--label",
    metavar="COLUMN",
    help="The column of classes. Default: one named label, class or target, or else the last.",
)
@click.option("--drop", multiple=True, metavar="COLUMN", help="Leave a column out. Repeatable.")
@click.option("--drop-incomplete", is_flag=True, help="Leave out rows with a missing value.")
@click.option("--keep-rare", is_flag=True, help="Accept classes that have a single row.")
@click.option(
    "--na-labels",
    type=click.Choice(["keep", "drop"]),
    help="Whether a label such as NA is a class, or marks a row to leave out.",
)
@click.option(
    "--hidden",
    default="128,64",
    show_default=True,
    callback=_layer_sizes,
    metavar="SIZES",
    help="The hidden layers.",
)
@click.option(
    "--epochs",
    default=2000,
    show_default=True,
    type=click.IntRange(min=1),
    help="The most passes over the rows; training stops sooner once it has converged.",
)
@click.option(
    "--seed",
    default=0,
    show_default=True,
    type=click.IntRange(0, 2**32 - 1),
    help="Decides the held-out rows and the first weights.",
)
@click.option("--force", is_flag=True, help="Replace --out if it exists.")
@table_options
def command(
    source: str,
    out: Path,
    hidden: tuple[int, ...],
    epochs: int,
    seed: int,
    force: bool,
    layout: TableOptions,
    **selection: Any,
) -> None:
    """Train a classifier on a CSV file or a built-in data set.

    SOURCE is a file, or one of iris, digits, wine and breast_cancer. A fifth of each class is held
    out of the fit and gives the scores.
    """
    from doorkeep.cli import model_report
    from doorkeep.models.tabular.checkpoint import save_model

    refuse_own_input(Path(source), out)
    check_destination(out, overwrite=force)
    data, notes = _read(source, selection, layout)
    model_report.show_notes(notes)
    click.echo(
        f"Training on {len(data.rows):,} rows of {len(data.features):,} features, "
        f"in {len(data.classes):,} classes."
    )
    from doorkeep.models.tabular.training.fitting import (
        Training,  # slow, so only once the file has proved good
    )

    trained = _run(Training(data, hidden=hidden, seed=seed, epochs=epochs))
    save_model(trained.classifier, out, overwrite=force)
    model_report.show_scores(trained.scores, data.classes)
    model_report.show_confusion(trained.confusion.tolist(), data.classes)
    model_report.show_saved(trained.classifier, out)


def _read(
    source: str, choices: dict[str, Any], layout: TableOptions
) -> "tuple[Dataset, list[str]]":
    from doorkeep.models.tabular.training.datasets import BUILTIN, builtin_dataset
    from doorkeep.models.tabular.training.labelled_table import Selection, read_dataset

    selection = Selection(**choices)
    if source in BUILTIN:
        if selection != Selection() or layout != TableOptions():
            raise DoorkeepError(
                f"{source} is built in, and takes none of the options that are for a file. "
                f"For a file of that name, write ./{source}."
            )
        return builtin_dataset(source), []
    if not Path(source).exists():
        raise DoorkeepError(
            f"There is no file {source}. Give a CSV file, or one of {', '.join(BUILTIN)}."
        )
    return read_dataset(Path(source), selection, layout)


def _run(training: "Training") -> "Trained":
    from doorkeep.cli.progress import showing_progress

    def describe() -> str:
        progress = training.progress()
        return "Epoch {}, loss {:.4f}".format(*progress) if progress else "Epoch 1"

    with showing_progress(describe):
        trained = training.run()
    if trained.scores.converged:
        click.echo(f"Converged after {trained.epochs:,} epochs.")
    else:
        click.echo(
            f"Warning: training did not converge in {trained.epochs:,} epochs, so the model may be "
            "weaker than it could be. Raise --epochs."
        )
    if trained.confusion.trace() <= trained.confusion.sum(axis=1).max():
        click.echo(
            "Warning: the model is no more accurate than always naming the commonest class. Check "
            "the columns, or try larger --hidden layers or another --seed."
        )
    return trained
