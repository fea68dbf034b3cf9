"""The commands that make and end a group's invitation codes."""

import json

import click

from doorkeep.access.commands.context import current_context
from doorkeep.access.commands.group_options import group_argument
from doorkeep.access.commands.limit_options import parse_last_day
from doorkeep.access.keys import decisions, group_decisions, invitations
from doorkeep.layout import counted

_MAX_USES = 1_000_000


@click.command()
@group_argument
@click.option(
    "--uses",
    required=True,
    type=click.IntRange(1, _MAX_USES),
    metavar="N",
    help="How many applications it approves.",
)
@click.option("--expires", metavar="DATE", help="The code's last UTC day, as YYYY-MM-DD.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def invite(name: str, uses: int, expires: str | None, as_json: bool) -> None:
    """Make a code that approves whoever applies with it into the group.

    It works also while applications are closed to everyone else.
    """
    last_day = None if expires is None else parse_last_day(expires)
    invitation, code = decisions.grant(
        current_context().open(), lambda each: invitations.create(each, name, uses, last_day)
    )
    if as_json:
        reply = {"invite": code, "group": name, "uses": uses, "expires": invitation.expires}
        click.echo(json.dumps(reply))
    else:
        click.echo(f"An invitation to {name}: {invitation.describe()}.")
        click.echo("Applicants enter its code at /docs, or follow a link to /docs#invite=CODE.")
        click.echo(f"The code is shown only this once:\n{code}")


@click.command()
@group_argument
def uninvite(name: str) -> None:
    """End all of a group's codes. Those who have joined keep their keys."""
    ended = group_decisions.end_invitations(current_context().open(), name)
    click.echo(f"Ended {counted(ended, 'code')} of {name}." if ended else f"{name} has no codes.")
