"""Other people's text for a CSV file, such that a spreadsheet will not run it."""

import re
from functools import cache

_SEPARATORS = ",;\t\r\n"
_FORMULA_START = r"[\s\"]*[-+=@\uff0b\uff0d\uff1d\uff20]"


def escape_formulas(text: str, delimiter: str = ",") -> str:
    """Put a ' wherever a formula could start.

    A spreadsheet that expects another separator than `delimiter` ignores the cell's quotes, and
    starts new cells inside it.
    """
    return _formula_starts(delimiter).sub("'", text)


@cache
def _formula_starts(delimiter: str) -> re.Pattern[str]:
    others = _SEPARATORS.replace(delimiter, "")
    return re.compile(rf"^(?=[\t\r])|(?:^|(?<=[{others}]))(?={_FORMULA_START})")
