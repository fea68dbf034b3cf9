"""The merged cells of an OpenDocument sheet, which calamine does not report."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, iterparse

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

_Place = tuple[int, int]  # a row and a column, from 0


def merged_ranges(path: Path, sheet: str) -> Iterator[tuple[_Place, _Place]]:
    """The top and the bottom of each column of a cell that reaches down."""
    top = 0
    for row in _rows(path, sheet):
        left = 0
        for cell in row:
            if (height := _count(cell, "rows-spanned")) > 1:
                for column in range(left, left + _count(cell, "columns-repeated")):
                    yield (top, column), (top + height - 1, column)
            left += _count(cell, "columns-repeated")
        top += _count(row, "rows-repeated")


def _rows(path: Path, sheet: str) -> Iterator[Element]:
    name = None
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for event, element in iterparse(content, ("start", "end")):
            if (event, element.tag) == ("start", f"{_TABLE}table"):
                name = element.get(f"{_TABLE}name")
            elif (event, element.tag) == ("end", f"{_TABLE}table-row"):
                if name == sheet:
                    yield element
                element.clear()


def _count(element: Element, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", 1))
