"""The commands that give access and take it away."""

import json

import click

from doorkeep.access import decisions
from doorkeep.access.applications import Application, Status
from doorkeep.access.commands.desk import current_desk
from doorkeep.access.commands.terms import warn_of_unknown_routes, with_terms
from doorkeep.access.decisions import Terms
from doorkeep.terminal import printable

_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True)


def report(application: Application) -> None:
    terms = f": {application.terms()}" if application.status == "approved" else ""
    name = printable(application.app_name)
    click.echo(f"{application.request_id} ({name}) is {application.status}{terms}.")


@click.command()
@_ids
@with_terms
def approve(ids: tuple[str, ...], terms: Terms) -> None:
    """Let an applicant's key work, or change its limits.

    Options that are left out keep their values, and usage so far is kept.
    """
    database = current_desk().open()
    for application in decisions.approve(database, ids, terms):
        report(application)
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
    for application in decisions.withdraw(current_desk().open(), ids, status):
        report(application)


@click.command()
@click.argument("app_name")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, as an application gets it.")
@with_terms
def issue(app_name: str, as_json: bool, terms: Terms) -> None:
    """Make an approved key without an application. Creates the database if there is none."""
    if not (app_name.strip() and app_name.isprintable() and len(app_name) <= 100):
        raise click.BadParameter("use one line of 1 to 100 characters.", param_hint="APP_NAME")
    desk = current_desk()
    settings, database = desk.settings, desk.open(create=True)
    application, key = decisions.issue(database, settings, app_name.strip(), terms)
    if as_json:
        reply = {"request_id": application.request_id, "api_key": key, "status": application.status}
        click.echo(json.dumps(reply))
    else:
        report(application)
        click.echo(f"Its key is shown only this once:\n{key}")
    warn_of_unknown_routes(database, terms)
