"""Finding a target in a text: as a whole word or phrase, in any letter case, in any script."""

import unicodedata
from typing import NamedTuple

# These scripts put no space between words, so any edge of a character may be a word's edge.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


class Span(NamedTuple):
    """Code points, as in `text[start:end]`."""

    start: int
    end: int


def find_mentions(text: str, target: str) -> list[Span]:
    """Every mention in order, those that overlap included."""
    folded, origins = _fold(text)
    wanted = _fold(target.strip())[0]
    mentions = []
    found = folded.find(wanted) if wanted else -1
    while found >= 0:
        start, end = origins.get(found), origins.get(found + len(wanted))
        if start is not None and end is not None and _is_edge(text, start) and _is_edge(text, end):
            mentions.append(Span(start, end))
        found = folded.find(wanted, found + 1)
    return mentions


def _fold(text: str) -> tuple[str, dict[int, int]]:
    """The text with one case, one form of each accent and one space for any run of white space.

    Folding changes lengths (ß becomes ss), so this also maps its positions back to the text's.
    """
    pieces: list[str] = []
    origins, length = {}, 0
    for index, character in enumerate(text):
        piece = " " if character.isspace() else _caseless(character)
        if piece == " " and pieces and pieces[-1] == " ":
            continue
        origins[length] = index
        pieces.append(piece)
        length += len(piece)
    return "".join(pieces), origins | {length: len(text)}


def _caseless(character: str) -> str:
    if character == "\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}":  # casefold would keep the dot
        return "i"
    if character == "\N{RIGHT SINGLE QUOTATION MARK}":  # the apostrophe that phones type
        return "'"
    return unicodedata.normalize("NFD", character.casefold())


def _is_edge(text: str, position: int) -> bool:
    if position in (0, len(text)):
        return True
    if is_mark(text[position]) and text[position] != "\N{VARIATION SELECTOR-16}":  # emoji style
        return False
    before = position - 1
    while before and is_mark(text[before]):
        before -= 1
    return not (_is_in_spaced_word(text[before]) and _is_in_spaced_word(text[position]))


def _is_in_spaced_word(character: str) -> bool:
    in_word = character.isalnum() or character == "_"
    return in_word and not unicodedata.name(character, "").startswith(_UNSPACED)


def is_mark(character: str) -> bool:
    """An accent or vowel sign, which belongs to the character before it."""
    return unicodedata.category(character).startswith("M")
