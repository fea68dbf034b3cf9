"""Naming a group on the command line, and choosing keys by ID or by their group."""

import re
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NamedTuple

import click

from doorkeep.access.commands.context import current_context
from doorkeep.access.commands.id_arguments import any_ids
from doorkeep.access.keys import applications, groups
from doorkeep.access.stores.database import Transaction
from doorkeep.terminal import add_options

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
# Calls wait while a transaction runs, and PostgreSQL has room for only so many locks.
_MEMBERS_AT_ONCE = 500


def _check_name(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name is not None and not _NAME.fullmatch(name):
        raise click.BadParameter(
            "a group's name is up to 64 letters and digits, and after the first also . _ and -"
        )
    return name


group_argument = click.argument("name", callback=_check_name)


def group_option(help: str) -> Callable[..., Any]:
    return click.option("--group", metavar="NAME", callback=_check_name, help=help)


class Keys(NamedTuple):
    """Those that were named, or else all members of `group`."""

    ids: Sequence[str]
    group: str | None

    def batches(self) -> list[Sequence[str]]:
        """Each is one transaction. Keys that were named are all in one."""
        size = _MEMBERS_AT_ONCE if self.group else len(self.ids)
        return [self.ids[start : start + size] for start in range(0, len(self.ids), size)]


def with_keys(command: Callable[..., None]) -> Callable[..., None]:
    """Passes the ID arguments or --group as one `keys` argument."""

    @wraps(command)
    def run(ids: tuple[str, ...], group: str | None, **others: Any) -> None:
        if bool(ids) == bool(group):
            raise click.UsageError("Give either IDs or --group NAME.")
        keys = members_of(group) if group else Keys(ids, None)
        if not keys.ids:
            click.echo(f"The group {group} has no keys.")
        command(keys=keys, **others)

    return add_options(run, (any_ids, group_option("All keys of this group, in place of IDs.")))


def members_of(name: str) -> Keys:
    def find(transaction: Transaction) -> list[str]:
        members = applications.find_all(transaction, group_name=groups.get(transaction, name).name)
        return [each.request_id for each in members]

    return Keys(current_context().open().read(find), name)
