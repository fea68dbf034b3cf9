"""`doorkeep train`"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from doorkeep.cli.own_input import refuse_own_input
from doorkeep.errors import DoorkeepError
from doorkeep.files import check_destination
from doorkeep.tables import TableOptions
from doorkeep.tables.options import table_options

if TYPE_CHECKING:
    from doorkeep.models.tabular.training.datasets import Dataset
    from doorkeep.models.tabular.training.fitting import Trained, Training
    from doorkeep.models.tabular.training.recipes import ModelName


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
    help="The column to predict. Default: one named label, class or target, or else the last.",
)
@click.option(
    "--task",
    type=click.Choice(["classify", "regress"]),
    help="Predict a class or a number. Default: as the label shows.",
)
@click.option(
    "--model",
    type=click.Choice(["mlp", "trees", "linear"]),
    default="mlp",
    show_default=True,
    help="A neural network, gradient-boosted trees or a linear model.",
)
@click.option("--drop", multiple=True, metavar="COLUMN", help="Leave a column out. Repeatable.")
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMN",
    help="Train on a column that looks like an ID, a date or free text. Repeatable.",
)
@click.option(
    "--categorical",
    multiple=True,
    metavar="COLUMN",
    help="Take a column's values as text, such as postcodes. Repeatable.",
)
@click.option("--drop-incomplete", is_flag=True, help="Leave out rows with a missing value.")
@click.option("--keep-rare", is_flag=True, help="Accept classes that have a single row.")
@click.option(
    "--na-labels",
    type=click.Choice(["keep", "drop"]),
    help="Keep a label such as NA as a class, or drop the rows whose label is that or empty.",
)
@click.option(
    "--hidden",
    default="128,64",
    show_default=True,
    callback=_layer_sizes,
    metavar="SIZES",
    help="An MLP's hidden layers.",
)
@click.option(
    "--epochs",
    default=2000,
    show_default=True,
    type=click.IntRange(min=1),
    help="An MLP's most passes over the rows; it stops sooner once it has converged.",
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
    model: "ModelName",
    hidden: tuple[int, ...],
    epochs: int,
    seed: int,
    force: bool,
    layout: TableOptions,
    **selection: Any,
) -> None:
    """Train a classifier or a regressor on a table or a built-in data set.

    SOURCE is a CSV, Excel or Parquet file, or one of iris, digits, wine and breast_cancer. A fifth
    of the rows is held out of the fit and gives the scores.
    """
    from doorkeep.cli import model_report
    from doorkeep.models.tabular.checkpoint import save_model

    _refuse_network_options(model)
    refuse_own_input(Path(source), out)
    check_destination(out, overwrite=force)
    data, notes = _read(source, selection, layout)
    model_report.show_notes(notes)
    goal = f"in {len(data.classes):,} classes" if data.classes else "to predict a number"
    click.echo(f"Training on {len(data.targets):,} rows of {len(data.columns):,} features, {goal}.")
    # These are slow to import, so only once the file has proved good.
    from doorkeep.models.tabular.training.fitting import Training
    from doorkeep.models.tabular.training.recipes import Recipe

    trained = _run(Training(data, Recipe(model, hidden, epochs, seed)))
    save_model(trained.predictor, out, overwrite=force)
    model_report.show_notes(_remarks(trained))
    model_report.show_scores(trained.scores, data.classes or ())
    if trained.confusion is not None:
        model_report.show_confusion(trained.confusion.tolist(), data.classes or ())
    model_report.show_saved(trained.predictor, out)


def _refuse_network_options(model: str) -> None:
    given_by = click.get_current_context().get_parameter_source
    for name in ("hidden", "epochs"):
        if model != "mlp" and given_by(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name} is for --model mlp. Leave it out.")


def _read(
    source: str, choices: dict[str, Any], layout: TableOptions
) -> "tuple[Dataset, list[str]]":
    from doorkeep.models.tabular.training.datasets import BUILTIN, builtin_dataset
    from doorkeep.models.tabular.training.labelled_table import Selection, read_dataset

    selection = Selection(**choices)
    if source in BUILTIN:
        if selection not in (Selection(), Selection(task="classify")) or layout != TableOptions():
            raise DoorkeepError(
                f"{source} is built in, and takes none of the options that are for a file. "
                f"For a file of that name, write ./{source}."
            )
        return builtin_dataset(source), []
    if not Path(source).exists():
        raise DoorkeepError(
            f"There is no file {source}. Give a table, or one of {', '.join(BUILTIN)}."
        )
    return read_dataset(Path(source), selection, layout)


def _run(training: "Training") -> "Trained":
    from doorkeep.cli.progress import showing_progress

    def describe() -> str:
        progress = training.progress()
        return "Epoch {}, loss {:.4f}".format(*progress) if progress else "Fitting"

    with showing_progress(describe):
        return training.run()


def _remarks(trained: "Trained") -> Iterator[str]:
    if not trained.scores.converged:
        limit, fix = "", "Try another --model."
        if trained.epochs:
            limit, fix = f" in {trained.epochs:,} epochs", "Raise --epochs."
        yield (
            f"Warning: training did not converge{limit}, so the model may be weaker than it could "
            f"be. {fix}"
        )
    elif trained.epochs:
        yield f"Converged after {trained.epochs:,} epochs."
    if not trained.beats_a_constant:
        constant = "the mean" if trained.confusion is None else "the commonest class"
        yield (
            f"Warning: the model is no more accurate than always naming {constant}. Check the "
            "columns, or try another --model or --seed."
        )
