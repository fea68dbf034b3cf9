"""The log of changes."""

from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any

import click

from doorkeep.access.clock import DAY, moment_text
from doorkeep.access.commands.context import current_context
from doorkeep.access.commands.exports import TABLE_ROWS, Format, cut_note, export, with_format
from doorkeep.access.commands.id_arguments import optional_id
from doorkeep.access.commands.selection_options import since_option
from doorkeep.access.quotas import reports
from doorkeep.access.stores.database import Batch, Transaction
from doorkeep.layout import TableColumn, echo_lines, table_lines

LOG_FIELDS = ("time", "request_id", "action", "detail")


@click.command()
@optional_id
@since_option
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
            click.echo(cut_note("latest"))

    current_context().open_to_read().read(work)


def dated(changes: Batch) -> Batch:
    return [(moment_text(made_at), id, action, detail) for made_at, id, action, detail in changes]


def log_json(changes: Batch) -> list[dict[str, Any]]:
    return [dict(zip(LOG_FIELDS, each, strict=True)) for each in dated(changes)]


def log_table(changes: Batch, *, with_ids: bool = True) -> list[str]:
    columns = [*map(TableColumn, ["TIME", "ID", "ACTION"]), TableColumn("DETAIL", "wrap")]
    shown = itemgetter(0, 1, 2, 3) if with_ids else itemgetter(0, 2, 3)
    return table_lines(shown(columns), map(shown, dated(changes)))
