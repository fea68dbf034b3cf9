"""The command that writes the report."""

from pathlib import Path

import click

from doorkeep.access.commands.context import current_context, pause_garbage_collector
from doorkeep.access.commands.selection_options import with_selection
from doorkeep.access.quotas.reports import Selection
from doorkeep.errors import DoorkeepError
from doorkeep.files import check_destination, written_atomically


@click.command()
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FILE.html",
    help="Where to write it. An earlier report is replaced.",
)
@with_selection
@click.option("--force", is_flag=True, help="Replace any other file too.")
def report(out: Path, selection: Selection, force: bool) -> None:
    """Write charts of use, cost and budgets to one HTML file that needs no network."""
    # Jinja takes longer to import than most commands take to run.
    from doorkeep.access.report import page

    if out.suffix.lower() not in (".html", ".htm"):
        raise DoorkeepError("The report is a web page. Give --out a name that ends in .html.")
    overwrite = force or page.is_report(out)
    check_destination(out, overwrite=overwrite)
    pause_garbage_collector()
    context = current_context()
    contents = context.open_to_read().read(lambda transaction: page.read(transaction, selection))
    with written_atomically(out, overwrite=overwrite, mode=0o600) as draft:
        draft.write_bytes(page.render(contents, context.title, context.currency).encode())
    click.echo(f"Wrote {out}, for {contents.summary.span}. It names keys, and holds no contact.")
