"""The commands that change what keys may use, and never their status."""

import click

from doorkeep.access.commands.context import current_context
from doorkeep.access.commands.group_options import Keys, with_keys
from doorkeep.access.commands.keys import report
from doorkeep.access.commands.limit_options import with_key_limit_options
from doorkeep.access.commands.route_warnings import warn_about_routes
from doorkeep.access.keys import decisions, group_decisions
from doorkeep.access.keys.limits import LimitChanges
from doorkeep.layout import counted


@click.command("limits")
@with_keys
@with_key_limit_options
def set_limits(keys: Keys, limits: LimitChanges) -> None:
    """Change keys' limits, and never a status.

    They become each key's own, which its group no longer changes; `group set` changes the group's.
    Options that are left out keep their values, and usage so far is kept.
    """
    database = current_context().open()
    for ids in keys.batches():
        changed = decisions.change_limits(database, ids, limits, skip_revoked=bool(keys.group))
        report(database, changed, with_limits=True)
    warn_about_routes(database, limits)


@click.command()
@with_keys
def reset(keys: Keys) -> None:
    """Give back the requests, tokens and money that the current periods have used.

    With --group, the shared budgets start afresh too. The usage report keeps everything.
    """
    database = current_context().open()
    count = sum(decisions.reset(database, ids) for ids in keys.batches())
    shared = ""
    if keys.group:
        group_decisions.reset_shared(database, keys.group)
        shared = f", and for the shared budgets of {keys.group}"
    click.echo(f"The current periods start afresh for {counted(count, 'key')}{shared}.")
