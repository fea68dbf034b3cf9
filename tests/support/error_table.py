"""Writes the manual's table of error codes from their meanings in the code."""

import re

from doorkeep.errors import ERROR_CODES
from tests.support.manual import page
from tests.support.server import CHECKOUT

PAGE = "docs/callers.md"
_HEAD = "| Status | Code | Meaning |\n|---|---|---|\n"


def refreshed(text):
    rows = (f"| {status} | `{code}` | {words} |\n" for code, (status, words) in ERROR_CODES.items())
    before, after = re.split(rf"{re.escape(_HEAD)}(?:\|.*\n)*", text)
    return before + _HEAD + "".join(rows) + after


if __name__ == "__main__":
    (CHECKOUT / PAGE).write_text(refreshed(page(PAGE)))
