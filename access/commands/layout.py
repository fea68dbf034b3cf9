"""Text for a terminal: columns that line up in any script, and nothing that the terminal obeys."""

import shutil
import textwrap
from collections.abc import Iterable

import click
from rich.cells import cell_len, chop_cells, set_cell_size

from doorkeep.terminal import printable

CUT = "…"


def screen_width() -> int:
    return max(80, shutil.get_terminal_size().columns)


def text_width(text: str) -> int:
    return cell_len(printable(text))


def fitted(text: str, width: int, *, keep_end: bool = False) -> str:
    """Exactly `width` cells. A cut is always marked; `keep_end` makes it nearer to the start."""
    text = printable(text)
    plain = text.isascii()
    if (length := len(text) if plain else cell_len(text)) <= width:
        return text + " " * (width - length)
    tail = width * 2 // 3 if keep_end else 0
    if plain:
        return text[: width - tail - 1] + CUT + text[length - tail :]
    end = text[max(len(text) - tail, 0) :]
    while cell_len(end) > tail:
        end = end[1:]
    return set_cell_size(text, width - cell_len(end) - 1) + CUT + end


def wrapped(text: str, width: int) -> list[str]:
    """All of the text, on as many lines as it takes."""
    paragraphs = (printable(line) for line in text.splitlines())
    lines = (line for each in paragraphs for line in textwrap.wrap(each, width))
    return [piece for line in lines for piece in chop_cells(line, width)]


def hanging(start: str, text: str, width: int) -> str:
    """`text` after `start`, with every further line indented to match."""
    lines = wrapped(text, width - len(start))
    return (start + f"\n{' ' * len(start)}".join(lines)).rstrip()


def echo_lines(lines: Iterable[str]) -> None:
    # color=True only spares a search for escape codes, of which there are none left.
    click.echo("\n".join(lines), color=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
