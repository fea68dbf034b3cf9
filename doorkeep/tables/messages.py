"""Cells and names as they appear in messages."""

from collections.abc import Sequence

from doorkeep.terminal import printable

_MAX_NAMES_LISTED = 20


def quoted(text: str) -> str:
    """A cell or name, short enough for a message and on one line."""
    return f"'{printable(text if len(text) <= 60 else text[:57] + '...')}'"


def listed(items: Sequence[object]) -> str:
    shown = ", ".join(map(str, items[:_MAX_NAMES_LISTED]))
    more = len(items) - _MAX_NAMES_LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown
