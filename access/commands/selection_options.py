"""The options that choose which days and whose usage a command reports."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import click

from doorkeep.access.commands.context import current_context
from doorkeep.access.commands.group_options import group_option
from doorkeep.access.commands.limit_options import parse_day
from doorkeep.access.quotas import reports
from doorkeep.access.quotas.reports import Selection
from doorkeep.terminal import add_options


def _day_option(flag: str, help: str) -> Callable[..., Any]:
    def parse(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
        return None if text is None else parse_day(text, flag)

    return click.option(flag, metavar="DATE", callback=parse, help=help)


since_option = _day_option("--since", "From this UTC day on, as YYYY-MM-DD.")
_OPTIONS = (
    since_option,
    _day_option("--until", "Up to and including this UTC day."),
    group_option("Only what keys used while in this group."),
)


def with_selection(command: Callable[..., None]) -> Callable[..., None]:
    """Passes --since, --until and --group as one `selection` argument."""

    @wraps(command)
    def run(since: int | None, until: int | None, group: str | None, **others: Any) -> None:
        if since is not None and until is not None and until < since:
            raise click.UsageError("--until is earlier than --since.")
        if group is not None:
            current_context().open_to_read().read(partial(reports.check_group, name=group))
        command(selection=Selection(group=group, since=since, until=until), **others)

    return add_options(run, _OPTIONS)
