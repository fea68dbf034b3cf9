"""`doorkeep import`"""

import csv
from pathlib import Path

import click

from doorkeep.cli.own_input import refuse_own_input
from doorkeep.files import check_destination
from doorkeep.tables import TableOptions
from doorkeep.tables.cells import whole_numbers
from doorkeep.tables.options import table_options


def _names(
    _context: click.Context, _option: click.Parameter, value: str | None
) -> list[str] | None:
    if value is None:
        return None
    names = [name.strip() for row in csv.reader([value], skipinitialspace=True) for name in row]
    if not (names and all(names)):
        raise click.BadParameter("give names with commas between them, such as a,b,c.")
    return names


@click.command("import")
@click.argument("file", type=Path)
@click.option("--out", required=True, type=Path, metavar="FILE", help="The checkpoint to write.")
@click.option(
    "--trust-pickle", is_flag=True, help="Open a pickle or joblib file, which runs any code in it."
)
@click.option(
    "--features",
    callback=_names,
    metavar="A,B,C",
    help="Names for a model's unnamed features, in the order of fitting.",
)
@click.option(
    "--classes", callback=_names, metavar="X,Y", help="Names for a model's classes 0, 1, ..."
)
@click.option(
    "--sample",
    type=Path,
    metavar="TABLE",
    help="Real rows to compare on, which also show the columns' names and types.",
)
@click.option("--force", is_flag=True, help="Replace --out if it exists.")
@table_options
def command(
    file: Path,
    out: Path,
    trust_pickle: bool,
    features: list[str] | None,
    classes: list[str] | None,
    sample: Path | None,
    force: bool,
    layout: TableOptions,
) -> None:
    """Convert a fitted classifier or regressor to a checkpoint.

    FILE is a skops, joblib or pickle file; a file of XGBoost, LightGBM or CatBoost; or an MLflow
    model folder. The options for reading a table apply to --sample.
    """
    for source in filter(None, (file, sample)):
        refuse_own_input(source, out)
    check_destination(out, overwrite=force)

    from doorkeep.cli import model_report
    from doorkeep.cli.model_summary import show_proof, show_summary
    from doorkeep.models.tabular.checkpoint import save_model
    from doorkeep.models.tabular.importing import Conversion
    from doorkeep.models.tabular.importing.sample_table import SampleTable
    from doorkeep.models.tabular.importing.saved import open_saved

    saved = open_saved(file, trust_pickle=trust_pickle)
    names = features or saved.names
    table = SampleTable(sample, layout, saved.fitted, names) if sample else None
    columns = table.columns() if table else features or saved.columns
    conversion = Conversion(saved.fitted, columns, whole_numbers(classes) if classes else None)
    compared = table.compare(conversion) if table else None
    save_model(conversion.predictor, out, overwrite=force)
    show_summary(conversion.predictor)
    show_proof(conversion.tolerance, conversion.synthetic_count, compared)
    model_report.show_notes([*saved.notes, *conversion.notes, *(table.notes if table else ())])
    model_report.show_saved(conversion.predictor, out)
