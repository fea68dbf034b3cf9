"""The options that say how a table is written, shared by the commands that read one."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import click

from doorkeep.tables.layout import TableOptions
from doorkeep.terminal import add_options

_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t"}
_MARKS: dict[str, Literal[".", ","]] = {"point": ".", "comma": ","}


def _encoding(_context: click.Context, _option: click.Parameter, value: str) -> str:
    try:
        "a".encode(value)
    except (LookupError, UnicodeError) as error:
        raise click.BadParameter("give a text encoding, such as cp1252 or utf-16.") from error
    return value


def _delimiter(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    if value is None or value in _DELIMITERS:
        return value and _DELIMITERS[value]
    if len(value) != 1 or value in '" \r\n':
        raise click.BadParameter("give comma, semicolon, tab or a character such as '|'.")
    return value


_DECIMAL = click.option(
    "--decimal",
    type=click.Choice(list(_MARKS)),
    help="The decimal mark. Default: as the numbers show.",
)
_OPTIONS = (
    click.option(
        "--delimiter",
        callback=_delimiter,
        help="Between cells: comma, semicolon, tab or a character. Default: as the file shows.",
    ),
    _DECIMAL,
    click.option(
        "--header-line",
        type=click.IntRange(0, 100_000),
        metavar="N",
        help="The line with the column names, or 0 if there is none. Default: as the file shows.",
    ),
    click.option(
        "--encoding", default="utf-8", show_default=True, callback=_encoding, help="Of a CSV file."
    ),
    click.option("--sheet", metavar="NAME", help="Of a workbook. Default: as the file shows."),
)


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass them to `command` as one argument, `layout`."""
    return add_options(_with_layout(command), _OPTIONS)


def text_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """The same, for a table from which no numbers are read."""
    return add_options(_with_layout(command), [each for each in _OPTIONS if each is not _DECIMAL])


def _with_layout(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(
        delimiter: str | None,
        header_line: int | None,
        encoding: str,
        sheet: str | None,
        decimal: str | None = None,
        **others: Any,
    ) -> None:
        mark = _MARKS[decimal] if decimal else None
        command(layout=TableOptions(encoding, delimiter, mark, header_line, sheet), **others)

    return run
