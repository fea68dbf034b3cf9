"""Text for a terminal: columns that line up in any script, and nothing that the terminal obeys."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import click
from rich.cells import cell_len, chop_cells, set_cell_size

from doorkeep.terminal import printable

CUT = "…"
_MIN_WIDTH = 5


@dataclass(frozen=True)
class TableColumn:
    """`overflow` says how it gives way on a narrow screen. A number never does.

    Only the last column can wrap. `weight` is its claim to room, among those that give way.
    """

    title: str
    overflow: Literal["cut", "cut_keeping_end", "wrap"] | None = None
    is_number: bool = False
    weight: float = 1


def screen_width() -> int:
    return max(80, shutil.get_terminal_size().columns)


def table_lines(
    columns: Sequence[TableColumn], rows: Iterable[Sequence[str]], *, gap: int = 2
) -> list[str]:
    """The titles, then each row.

    rich's Table measures and renders cell by cell, which takes a minute for 100,000 keys.
    """
    titles = [column.title for column in columns]
    measured = [*map(_Cells, columns, zip(titles, *rows, strict=True))]
    wanted = [max(cells.lengths) for cells in measured]
    widths = _fitting_widths(columns, wanted, screen_width() - gap * (len(columns) - 1))
    shown = [*map(_Cells.padded, measured, widths)]
    if columns[-1].overflow == "wrap":
        indent = " " * sum(width + gap for width in widths[:-1])
        shown[-1] = [f"\n{indent}".join(wrapped(text, widths[-1])) for text in measured[-1].texts]
    return [*map(str.rstrip, map((" " * gap).join, zip(*shown, strict=True)))]


class _Cells:
    """One column's texts. They are checked all at once, which is far quicker."""

    def __init__(self, column: TableColumn, texts: Sequence[str]) -> None:
        joined = "".join(texts)
        self.column = column
        self.texts = texts if joined.isprintable() else [*map(printable, texts)]
        self.lengths = [*map(len if joined.isascii() else cell_len, self.texts)]

    def padded(self, width: int) -> list[str]:
        cells = zip(self.texts, self.lengths, strict=True)
        if self.column.is_number:
            return [" " * (width - size) + text for text, size in cells]
        cut = partial(fitted, width=width, keep_end=self.column.overflow == "cut_keeping_end")
        return [text + " " * (width - size) if size <= width else cut(text) for text, size in cells]


def _fitting_widths(columns: Sequence[TableColumn], wanted: Sequence[int], room: int) -> list[int]:
    """The widest of those that may give way does so, until the table fits."""
    widths = list(wanted)
    for _ in range(sum(widths) - room):
        yielding = [i for i, each in enumerate(columns) if each.overflow and widths[i] > _MIN_WIDTH]
        if yielding:
            widths[max(yielding, key=lambda i: widths[i] / columns[i].weight)] -= 1
    return widths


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


def echo_fields(fields: Iterable[tuple[str, str]]) -> None:
    echo_lines(hanging(f"{label:15}", text, screen_width()) for label, text in fields)


def first_few(names: Sequence[str], count: int) -> str:
    """`names` are the first of `count`."""
    more = count - len(names)
    return ", ".join(names) + (f" and {more:,} more" if more else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
