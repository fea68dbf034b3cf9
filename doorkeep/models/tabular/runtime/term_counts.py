"""A column of text as counts of its words or character sequences."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Literal

import numpy as np

from doorkeep.models.tabular.runtime.section import PER_VALUE, Array, Step

_RUNS_OF_SPACE = re.compile(r"\s\s+")
# Enough that texts never count as quick work, because their length is up to the caller.
_MULTIPLICATIONS_PER_TEXT = 4_000_000


class TermCounts(Step, tag="term_counts", kw_only=True):
    terms: tuple[str, ...]
    analyzer: Literal["word", "char", "char_wb"]
    lengths: tuple[int, int]  # of a term, in words or characters
    token_pattern: str | None
    stop_words: tuple[str, ...]
    lowercase: bool
    strip_accents: Literal["ascii", "unicode"] | None
    frequency: Literal["count", "binary", "sublinear"]
    fill: str | None  # the text that stands in for a missing one

    def __post_init__(self) -> None:
        self._positions = {term: position for position, term in enumerate(self.terms)}
        self._stop_words = frozenset(self.stop_words)
        self._find_words = re.compile(self.token_pattern or "").findall

    @property
    def multiplications(self) -> int:
        return PER_VALUE * len(self.terms) + _MULTIPLICATIONS_PER_TEXT

    def __call__(self, values: Array) -> Array:
        result = np.zeros((len(values), len(self.terms)))
        for row, (text,) in zip(result, values, strict=True):
            terms = self._terms(self._cleaned(text if isinstance(text, str) else self.fill or ""))
            counts = Counter(map(self._positions.get, terms))
            del counts[None]
            row[np.array(list(counts), np.intp)] = self._weights(np.array(list(counts.values())))
        return result

    def _weights(self, counts: Array) -> Array | int:
        if self.frequency == "sublinear":
            weights: Array = np.log(counts) + 1
            return weights
        return 1 if self.frequency == "binary" else counts

    def _cleaned(self, text: str) -> str:
        text = text.lower() if self.lowercase else text
        if self.strip_accents is None or text.isascii():
            return text
        decomposed = unicodedata.normalize("NFKD", text)
        if self.strip_accents == "ascii":
            return decomposed.encode("ascii", "ignore").decode()
        return "".join(c for c in decomposed if not unicodedata.combining(c))

    def _terms(self, text: str) -> Iterator[str]:
        lengths = range(self.lengths[0], self.lengths[1] + 1)
        if self.analyzer == "word":
            words = [word for word in self._find_words(text) if word not in self._stop_words]
            for length in lengths:
                yield from (" ".join(words[i : i + length]) for i in range(len(words) - length + 1))
        elif self.analyzer == "char":
            yield from _pieces(_RUNS_OF_SPACE.sub(" ", text), lengths)
        else:
            for word in text.split():
                padded = f" {word} "
                # A word that is shorter than every length still counts once, whole.
                yield from _pieces(padded, lengths) if len(padded) >= lengths[0] else [padded]


def _pieces(text: str, lengths: range) -> Iterator[str]:
    return (text[i : i + length] for length in lengths for i in range(len(text) - length + 1))
