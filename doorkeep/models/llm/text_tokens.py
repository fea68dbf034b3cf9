"""How many tokens a text can be at most, and about how many it is, without a tokenizer.

Every request's whole prompt passes through here, so each step is one pass in C over its bytes.
"""

import math
import re
import string
import unicodedata
from collections.abc import Iterable

import numpy as np

# Vocabularies hold each pair of a byte from a line's first set and one from its second.
_PAIRS = (
    (b" abcdefghiklmnoprstuwy", b"aeiou"),
    (b" aeiou", b"abcdefghiklmnoprstuwy"),
    (b" acdeilmnoprstu", b"acdeilmnoprstu"),
    (b" ", b" "),
)
# Normalising a long run of combining marks takes quadratic time.
_NORMALISED_AT_ONCE = 128
# Only these can join an ASCII letter.
_ACCENT = re.compile(r"[\u0300-\u036f]")

# Hundredths of a token for each character, by its first byte in UTF-8. `benchmarks/estimates.py`
# measures them.
_WEIGHTS = (
    (24, (string.ascii_letters + " \t").encode()),
    (100, string.digits.encode()),
    (42, (string.punctuation + "\r\n").encode()),
    (170, bytes(range(0xC2, 0xCC))),  # accented Latin, which also splits its word
    (45, bytes(range(0xCC, 0xE1))),  # Greek, Cyrillic, Arabic, Indic, Thai
    (80, b"\xe1\xe2\xe3\xee\xef"),  # symbols, kana, full-width forms
    (110, bytes(range(0xE4, 0xEA))),  # Han
    (90, bytes(range(0xEA, 0xEE))),  # Hangul
    (200, bytes([*range(0x09), *range(0xF0, 0xF5)])),  # control characters, emoji
)


def _table(values: Iterable[tuple[int, bytes]]) -> bytes:
    """For `bytes.translate`: each byte's sum of the values that list it."""
    table = bytearray(256)
    for value, members in values:
        for member in members:
            table[member] += value
    return bytes(table)


# A bit for each line in which the byte may come first, and four higher where it may come second.
_PLACES_IN_PAIRS = _table(
    (1 << (line + 4 * place), members)
    for line, sets in enumerate(_PAIRS)
    for place, members in enumerate(sets)
)
_WEIGHT_OF_BYTE = _table(_WEIGHTS)


def max_text_tokens(data: bytes) -> int:
    """Some tokenizers first apply NFC, which can make a character three times as long."""
    if data.isascii() or _is_normalised(data):
        return _max_tokens(data)
    return max(_max_tokens(data), _max_tokens(_normalised(data.decode()).encode()))


def estimate_text_tokens(data: bytes) -> int:
    weights = np.frombuffer(data.translate(_WEIGHT_OF_BYTE), np.uint8)
    return math.ceil(int(weights.sum(dtype=np.uint64)) / 100)


def _max_tokens(data: bytes) -> int:
    """Byte-pair encoding ends only when no two neighbours form a token.

    So three bytes that are two such pairs give two tokens at most. At least a third of those
    triples do not overlap.
    """
    places = np.frombuffer(data.translate(_PLACES_IN_PAIRS), np.uint8)
    pairs = places[:-1] & (places[1:] // 16)
    triples = int(np.count_nonzero(np.minimum(pairs[:-1], pairs[1:])))
    return len(data) - math.ceil(triples / 3)


def _is_normalised(data: bytes) -> bool:
    """Judged by what is not ASCII, which is little of most texts. It may miss one that is."""
    codes = np.frombuffer(data, np.uint8)
    others = codes[codes > 127].tobytes().decode()
    return not _ACCENT.search(others) and _normalised(others) == others


def _normalised(text: str) -> str:
    starts = range(0, len(text), _NORMALISED_AT_ONCE)
    pieces = [unicodedata.normalize("NFC", text[at : at + _NORMALISED_AT_ONCE]) for at in starts]
    return "".join(pieces)
