"""`doorkeep predict`"""

import math
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from doorkeep.cli.own_input import refuse_own_input
from doorkeep.errors import DoorkeepError
from doorkeep.layout import counted
from doorkeep.tables import TableOptions
from doorkeep.tables.formats import names_plain_text
from doorkeep.tables.options import table_options
from doorkeep.terminal import printable

if TYPE_CHECKING:
    from doorkeep.client.scoring import Scoring


@click.command("predict")
@click.argument("file", type=Path)
@click.option("--url", required=True, help="The route, such as http://127.0.0.1:8000/predict.")
@click.option("--out", required=True, type=Path, metavar="FILE", help="The CSV file to write.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="COLUMN",
    help="One for each feature, in the model's order, where names cannot be matched.",
)
@click.option(
    "--by-position", is_flag=True, help="The file's columns are the features, in the model's order."
)
@click.option("--text-column", metavar="COLUMN", help="The texts, for a text route.")
@click.option("--target-column", metavar="COLUMN", help="The targets, if the route takes one.")
@click.option("--skip-invalid", is_flag=True, help="Leave a bad row without a result, and go on.")
@click.option("--force", is_flag=True, help="Replace --out if it exists and cannot be continued.")
@click.option(
    "--ca-file",
    type=click.Path(exists=True, dir_okay=False),
    help="Trust these certificates, for a service with a private one.",
)
@click.option("--allow-http", is_flag=True, help="Allow plain HTTP to another machine.")
@table_options
def command(
    file: Path,
    url: str,
    out: Path,
    force: bool,
    ca_file: str | None,
    allow_http: bool,
    layout: TableOptions,
    **choices: Any,
) -> None:
    """Score a table through a route, adding the model's answer to each row.

    FILE is a CSV file, plain or gzipped, a workbook or a Parquet file.

    The key comes from DOORKEEP_KEY. If the run stops early, finished rows are kept, and the same
    command goes on from there.
    """
    from doorkeep.client import Client, Unauthorized
    from doorkeep.client.scoring import Choices, Scoring

    refuse_own_input(file, out)
    if not names_plain_text(out):
        raise DoorkeepError(f"The output is plain CSV, not {out.suffix}. Let --out end in .csv.")
    service, route = _split(url)
    pause = _Pause()
    with Client(service, ca_file=ca_file, allow_http=allow_http, sleep=pause.sleep) as client:
        try:
            scoring = Scoring(client, route, file, out, Choices(**choices), layout)
            _run(scoring, pause, overwrite=force)
        except Unauthorized as error:
            raise DoorkeepError(f"{error}\nPut your key in DOORKEEP_KEY.") from error
    _report(scoring)


def _split(url: str) -> tuple[str, str]:
    found = re.fullmatch(r"([^/]*//[^/]+)((?:/[A-Za-z0-9_-]+)+)/?", url)
    if not found:
        raise DoorkeepError("--url must name a route, such as http://127.0.0.1:8000/predict.")
    return found[1], found[2]


class _Pause:
    """Sleeps for the client, and lets the progress line say so."""

    seconds = 0.0

    def sleep(self, seconds: float) -> None:
        self.seconds = seconds
        time.sleep(seconds)
        self.seconds = 0


def _run(scoring: "Scoring", pause: _Pause, *, overwrite: bool) -> None:
    from doorkeep.cli.progress import showing_progress
    from doorkeep.client import ModelChanged

    def describe() -> str:
        waiting = f"; waiting {pause.seconds:g} s, as the service asks" if pause.seconds else ""
        share = scoring.share_done()
        return f"{scoring.output.rows:,} rows done{f' ({share:.0%})' if share else ''}{waiting}"

    try:
        with showing_progress(describe):
            scoring.run(overwrite=overwrite)
    except KeyboardInterrupt:
        click.echo(printable(f"Interrupted. {_what_is_kept(scoring)}"), err=True)
        raise SystemExit(130) from None
    except ModelChanged as error:
        raise DoorkeepError(
            f"The model was replaced while the file was scored.\n{_how_to_start_again(scoring)}"
        ) from error
    except DoorkeepError as error:
        if not scoring.output.can_go_on:
            raise
        raise DoorkeepError(f"{error}\n{_what_is_kept(scoring, error)}") from error
    finally:
        for note in scoring.notes():
            click.echo(note)


def _how_to_start_again(scoring: "Scoring") -> str:
    output = scoring.output
    if not output.can_go_on:
        return "Nothing was written. Run the command again."
    return (
        f"{output.path} keeps the old model's results for {output.rows:,} rows. To score every row "
        "with the new one, run the command again with --force, or with another --out."
    )


def _what_is_kept(scoring: "Scoring", error: DoorkeepError | None = None) -> str:
    from doorkeep.client import ApiError

    output, when = scoring.output, ""
    if not output.can_go_on:
        return "Nothing was written."
    if isinstance(error, ApiError) and error.retry_after:
        hours, minutes = divmod(math.ceil(error.retry_after / 60), 60)
        when = f" in {hours} h {minutes} min" if hours else f" in {minutes} min"
    return (
        f"{output.path} keeps the {output.rows:,} finished rows. "
        f"Run the command again{when} to go on from there."
    )


def _report(scoring: "Scoring") -> None:
    output = scoring.output
    earlier = f" ({scoring.resumed_rows:,} from before)" if scoring.resumed_rows else ""
    click.echo(printable(f"Wrote {counted(output.rows, 'row')}{earlier} to {output.path}."))
    if output.skipped:
        click.echo(f"{output.skipped:,} of them could not be scored, and have no result.")
    if output.ends_in_totals:
        click.echo(
            f"Line {output.last_line} looks like a row of totals, but was scored like the rest."
        )
    if (name := output.added_columns[0]).startswith("predicted_"):
        click.echo(f"The input has a {name.split('_')[-1]} column, so the model's is {name}.")
