"""What all commands share: other people's text stays text, and our errors stay plain."""

import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from doorkeep.errors import DoorkeepError, RequestError

INSTANCE_OPTION = "doorkeep.instance"


def instance_option() -> Path | None:
    """The running command's --instance. `flask access` has none."""
    given: Path | None = click.get_current_context().meta.get(INSTANCE_OPTION)
    return given


def add_options(
    command: Callable[..., None], options: Sequence[Callable[..., Any]]
) -> Callable[..., None]:
    """So that the help lists them in the order given."""
    for option in reversed(options):
        command = option(command)
    return command


def printable(text: str) -> str:
    """Spell out escape codes, line breaks and direction overrides instead of obeying them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class PlainErrors(click.Group):
    """A command group whose foreseeable failures end in one message and no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        # As on standard error, so that naming a file that is not UTF-8 cannot fail a command.
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except (DoorkeepError, RequestError) as error:
            lines = map(printable, str(error).split("\n"))
            raise click.ClickException("\n".join(lines)) from error
        except BrokenPipeError:  # as after `| head`, which click ends quietly
            raise
        except OSError as error:
            reason = error.strerror or type(error).__name__
            if error.filename is None:
                raise click.ClickException(f"The system refused: {reason}.") from error
            raise click.ClickException(
                f"Cannot use {printable(str(error.filename))}: {reason}. "
                "Check the path, and which user runs this command."
            ) from error
