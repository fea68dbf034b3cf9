"""The commands that act on the store as a whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from doorkeep.access.backup import backups, transfer
from doorkeep.access.backup.reconcile import Reconciliation
from doorkeep.access.commands.context import current_context
from doorkeep.access.commands.group_options import Keys, with_keys
from doorkeep.access.keys import decisions
from doorkeep.access.stores.database import NoStore, StoreDamaged
from doorkeep.errors import DoorkeepError
from doorkeep.layout import counted

_file = click.argument("file", type=click.Path(path_type=Path))


@click.command()
def init() -> None:
    """Make an empty store, also in place of one that is lost. No earlier key works with it."""
    database = current_context().open_new()
    transfer.check_empty(database)
    click.echo(f"{database.name} is ready, and has no keys.")


@click.command()
@_file
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def backup(file: Path, force: bool) -> None:
    """Write a consistent copy that only you can read. The service may be running."""
    database = current_context().open()
    backups.back_up(database, file, overwrite=force)
    click.echo(f"Backed up {database.name} to {file}.")


@click.command()
@_file
@click.option("--new", is_flag=True, help="Restore to where there is no database yet.")
def restore(file: Path, new: bool) -> None:
    """Go back to a backup. Stop the service first.

    Keys that were stopped stay stopped, replaced secrets stay invalid, erased contacts stay erased,
    and usage and the log are kept. Other applications that came after the backup are removed.
    """
    context = current_context()
    if not new:  # a running service is reported before the long check of the file
        with _with_fixes():
            context.open(exclusive=True).close()
    with backups.checked_copy(file) as copy, _with_fixes():
        database = context.open_new() if new else context.open(exclusive=True)
        outcome = backups.restore(copy, database)
    click.echo(f"Restored {counted(outcome.applications, 'application')} to {database.name}.")
    _print_differences(outcome)


@contextmanager
def _with_fixes() -> Iterator[None]:
    try:
        yield
    except NoStore as error:
        raise DoorkeepError(f"{error}\nIf it is lost, restore with --new.") from error
    except StoreDamaged as error:
        fix = "To give up what it knows, move it away with its -wal file, and add --new."
        raise DoorkeepError(f"{error}\nNothing was changed. {fix}") from error


def _print_differences(outcome: Reconciliation) -> None:
    numbers = {f"Still {status}": count for status, count in outcome.kept_stopped.items()}
    numbers["Secrets that stay replaced"] = outcome.kept_secrets
    numbers["Contacts that stay erased"] = outcome.erased
    numbers["Removed, as they are not in the backup"] = outcome.removed
    numbers["Groups removed, as they are not in the backup"] = outcome.removed_groups
    for label, number in numbers.items():
        if number:
            click.echo(f"{label}: {number:,}")


@click.command()
@with_keys
def forget(keys: Keys) -> None:
    """Erase contacts for good, from every application that gave them.

    Their purposes go too, and the names that came from a roster. Keys keep their status; use
    `revoke` to end one.
    """
    database = current_context().open()
    erased = decisions.forget(database, *keys.ids)
    if erased:
        click.echo(f"Erased the contact and purpose of {', '.join(erased)}.")
        places = " and ".join(["Earlier backups", *database.keeps_scrubbed_rows])
        click.echo(f"{places} still hold them.")
    elif keys.ids:
        subject = "That application has" if len(keys.ids) == 1 else "Those applications have"
        click.echo(f"{subject} no contact.")


@click.command("copy-to")
@click.argument("url")
def copy_to(url: str) -> None:
    """Copy everything to an empty store, and verify it. Stop the service first.

    URL is a postgresql:// URL, an SQLite file's path, or a secret reference such as stored:db.
    """
    context = current_context()
    source = context.open(exclusive=True)
    target = context.open_new(url)
    transfer.check_empty(target)
    counts = transfer.copy_rows(source, target)
    click.echo(
        f"Copied {counted(counts['applications'], 'application')} to {target.name}, "
        f"and verified all {counted(sum(counts.values()), 'row')}.\n"
        "Now set access.database to the new store, and start the service."
    )
