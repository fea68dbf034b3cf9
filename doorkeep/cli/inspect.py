"""`doorkeep inspect`"""

from pathlib import Path

import click


@click.command("inspect")
@click.argument("file", type=Path)
@click.option("--json", "as_json", is_flag=True, help="Print the description as JSON.")
def command(file: Path, as_json: bool) -> None:
    """Check a checkpoint, and show its columns, classes, scores and fingerprint."""
    import json

    import msgspec

    from doorkeep.cli import model_report
    from doorkeep.cli.model_summary import show_summary
    from doorkeep.models.tabular.checkpoint import load_model

    predictor = load_model(file)
    info = predictor.info
    if as_json:
        shown = {"width": info.width, "features": info.features, **msgspec.to_builtins(info)}
        shown["columns"] = list(map(msgspec.structs.asdict, info.columns))
        click.echo(json.dumps(shown, indent=2))
        return
    show_summary(predictor)
    if (scores := info.scores or info.regression_scores) is None:
        click.echo("No scores: the model was imported, not trained by doorkeep.")
        return
    model_report.show_scores(scores, info.classes)
    if not scores.converged:
        click.echo("Its training did not converge.")
