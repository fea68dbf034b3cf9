"""The command that makes approved keys without an application: one, or a roster's."""

from collections.abc import Iterator
from pathlib import Path

import click

from doorkeep.access.commands.context import current_context
from doorkeep.access.commands.keys import json_option, print_key
from doorkeep.access.commands.limit_options import with_limit_options
from doorkeep.access.commands.route_warnings import warn_about_routes
from doorkeep.access.keys import decisions
from doorkeep.access.keys.applicants import Applicant, AppName, Contact
from doorkeep.access.keys.limits import LimitChanges
from doorkeep.access.rosters.issuing import Outcome, issue_missing
from doorkeep.access.rosters.roster import read_roster
from doorkeep.files import check_destination
from doorkeep.layout import counted
from doorkeep.tables import TableOptions, listed
from doorkeep.tables.options import text_table_options
from doorkeep.terminal import printable
from doorkeep.validation import is_valid

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("app_name", required=False)
@click.option("--contact", metavar="TEXT", help="How to reach the key's holder.")
@json_option
@with_limit_options
@click.option("--csv", "roster", type=_PATH, metavar="ROSTER", help="A table of name and contact.")
@click.option("--out", type=_PATH, metavar="KEYS.csv", help="Where a roster's keys go.")
@text_table_options
def issue(
    app_name: str | None,
    contact: str | None,
    as_json: bool,
    limits: LimitChanges,
    roster: Path | None,
    out: Path | None,
    layout: TableOptions,
) -> None:
    """Make an approved key without an application. Creates the store on first use.

    With --csv and --out in place of APP_NAME, it makes one for each person in a roster, or none.
    A second run issues only what is missing. The options after --out say how to read the roster.
    """
    if app_name is not None and not (roster or out) and layout == TableOptions():
        _issue_one(_applicant(app_name, contact), limits, as_json)
    elif roster and out and app_name is None and contact is None and not as_json:
        _issue_roster(roster, layout, limits, out)
    else:
        raise click.UsageError(
            "Give APP_NAME for one key, or --csv ROSTER and --out KEYS.csv for many. "
            "--contact and --json go with the first, and the options for a table with the second."
        )


def _applicant(app_name: str, contact: str | None) -> Applicant:
    if not is_valid(app_name, AppName):
        raise click.BadParameter("use one line of 1 to 100 characters.", param_hint="APP_NAME")
    if contact is not None and not is_valid(contact, Contact):
        raise click.BadParameter("use one line of 1 to 254 characters.", param_hint="--contact")
    return Applicant(app_name.strip(), (contact or "").strip())


def _issue_one(applicant: Applicant, limits: LimitChanges, as_json: bool) -> None:
    context = current_context()
    settings, database = context.settings, context.open(create=True)
    print_key(database, *decisions.issue(database, settings, applicant, limits), as_json)
    warn_about_routes(database, limits)


def _issue_roster(path: Path, layout: TableOptions, limits: LimitChanges, out: Path) -> None:
    check_destination(out, overwrite=True)
    roster, context = read_roster(path, layout), current_context()
    for note in roster.notes:
        click.echo(f"Note: {note}", err=True)
    settings, currency, database = context.settings, context.currency, context.open(create=True)
    outcome = issue_missing(database, settings, roster, limits, out)
    for line in _describe(outcome, out, currency):
        click.echo(printable(line))
    warn_about_routes(database, limits)


def _describe(outcome: Outcome, out: Path, currency: str) -> Iterator[str]:
    if outcome.issued:
        limits = outcome.template.describe_limits(currency)
        yield f"Issued {counted(outcome.issued, 'key')}: {limits}."
        yield f"The secrets are in {out} and nowhere else. Send each person only their own."
    else:
        yield "Issued no keys: everyone has one."
    if outcome.in_file:
        yield f"Already in {out}: {outcome.in_file:,}."
    if outcome.in_other_groups:
        yield (
            f"Of those, in another group: {outcome.in_other_groups:,}. "
            "To give them a key in this one too, name another --out."
        )
    if others := [f"{each.name} ({id})" for id, each in outcome.not_in_file.items()]:
        yield f"With a key that is not in {out}: {listed(others)}."
        yield "`reissue ID` gives one of them a new secret."
