from importlib.resources import files

import click

from doorkeep.config.instance import CONFIG_FILE, find_instance
from doorkeep.files import make_private_folder, written_atomically
from doorkeep.terminal import instance_option, printable


@click.command("init")
@click.option("--force", is_flag=True, help="Replace a doorkeep.toml that exists.")
def command(force: bool) -> None:
    """Write a commented doorkeep.toml into the instance folder."""
    path = make_private_folder(find_instance(instance_option())) / CONFIG_FILE
    if path.exists() and not force:
        raise click.ClickException(printable(f"{path} exists. Add --force to replace it."))
    with written_atomically(path, overwrite=force) as draft:
        draft.write_bytes(files("doorkeep.config").joinpath("example.toml").read_bytes())
    click.echo(printable(f"Wrote {path}. Uncomment a route in it, and then run `doorkeep check`."))
