"""The table of applications."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import click

from doorkeep.access.clock import DAY, day_text, moment_text
from doorkeep.access.commands.context import current_context
from doorkeep.access.commands.exports import Format, cell, export, with_format
from doorkeep.access.commands.layout import CUT, echo_lines, fitted, screen_width
from doorkeep.access.keys import applicants, applications
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.applications import STATUSES, Application, Status
from doorkeep.access.stores.database import Transaction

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
    text = cell if csv else str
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
@with_format
def list_applications(status: Status | None, output: Format) -> None:
    """List applications, oldest first, and flag repeated contacts."""

    def work(transaction: Transaction) -> _Listing:
        found = applications.find_all(transaction, status)
        everyone = applicants.find_all(transaction, purposes=output != "table")
        return _Listing(transaction.now(), found, everyone)

    listing = current_context().open().read(work)
    if output != "table":
        now, csv = listing.now, output == "csv"
        rows = (as_row(one, who, now, repeated, csv) for one, who, repeated in listing.entries())
        export(output, FIELDS, iter(lambda: [*islice(rows, 1000)], []))
    elif listing.found:
        echo_lines(_table(listing))
    else:
        click.echo(f"There are no {f'{status} ' if status else ''}applications.")


def _table(listing: _Listing) -> Iterator[str]:
    # The fixed columns and the gaps take 37 cells. The contact matters more than the name.
    room = min(screen_width(), 160) - 37
    name_width = room * 2 // 5 - 2
    contact_width = room - name_width
    yield f"{'ID':12} {'STATUS':8} {'APPLIED':10} {'APP':{name_width}}    CONTACT"
    any_cut, seen_flags = False, set()
    for application, applicant, repeated in listing.entries():
        name = fitted(applicant.app_name, name_width)
        contact = fitted(applicant.contact, contact_width, keep_end=True)
        any_cut = any_cut or CUT in name or CUT in contact
        # The flags have their own column, where an applicant cannot write.
        seen_flags.add(flags := _FLAGS[repeated][not applicant.contact.isascii()])
        status, day = application.status_at(listing.now), day_text(application.created_at // DAY)
        yield f"{application.request_id} {status.ljust(8)} {day} {name} {flags} {contact}".rstrip()
    marks = "".join(seen_flags) + CUT * any_cut
    if notes := [note for mark, note in _LEGEND.items() if mark in marks]:
        yield from ["", *notes]
