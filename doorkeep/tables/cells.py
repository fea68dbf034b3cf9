"""What a single cell can be."""

import re
import unicodedata
from collections.abc import Collection

Cell = float | str | bool | None

BOOLEANS = {"true": True, "false": False}
# What marks a gap among words. "None" does not: it is an answer, as in "None", "Mild", "Severe".
NA_MARKERS = frozenset({"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "?"})
_MISSING = re.compile(r"|na|n/a|nan|null|none|[-.?]|#[a-z/0]+[!?]?", re.IGNORECASE)
# Only what comes back from JSON spelled the same, in JavaScript too: not 007, +1 or 1.0.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


def is_missing(cell: str) -> bool:
    """Among numbers: blank, a marker such as NA, or a spreadsheet's error such as #DIV/0!."""
    return _MISSING.fullmatch(cell.strip()) is not None


def whole_numbers(cells: Collection[str]) -> list[int] | list[str]:
    """As numbers if all are plain whole ones, and else as they are."""
    return [*map(int, cells)] if all(map(_INTEGER.fullmatch, cells)) else [*cells]


def normalized(cell: str) -> str:
    """Without spaces around it, and with accents composed, which macOS and Windows spell apart."""
    return unicodedata.normalize("NFC", cell.strip())
