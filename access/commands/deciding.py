"""The commands that give access and take it away."""

import json

import click

from doorkeep.access import applicants, decisions
from doorkeep.access.applications import Application, Status
from doorkeep.access.commands.desk import current_desk
from doorkeep.access.commands.terms import warn_of_unknown_routes, with_terms
from doorkeep.access.database import Database
from doorkeep.access.decisions import Terms
from doorkeep.terminal import printable
from doorkeep.validation import is_one_line

_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, as an applicant gets it.")


def report(database: Database, decided: list[Application]) -> None:
    ids = [application.request_id for application in decided]
    names = database.read(lambda each: [applicants.find(each, id).app_name for id in ids])
    for application, name in zip(decided, names, strict=True):
        terms = f": {application.terms()}" if application.status == "approved" else ""
        click.echo(f"{application.request_id} ({printable(name)}) is {application.status}{terms}.")


@click.command()
@_ids
@with_terms
def approve(ids: tuple[str, ...], terms: Terms) -> None:
    """Let an applicant's key work, or change its limits.

    Options that are left out keep their values, and usage so far is kept.
    """
    database = current_desk().open()
    report(database, decisions.approve(database, ids, terms))
    warn_of_unknown_routes(database, terms)


@click.command()
@_ids
def deny(ids: tuple[str, ...]) -> None:
    """Turn an application down. It can still be approved later."""
    _withdraw(ids, "denied")


@click.command()
@_ids
def revoke(ids: tuple[str, ...]) -> None:
    """End a key for good."""
    _withdraw(ids, "revoked")


def _withdraw(ids: tuple[str, ...], status: Status) -> None:
    database = current_desk().open()
    report(database, decisions.withdraw(database, ids, status))


@click.command()
@click.argument("app_name")
@_json
@with_terms
def issue(app_name: str, as_json: bool, terms: Terms) -> None:
    """Make an approved key without an application. Creates the database if there is none."""
    if not (app_name.strip() and is_one_line(app_name) and len(app_name) <= 100):
        raise click.BadParameter("use one line of 1 to 100 characters.", param_hint="APP_NAME")
    desk = current_desk()
    settings, database = desk.settings, desk.open(create=True)
    application, key = decisions.issue(database, settings, app_name.strip(), terms)
    _hand_over(database, application, key, as_json)
    warn_of_unknown_routes(database, terms)


@click.command()
@click.argument("id")
@_json
def reissue(id: str, as_json: bool) -> None:
    """Replace a lost secret. Status, limits and usage stay as they are."""
    desk = current_desk()
    settings, database = desk.settings, desk.open()
    _hand_over(database, *decisions.reissue(database, settings, id), as_json)
    click.echo(
        "A contact proves nothing: anyone can give any, or claim to have lost a key.\n"
        "Hand this one over only to someone whom you know to be its holder.",
        err=True,
    )


def _hand_over(database: Database, application: Application, key: str, as_json: bool) -> None:
    if as_json:
        reply = {"request_id": application.request_id, "api_key": key, "status": application.status}
        click.echo(json.dumps(reply))
    else:
        report(database, [application])
        click.echo(f"Its key is shown only this once:\n{key}")
