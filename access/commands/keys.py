"""The commands that give access and take it away."""

import json
from collections.abc import Sequence

import click

from doorkeep.access.commands.context import current_context
from doorkeep.access.commands.group_options import Keys, members_of, with_keys
from doorkeep.access.commands.id_arguments import many_ids, one_id
from doorkeep.access.commands.limit_options import with_approval_options
from doorkeep.access.commands.route_warnings import warn_about_routes
from doorkeep.access.keys import applicants, decisions, group_decisions
from doorkeep.access.keys.applications import Application
from doorkeep.access.keys.limits import LimitChanges
from doorkeep.access.stores.database import Database
from doorkeep.layout import counted
from doorkeep.replies import Status
from doorkeep.terminal import printable

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, as an applicant gets it."
)


def report(database: Database, decided: list[Application], *, with_limits: bool = False) -> None:
    """Approved keys are shown with their limits in any case."""
    ids = [application.request_id for application in decided]
    names = database.read(lambda each: [applicants.find(each, id).app_name for id in ids])
    for application, name in zip(decided, names, strict=True):
        limits = ""
        if with_limits or application.status == "approved":
            currency = "" if application.budget is None else current_context().currency
            limits = f": {application.describe_limits(currency)}"
        click.echo(f"{application.request_id} ({printable(name)}) is {application.status}{limits}.")


@click.command()
@many_ids
@with_approval_options
def approve(ids: tuple[str, ...], limits: LimitChanges) -> None:
    """Let an applicant's key work, or change its limits.

    Options that are left out keep their values, and usage so far is kept. A denied key is
    reinstated only if it is the one ID given.
    """
    database = current_context().open()
    approvals = decisions.approve(database, ids, limits, reinstate=len(ids) == 1)
    for before, _ in approvals:
        if before.status == "denied":
            click.echo(f"{before.request_id} was denied, and is now reinstated.")
    report(database, [after for _, after in approvals])
    warn_about_routes(database, limits)


@click.command()
@many_ids
def deny(ids: tuple[str, ...]) -> None:
    """Turn an application down. It can still be approved later."""
    _withdraw(ids, "denied")


@click.command()
@with_keys
def revoke(keys: Keys) -> None:
    """End keys for good. With --group, its invitations end too."""
    if keys.group:
        if ended := group_decisions.end_invitations(current_context().open(), keys.group):
            click.echo(f"Ended {counted(ended, 'invitation')} to {keys.group}.")
        keys = members_of(keys.group)  # someone may just have joined
    for ids in keys.batches():
        _withdraw(ids, "revoked")


def _withdraw(ids: Sequence[str], status: Status) -> None:
    database = current_context().open()
    report(database, decisions.withdraw(database, ids, status))


@click.command()
@one_id
@json_option
def reissue(id: str, as_json: bool) -> None:
    """Replace a lost or leaked secret. Status, limits and usage stay as they are."""
    database = current_context().open()
    print_key(database, *decisions.reissue(database, id), as_json)
    click.echo(
        "A contact proves nothing: anyone can give any, or claim to have lost a key.\n"
        "Hand this one over only to someone whom you know to be its holder.",
        err=True,
    )


def print_key(database: Database, application: Application, key: str, as_json: bool) -> None:
    if as_json:
        reply = {"request_id": application.request_id, "api_key": key, "status": application.status}
        click.echo(json.dumps(reply))
    else:
        report(database, [application])
        click.echo(f"Its key is shown only this once:\n{key}")
