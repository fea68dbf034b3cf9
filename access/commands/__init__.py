"""The owner's commands: `doorkeep access`, and `flask access` in a checkout."""

import io
import sys

import click

from doorkeep.access.commands import (
    backup,
    groups,
    history,
    issue,
    keys,
    limits,
    listing,
    report,
    show,
    usage,
)
from doorkeep.access.commands.context import CONTEXT_KEY, CommandContext
from doorkeep.config.instance import find_instance
from doorkeep.terminal import PlainErrors, instance_option


@click.group(cls=PlainErrors)
@click.option("--db", metavar="PATH", help="A file, URL or secret.  [default: access.database]")
@click.pass_context
def access(context: click.Context, db: str | None) -> None:
    """Approve applications and manage keys. Changes hold from the next request on.

    An ID may be shortened to any unique prefix. In its place, - reads a key from standard input.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # applicants write in any script
        sys.stdout.reconfigure(errors="backslashreplace")
    context.meta[CONTEXT_KEY] = CommandContext(find_instance(instance_option()), db)


for _command in (
    listing.list_applications,
    show.show,
    show.review,
    keys.approve,
    keys.deny,
    keys.revoke,
    issue.issue,
    keys.reissue,
    limits.set_limits,
    limits.reset,
    groups.group,
    usage.usage,
    report.report,
    history.log,
    backup.init,
    backup.backup,
    backup.restore,
    backup.forget,
    backup.copy_to,
):
    access.add_command(_command)
