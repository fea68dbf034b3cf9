import sys

import click

from doorkeep.config.instance import find_instance
from doorkeep.config.secrets import MAX_SECRET_CHARACTERS, StoredSecrets
from doorkeep.files import check_destination
from doorkeep.terminal import instance_option


def _secrets() -> StoredSecrets:
    return StoredSecrets(find_instance(instance_option()))


@click.group("secrets")
def command() -> None:
    """Store secrets in the instance folder, to be referred to as stored:NAME."""


@command.command("set")
@click.argument("name")
@click.option("--force", is_flag=True, help="Replace a secret of this name.")
def set_secret(name: str, force: bool) -> None:
    """Store a secret, from a hidden prompt or from standard input."""
    secrets = _secrets()
    if secrets.path(name).exists():
        check_destination(secrets.path(name), overwrite=force)
    if sys.stdin.isatty():
        value = click.prompt(f"Value of {name}", hide_input=True, err=True)
    else:
        piped = sys.stdin.buffer.read(4 * MAX_SECRET_CHARACTERS + 8)
        value = piped.decode("utf-8-sig", errors="surrogateescape")
    secrets.set(name, value, overwrite=force)
    click.echo(f"Stored. Refer to it as stored:{name}")


@command.command("list")
def list_secrets() -> None:
    """Print the names of the stored secrets, never their values."""
    for name in _secrets().names():
        click.echo(name)


@command.command("delete")
@click.argument("name")
def delete_secret(name: str) -> None:
    """Delete a stored secret. A running service keeps it until it reloads."""
    _secrets().delete(name)
    click.echo(f"Deleted stored:{name}")
