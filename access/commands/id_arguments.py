"""The ID arguments. In place of an ID, `-` takes a key from standard input and finds its ID."""

import sys

import click

from doorkeep.access.commands.context import current_context
from doorkeep.access.keys import applications
from doorkeep.access.stores.database import Transaction
from doorkeep.errors import DoorkeepError


def _resolve_all(_: click.Context, __: click.Parameter, ids: tuple[str, ...]) -> tuple[str, ...]:
    named = tuple(id for id in ids if id != "-")
    if named == ids:
        return ids
    keys = _read_keys()
    found = (
        current_context().open_to_read().read(lambda each: [_find_id(each, key) for key in keys])
    )
    return (*named, *found)


def _resolve_one(context: click.Context, argument: click.Parameter, id: str | None) -> str | None:
    if id is None:
        return None
    first, *others = _resolve_all(context, argument, (id,))
    if others:
        raise DoorkeepError("This command takes one key, and standard input has more.")
    return first


def _read_keys() -> list[str]:
    """Never from an argument, which `ps` and the shell's history would show."""
    if sys.stdin.isatty():
        text: str = click.prompt("Key", hide_input=True, err=True)
    else:
        text = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    if not (keys := text.split()):
        raise DoorkeepError("There is no key on standard input. Pipe one in, or give an ID.")
    return keys


def _find_id(transaction: Transaction, key: str) -> str:
    if application := applications.find_by_key(transaction, key):
        return application.request_id
    if request_id := applications.find_id_by_replaced_key(transaction, key):
        click.echo(f"That is an earlier key of {request_id}, and no longer works.", err=True)
        return request_id
    raise DoorkeepError(
        "Standard input has a key that no application has had. Give whole keys, and nothing else."
    )


one_id = click.argument("id", callback=_resolve_one)
optional_id = click.argument("id", required=False, callback=_resolve_one)
any_ids = click.argument("ids", metavar="[ID]...", nargs=-1, callback=_resolve_all)
many_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True, callback=_resolve_all)
