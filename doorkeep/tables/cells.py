"""What a single cell can be."""

import re
import unicodedata

Cell = float | str | bool | None

BOOLEANS = {"true": True, "false": False}
# What marks a gap among words. "None" does not: it is an answer, as in "None", "Mild", "Severe".
NA_MARKERS = frozenset({"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "?"})
_MISSING = re.compile(r"|na|n/a|nan|null|none|[-.?]|#[a-z/0]+[!?]?", re.IGNORECASE)


def is_missing(cell: str) -> bool:
    """Among numbers: blank, a marker such as NA, or a spreadsheet's error such as #DIV/0!."""
    return _MISSING.fullmatch(cell.strip()) is not None


def normalized(cell: str) -> str:
    """Without spaces around it, and with accents composed, which macOS and Windows spell apart."""
    return unicodedata.normalize("NFC", cell.strip())
