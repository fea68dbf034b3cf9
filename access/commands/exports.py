"""JSON and CSV for scripts. They are complete, and still harmless in a terminal or spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from itertools import starmap
from typing import Any, Literal

import click
import msgspec

from doorkeep.formulas import escape_formulas
from doorkeep.terminal import printable

Format = Literal["table", "json", "csv"]

# A table stops here, and JSON and CSV never do.
TABLE_ROWS = 1000

_NOT_ASCII = re.compile(r"[^\x00-\x7e]+")


def with_format(command: Callable[..., None]) -> Callable[..., None]:
    """Passes --json and --csv as one `output` argument."""

    @click.option("--json", "as_json", is_flag=True, help="Print JSON.")
    @click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
    @wraps(command)
    def run(as_json: bool, as_csv: bool, **others: Any) -> None:
        if as_json and as_csv:
            raise click.UsageError("Give --json or --csv, not both.")
        command(output="json" if as_json else "csv" if as_csv else "table", **others)

    return run


def cut_note(which: str) -> str:
    return f"\nThese are only the {which} {TABLE_ROWS:,} rows. Give an ID, or add --csv for all."


def json_text(value: object) -> str:
    """In ASCII, so that no control or direction character reaches the screen."""
    text = msgspec.json.encode(value).decode()
    if text.isascii() and "\x7f" not in text:
        return text
    return _NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text)


def cell(text: str) -> str:
    """A stranger's text for a CSV file, which a spreadsheet will not run as a formula."""
    if not text or (text[0].isalnum() and ";" not in text and text.isprintable()):
        return text
    return escape_formulas(printable(text))


def export(output: Format, fields: Sequence[str], batches: Iterable[list[Any]]) -> None:
    """Print batches of rows as they come."""
    if output == "csv":
        _echo_csv([fields])
        for rows in batches:
            _echo_csv(rows)
        return
    record = msgspec.defstruct("Record", fields, gc=False)
    separator = ""
    click.echo("[", nl=False)
    for rows in filter(None, batches):
        text = json_text([*starmap(record, rows)])
        click.echo(f"{separator}{text[1:-1]}".encode(), nl=False)
        separator = ","
    click.echo("]")


def _echo_csv(rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    click.echo(text.getvalue().encode(), nl=False)
