import click

from doorkeep.config.instance import find_instance
from doorkeep.models.tabular.column_order import accept_other_names
from doorkeep.terminal import instance_option, printable


@click.command("accept-columns")
@click.argument("path")
def command(path: str) -> None:
    """Let the next model at PATH have other column names than its callers know.

    Rows sent as lists then take the new model's meaning, so tell the callers first.
    """
    accept_other_names(find_instance(instance_option()), path)
    click.echo(printable(f"The next start or reload takes the columns of the model at {path}."))
