"""The `doorkeep` command. A subcommand is imported only when it runs, so that help is instant."""

from importlib import import_module
from pathlib import Path

import click

from doorkeep.terminal import INSTANCE_OPTION, PlainErrors

# Name: where it is defined, and its line in the help.
_COMMANDS = {
    "demo": ("cli.demo:command", "Train Iris, issue a key and serve it."),
    "train": ("cli.train:command", "Fit a model to a table or a built-in data set."),
    "import": ("cli.import_model:command", "Convert a fitted scikit-learn model."),
    "inspect": ("cli.inspect:command", "Show what a checkpoint holds."),
    "init": ("cli.init:command", "Write a commented doorkeep.toml."),
    "serve": ("cli.serve:command", "Serve the configured models."),
    "check": ("cli.check:check", "Validate the configuration."),
    "openapi": ("cli.check:openapi", "Print the API description."),
    "accept-columns": ("cli.accept_columns:command", "Let a route's column names change."),
    "access": ("access.commands:access", "Approve applications and manage keys."),
    "secrets": ("cli.secrets:command", "Store secrets in the instance folder."),
    "predict": ("cli.predict:command", "Score a table through a running service."),
}


class _LazyCommands(PlainErrors):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, name = _COMMANDS[cmd_name][0].partition(":")
        command: click.Command = getattr(import_module(f"doorkeep.{module}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


@click.group(
    "doorkeep", cls=_LazyCommands, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.option(
    "--instance",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Holds doorkeep.toml, keys and secrets.  [default: $DOORKEEP_INSTANCE or ./instance]",
)
@click.version_option(package_name="doorkeep")
@click.pass_context
def main(context: click.Context, instance: Path | None) -> None:
    """Offer your models to other developers, behind approved keys and exact quotas."""
    context.meta[INSTANCE_OPTION] = instance
