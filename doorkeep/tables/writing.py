"""Cells for a CSV file that a spreadsheet may open."""

import re

from doorkeep.formulas import escape_formulas

_SIGNED_NUMBER = re.compile(r"[-+][\d.]*(e[-+]?\d+)?", re.ASCII)


def csv_cell(text: str, delimiter: str = ",") -> str:
    """Quoted if need be. A number stays a number, and no other text becomes a formula."""
    if not _SIGNED_NUMBER.fullmatch(text):
        text = escape_formulas(text, delimiter)
    if delimiter in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text
