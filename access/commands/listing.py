"""The table of applications."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import click

from doorkeep import money
from doorkeep.access.clock import DAY, day_text, moment_text
from doorkeep.access.commands.context import current_context, pause_garbage_collector
from doorkeep.access.commands.exports import Format, cell, export, with_format
from doorkeep.access.commands.group_options import group_option
from doorkeep.access.keys import applicants, applications, groups
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.applications import STATUSES, Application
from doorkeep.access.stores.database import Transaction
from doorkeep.layout import CUT, TableColumn, echo_lines, table_lines
from doorkeep.replies import Status

FIELDS = (
    "request_id",
    "app_name",
    "contact",
    "purpose",
    "status",
    "rpm",
    "daily",
    "tokens",
    "routes",
    "expires",
    "created",
    "repeated_contact",
    "group",
    "budget",
    "per",
)
_COLUMNS = (
    TableColumn("ID"),
    TableColumn("STATUS"),
    TableColumn("APPLIED"),
    TableColumn("APP", "cut"),
    TableColumn(""),  # the flags have their own column, where an applicant cannot write
    TableColumn("CONTACT", "cut_keeping_end", weight=1.8),
)
_FLAGS = (("  ", " !"), ("* ", "*!"))
_LEGEND = {
    "*": "* More than one application gives this contact. Nobody has checked any of them.",
    "!": "! The contact has characters outside ASCII, which can pass for others.",
    CUT: f"{CUT} marks a cut. The `show` command gives the whole text.",
}


def as_row(
    application: Application, applicant: Applicant, now: int, repeated: bool, csv: bool = False
) -> tuple[Any, ...]:
    """The values of `FIELDS`."""
    text, budget = cell if csv else str, application.budget
    return (
        application.request_id,
        text(applicant.app_name),
        text(applicant.contact),
        text(applicant.purpose),
        application.status_at(now),
        application.rpm,
        application.daily,
        application.tokens,
        cell(application.routes or "") if csv else application.route_names,
        application.expires,
        moment_text(application.created_at),
        repeated,
        application.group_name,
        None if budget is None else money.text(budget) if csv else money.number(budget),
        None if budget is None else application.period,
    )


@dataclass
class _Listing:
    now: int
    found: list[Application]
    applicants: dict[str, Applicant]

    def entries(self) -> Iterator[tuple[Application, Applicant, bool]]:
        """With whether the contact is repeated, among applications of any status."""
        repeated = applicants.with_repeated_contacts(self.applicants)
        ids = [application.request_id for application in self.found]
        people = map(self.applicants.__getitem__, ids)
        return zip(self.found, people, map(repeated.__contains__, ids), strict=True)


@click.command("list")
@click.option("--status", type=click.Choice(STATUSES, case_sensitive=False))
@group_option("Only the keys of this group.")
@with_format
def list_applications(status: Status | None, group: str | None, output: Format) -> None:
    """List applications, oldest first, and flag repeated contacts."""
    pause_garbage_collector()

    def work(transaction: Transaction) -> _Listing:
        if group:
            groups.get(transaction, group)
        found = applications.find_all(transaction, status, group)
        everyone = applicants.find_all(transaction, purposes=output != "table")
        return _Listing(transaction.now(), found, everyone)

    listing = current_context().open_to_read().read(work)
    if output != "table":
        now, csv = listing.now, output == "csv"
        rows = (as_row(one, who, now, repeated, csv) for one, who, repeated in listing.entries())
        export(output, FIELDS, iter(lambda: [*islice(rows, 1000)], []))
    elif listing.found:
        echo_lines(_table(listing))
    else:
        where = f" in {group}" if group else ""
        click.echo(f"There are no {f'{status} ' if status else ''}applications{where}.")


def _table(listing: _Listing) -> list[str]:
    rows: list[tuple[str, ...]] = [
        (
            application.request_id,
            application.status_at(listing.now),
            day_text(application.created_at // DAY),
            applicant.app_name,
            _FLAGS[repeated][not applicant.contact.isascii()],
            applicant.contact,
        )
        for application, applicant, repeated in listing.entries()
    ]
    marks, columns = "".join({row[4] for row in rows}), [*_COLUMNS]
    if any(names := [application.group_name or "" for application in listing.found]):
        columns.insert(2, TableColumn("GROUP", "cut"))
        rows = [(*row[:2], name, *row[2:]) for row, name in zip(rows, names, strict=True)]
    lines = table_lines(columns, rows, gap=1)
    marks += CUT * any(CUT in line for line in lines)
    notes = [note for mark, note in _LEGEND.items() if mark in marks]
    return [*lines, "", *notes] if notes else lines
