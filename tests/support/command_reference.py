"""Writes docs/commands.md from the commands' own help."""

import click

from doorkeep.cli import main
from tests.support.server import CHECKOUT

_INTRODUCTION = """# Commands

This page is what `--help` prints. In a checkout, `flask access` is the same as `doorkeep access`.
A mistake ends with one message and a non-zero status, and no file is replaced without `--force`.
"""


def _sections(command, name, parent=None):
    context = click.Context(
        command, parent, info_name=name, terminal_width=96, **command.context_settings
    )
    depth = "#" * max(2, len(context.command_path.split()))
    yield f"{depth} {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from _sections(command.get_command(context, child), child, context)


def reference():
    return "\n".join([_INTRODUCTION, *_sections(main, "doorkeep")])


if __name__ == "__main__":
    (CHECKOUT / "docs/commands.md").write_text(reference())
