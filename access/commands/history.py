"""What has been used, and what has been changed."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import chain
from operator import itemgetter
from typing import Any

import click

from doorkeep.access.clock import DAY, day_text, moment_text
from doorkeep.access.commands.context import current_context
from doorkeep.access.commands.exports import Format, cell, export, with_format
from doorkeep.access.commands.id_arguments import optional_id
from doorkeep.access.commands.limit_options import parse_day
from doorkeep.access.keys import applicants
from doorkeep.access.quotas import reports
from doorkeep.access.stores.database import Batch, Transaction
from doorkeep.layout import TableColumn, echo_lines, table_lines

TABLE_ROWS = 1000
LOG_FIELDS = ("time", "request_id", "action", "detail")
_USAGE_FIELDS = {"day": ["day"], "key": ["request_id", "app_name"], "route": ["route"]}
_USAGE_COLUMNS = {
    "day": TableColumn("DAY"),
    "request_id": TableColumn("ID"),
    "app_name": TableColumn("APP", "cut"),
    "route": TableColumn("ROUTE", "cut"),
    "requests": TableColumn("REQUESTS", is_number=True),
    "tokens": TableColumn("TOKENS", is_number=True),
}

_since = click.option(
    "--since",
    metavar="DATE",
    callback=lambda _context, _option, text: None if text is None else parse_day(text, "--since"),
    help="From this UTC day on, as YYYY-MM-DD.",
)


@click.command()
@optional_id
@_since
@click.option(
    "--by",
    multiple=True,
    type=click.Choice(list(reports.DIMENSIONS)),
    help="Group the totals by this column; repeatable.",
)
@with_format
def usage(id: str | None, since: int | None, by: Sequence[str], output: Format) -> None:
    """Requests and tokens by day, key and route.

    ID may also be `anonymous` or `token`. The table stops at 1,000 rows; JSON and CSV have all.
    """
    by = [name for name in reports.DIMENSIONS if name in by or not by]
    fields = [*chain.from_iterable(_USAGE_FIELDS[name] for name in by), "requests", "tokens"]

    def work(transaction: Transaction) -> None:
        subject = None if id is None else reports.find_subject(transaction, id)
        newest = TABLE_ROWS + 1 if output == "table" else None
        batches = reports.usage(transaction, subject, since, by, newest)
        rows = _named(transaction, batches, by, csv=output == "csv")
        if output == "table":
            echo_lines(_usage_table(fields, [*chain(*rows)]))
        else:
            export(output, fields, rows)

    current_context().open().read(work)


def _named(
    transaction: Transaction, batches: Iterator[Batch], by: Sequence[str], *, csv: bool
) -> Iterator[Batch]:
    """With dates for days, and each key's name after it. By column, which is far quicker."""
    text = cache(cell) if csv else str
    for rows in batches:
        columns = iter(zip(*rows, strict=True))
        shown: list[Any] = []
        if "day" in by:
            shown.append(map(day_text, next(columns)))
        if "key" in by:
            subjects = next(columns)
            names = applicants.app_names(transaction, subjects)
            if csv:
                names = {subject: cell(name) for subject, name in names.items()}
            shown += [subjects, map(names.__getitem__, subjects)]
        if "route" in by:
            shown.append(map(text, next(columns)))
        yield list(zip(*shown, *columns, strict=True))


def _usage_table(fields: list[str], rows: Batch) -> Iterator[str]:
    if not rows:
        yield "No usage is recorded."
        return
    complete, rows = len(rows) <= TABLE_ROWS, rows[:TABLE_ROWS]
    if "day" in fields:
        rows.reverse()
    if complete:
        sums = (sum(row[index] for row in rows) for index in (-2, -1))
        rows.append(("Total", *[""] * (len(fields) - 3), *sums))
    texts = ([*row[:-2], f"{row[-2]:,}", f"{row[-1]:,}"] for row in rows)
    yield from table_lines([_USAGE_COLUMNS[name] for name in fields], texts)
    if not complete:
        yield _cut_note("latest" if "day" in fields else "largest")


@click.command()
@optional_id
@_since
@with_format
def log(id: str | None, since: int | None, output: Format) -> None:
    """Every change of status, limits or secret, oldest first.

    The table has the latest 1,000; JSON and CSV have all.
    """

    def work(transaction: Transaction) -> None:
        request_id = None if id is None else reports.find_subject(transaction, id)
        find = partial(reports.changes, transaction, request_id, since and since * DAY)
        if output != "table":
            export(output, LOG_FIELDS, map(dated, find()))
            return
        rows = [*chain(*find(TABLE_ROWS + 1))]
        echo_lines(log_table(rows[:TABLE_ROWS][::-1]) if rows else ["No changes are recorded."])
        if len(rows) > TABLE_ROWS:
            click.echo(_cut_note("latest"))

    current_context().open().read(work)


def dated(changes: Batch) -> Batch:
    return [(moment_text(made_at), id, action, detail) for made_at, id, action, detail in changes]


def log_table(changes: Batch, *, with_ids: bool = True) -> list[str]:
    columns = [*map(TableColumn, ["TIME", "ID", "ACTION"]), TableColumn("DETAIL", "wrap")]
    shown = itemgetter(0, 1, 2, 3) if with_ids else itemgetter(0, 2, 3)
    return table_lines(shown(columns), map(shown, dated(changes)))


def _cut_note(which: str) -> str:
    return f"\nThese are only the {which} {TABLE_ROWS:,} rows. Give an ID, or add --csv for all."
