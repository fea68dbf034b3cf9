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

    FILE is a skops, joblib or pickle file with an MLPClassifier or a LogisticRegression: alone, in
    a Pipeline after scalers, or in a fitted search.
    """
    refuse_own_input(file, out)
    check_destination(out, overwrite=force)

    from doorkeep.cli import model_report
    from doorkeep.models.tabular.checkpoint import save_classifier
    from doorkeep.models.tabular.classifier import tolerance
    from doorkeep.models.tabular.importing import PROOF_ROWS, from_sklearn
    from doorkeep.models.tabular.saved_estimators import load_estimator

    fitted, notes = load_estimator(file, trust_pickle=trust_pickle)
    classifier = from_sklearn(fitted)
    save_classifier(classifier, out, overwrite=force)
    model_report.show_summary(classifier)
    click.echo(
        f"It agrees with the original's predict_proba within {tolerance(classifier.network):g} "
        f"on {PROOF_ROWS} synthetic rows."
    )
    model_report.show_notes(notes)
    model_report.show_saved(classifier, out)
