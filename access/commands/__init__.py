"""The owner's commands: `doorkeep access`, and `flask access` in a checkout."""

import click

from doorkeep.access.commands import deciding, listing
from doorkeep.access.commands.desk import DESK, Desk
from doorkeep.config.instance import find_instance
from doorkeep.terminal import PlainErrors, instance_option


@click.group(cls=PlainErrors)
@click.option("--db", metavar="PATH", help="The database.  [default: access.database]")
@click.pass_context
def access(context: click.Context, db: str | None) -> None:
    """Approve applications and manage keys. Changes hold from the next request on.

    An ID may be shortened to any unique prefix.
    """
    context.meta[DESK] = Desk(find_instance(instance_option()), db)


for _command in (
    listing.list_applications,
    deciding.approve,
    deciding.deny,
    deciding.revoke,
    deciding.issue,
):
    access.add_command(_command)
