"""What has been used, and what it cost."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

import click
from msgspec.structs import replace

from doorkeep import money
from doorkeep.access.clock import day_text
from doorkeep.access.commands.context import current_context, pause_garbage_collector
from doorkeep.access.commands.exports import (
    TABLE_ROWS,
    Format,
    cell,
    cut_note,
    export,
    with_format,
)
from doorkeep.access.commands.id_arguments import optional_id
from doorkeep.access.commands.selection_options import with_selection
from doorkeep.access.keys import applicants
from doorkeep.access.quotas import reports
from doorkeep.access.quotas.reports import TOTALS, Selection
from doorkeep.access.stores.database import Batch, Transaction
from doorkeep.layout import CUT, TableColumn, echo_lines, screen_width, table_lines

_USUAL_DIMENSIONS = ("day", "key", "route")
_KINDS_OF_TOKENS = [name for name in TOTALS if name.endswith("_tokens")]
_COLUMNS = {
    "day": TableColumn("DAY"),
    "group": TableColumn("GROUP", "cut"),
    "request_id": TableColumn("ID"),
    "app_name": TableColumn("APP", "cut"),
    "route": TableColumn("ROUTE", "cut"),
    **{name: TableColumn(name.removesuffix("_tokens").upper(), is_number=True) for name in TOTALS},
}
_COST_WRITERS: dict[Format, Callable[[int], object]] = {
    "table": int,
    "json": money.number,
    "csv": money.text,
}


@click.command()
@optional_id
@with_selection
@click.option(
    "--by",
    multiple=True,
    type=click.Choice(list(reports.DIMENSIONS)),
    help="Group the totals by this column; repeatable.",
)
@with_format
def usage(id: str | None, selection: Selection, by: Sequence[str], output: Format) -> None:
    """Requests, tokens and cost by day, key and route.

    ID may also be `anonymous` or `token`. The table stops at 1,000 rows, and shows the kinds of
    tokens where the screen has room. JSON and CSV have all.
    """
    pause_garbage_collector()
    by = [name for name in reports.DIMENSIONS if name in (by or _USUAL_DIMENSIONS)]
    named = (["request_id", "app_name"] if name == "key" else [name] for name in by)
    fields = [*chain(*named), *TOTALS]

    def work(transaction: Transaction) -> None:
        subject = None if id is None else reports.find_subject(transaction, id)
        newest = TABLE_ROWS + 1 if output == "table" else None
        batches = reports.usage(transaction, replace(selection, subject=subject), by, newest)
        rows = (_written_out(transaction, batch, by, output) for batch in batches)
        if output == "table":
            echo_lines(_table(fields, [*chain(*rows)]))
        else:
            export(output, fields, rows)

    current_context().open_to_read().read(work)


def _written_out(transaction: Transaction, rows: Batch, by: Sequence[str], output: Format) -> Batch:
    """With dates for days, and each key's name after it. By column, which is far quicker."""
    text = cache(cell) if output == "csv" else str
    *columns, costs = zip(*rows, strict=True)
    shown: list[Any] = []
    for name, column in zip(by, columns, strict=False):
        if name == "key":
            names = applicants.app_names(transaction, column)
            names = dict(zip(names, map(text, names.values()), strict=True))
            shown += [column, map(names.__getitem__, column)]
        else:
            shown.append(map(day_text if name == "day" else text, column))
    return list(zip(*shown, *columns[len(by) :], map(_COST_WRITERS[output], costs), strict=True))


def _table(fields: list[str], rows: Batch) -> Iterator[str]:
    if not rows:
        yield "No usage is recorded."
        return
    complete, rows = len(rows) <= TABLE_ROWS, rows[:TABLE_ROWS]
    if "day" in fields:
        rows.reverse()
    if complete:
        sums = map(sum, zip(*(row[-len(TOTALS) :] for row in rows), strict=True))
        rows.append(("Total", *[""] * (len(fields) - len(TOTALS) - 1), *sums))
    columns = dict(zip(fields, zip(*rows, strict=True), strict=True))
    unused = [name for name in (*_KINDS_OF_TOKENS, "cost") if not any(columns[name])]
    texts = {name: _texts(name, values) for name, values in columns.items() if name not in unused}
    lines = _lines(texts)
    if len(lines[0]) > screen_width() or any(CUT in line for line in lines):
        lines = _lines({name: texts[name] for name in texts if name not in _KINDS_OF_TOKENS})
    yield from lines
    if not complete:
        yield cut_note("latest" if "day" in fields else "largest")


def _texts(field: str, values: Sequence[Any]) -> Sequence[str]:
    if field != "cost":
        return [f"{value:,}" for value in values] if field in TOTALS else values
    amounts = [money.text(value).partition(".") for value in values]
    decimals = max(len(part) for _, _, part in amounts)
    return [f"{whole}.{part.ljust(decimals, '0')}" for whole, _, part in amounts]


def _lines(texts: dict[str, Sequence[str]]) -> list[str]:
    return table_lines([_COLUMNS[name] for name in texts], zip(*texts.values(), strict=True))
