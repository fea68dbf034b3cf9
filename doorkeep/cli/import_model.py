"""`doorkeep import`"""

from pathlib import Path

import click

from doorkeep.cli.own_input import refuse_own_input
from doorkeep.files import check_destination


@click.command("import")
@click.argument("file", type=Path)
@click.option("--out", required=True, type=Path, metavar="FILE", help="The checkpoint to write.")
@click.option(
    "--trust-pickle", is_flag=True, help="Open a pickle or joblib file, which runs any code in it."
)
@click.option("--force", is_flag=True, help="Replace --out if it exists.")
def command(file: Path, out: Path, trust_pickle: bool, force: bool) -> None:
    """Convert a fitted scikit-learn model to a checkpoint.

    FILE is a skops, joblib or pickle file with a classifier or a regressor: alone, in a Pipeline,
    or in a fitted search.
    """
    refuse_own_input(file, out)
    check_destination(out, overwrite=force)

    from doorkeep.cli import model_report
    from doorkeep.cli.model_summary import show_summary
    from doorkeep.models.tabular.checkpoint import save_model
    from doorkeep.models.tabular.importing import Conversion
    from doorkeep.models.tabular.importing.saved_estimators import load_estimator

    fitted, notes = load_estimator(file, trust_pickle=trust_pickle)
    conversion = Conversion(fitted)
    classifier = conversion.predictor
    save_model(classifier, out, overwrite=force)
    show_summary(classifier)
    click.echo(
        f"It agrees with the original within {conversion.tolerance:g} "
        f"on {conversion.synthetic_count:,} synthetic rows."
    )
    model_report.show_notes(notes)
    model_report.show_saved(classifier, out)
