"""Cutting a text into windows. This knows no model, only a tokenizer's offsets and lengths.

The text's own tokens suggest where to cut. Each window is then encoded afresh, with its prefix,
exactly as the model would get it alone. So its size is checked, not estimated, and a caller who
sends a window's text again gets that window's scores.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from doorkeep.errors import RequestError
from doorkeep.models.encoder.mentions import Span, is_mark

# A cut moves by up to this many tokens, and a quarter of the window, to fall between words.
_SLACK = 8
_JOINER = "\N{ZERO WIDTH JOINER}"


class Window(NamedTuple):
    start: int
    end: int
    ids: list[int]


class Shape(NamedTuple):
    size: int
    # The tokens left for text, after the special tokens and the prefix.
    room: int
    overlap: int

    @classmethod
    def fitted(cls, size: int, overhead: int, overlap: int) -> "Shape":
        if overhead >= size:
            raise too_small()
        return cls(size, size - overhead, min(overlap, (size - overhead) // 2))


def too_small() -> RequestError:
    return RequestError(
        "invalid_input",
        "window_size is too small: a window must hold any prefix, and one whole character or "
        "mention of the target",
    )


def cut_points(offsets: Sequence[tuple[int, int]], length: int) -> list[int]:
    """Where each token begins, and then the text's end.

    White space goes with the next token. The tokens of one character all get the same point.
    """
    between = (
        min(before_end, start) if start > before_start else 0
        for (before_start, before_end), (start, _) in pairwise(offsets)
    )
    return list(accumulate(chain([0], between, [length]), max))


@dataclass(frozen=True)
class WindowSplitter:
    text: str
    cuts: Sequence[int]
    # The model's input for a piece of the text, special tokens and prefix included.
    encode: Callable[[str], list[int]]
    shape: Shape
    # With mentions, only the windows that hold one are given.
    mentions: Sequence[Span] = ()

    def windows(self) -> Iterator[Window]:
        start = covered = 0
        while covered < len(self.text):
            window = self._longest_from(start, covered)
            if window.end <= covered:  # The overlap left no room for anything new.
                start = self._start_at(covered, covered)
                continue
            if not self.mentions or self._holds_a_mention(window):
                yield window
            covered = window.end
            if self.mentions and covered >= self.mentions[-1].end:
                return
            start = self._start_at(self._overlap_start(window), covered)

    def _longest_from(self, start: int, covered: int) -> Window:
        tried = set()
        for candidate in self._ends(start):
            end = self._outside_mentions(start, candidate, covered)
            if end > start and end not in tried:
                tried.add(end)
                ids = self.encode(self.text[start:end])
                if len(ids) <= self.shape.size:
                    return Window(start, end, ids)
        raise too_small()

    def _ends(self, start: int) -> Iterator[int]:
        """Places to stop, the best first."""
        first = self._token_at(start)
        last = min(first + self.shape.room, len(self.cuts) - 1)
        yield from self._best_first(range(last, first, -1))
        yield from (self.cuts[token] for token in range(last, first, -1))
        yield start + 1

    def _overlap_start(self, window: Window) -> int:
        last = bisect_left(self.cuts, window.end)
        shared = min(self.shape.overlap, (last - self._token_at(window.start)) // 2)
        # A cut inside a character falls back to its start, and would share more than was asked.
        tokens = [t for t in range(last - shared, last) if self.cuts[t] > self.cuts[t - 1]]
        return next(self._best_first(tokens), window.end)

    def _best_first(self, tokens: Sequence[int]) -> Iterator[int]:
        nearest = tokens[: 1 + min(_SLACK, self.shape.room // 4)]
        return iter(sorted((self.cuts[token] for token in nearest), key=self._roughness))

    def _roughness(self, cut: int) -> int:
        """0 between words, 1 inside a word, 2 inside what a reader sees as one character."""
        if not 0 < cut < len(self.text):
            return 0
        pair = self.text[cut - 1 : cut + 1]
        if pair == "\r\n" or _JOINER in pair or is_mark(pair[1]):
            return 2
        return 0 if any(map(str.isspace, pair)) else 1

    def _token_at(self, position: int) -> int:
        """The first of the tokens that hold the character at `position`."""
        return bisect_left(self.cuts, self.cuts[bisect_right(self.cuts, position) - 1])

    def _first_mention_past(self, position: int) -> Span | None:
        index = bisect_right(self.mentions, position, key=lambda mention: mention.end)
        return self.mentions[index] if index < len(self.mentions) else None

    def _outside_mentions(self, start: int, end: int, covered: int) -> int:
        """Move an end that would split a mention: back if that leaves a window, else forward."""
        split = self._first_mention_past(max(end, covered))
        if split is None or split.start >= end:
            return end
        if split.start <= start:
            return split.end
        owed = self._first_mention_past(covered)
        if owed is not None and owed != split and self._overlaps_the_one_before(split):
            return end
        return start + len(self.text[start : split.start].rstrip()) or split.start

    def _overlaps_the_one_before(self, mention: Span) -> bool:
        return self._first_mention_past(mention.start) != mention

    def _start_at(self, position: int, covered: int) -> int:
        """No later than the next mention to be scored. A prefix brings its own white space."""
        owed = self._first_mention_past(covered)
        if owed is None:
            return position
        while position < owed.start and self.text[position].isspace():
            position += 1
        return min(position, owed.start)

    def _holds_a_mention(self, window: Window) -> bool:
        index = bisect_left(self.mentions, window.start, key=lambda mention: mention.start)
        return index < len(self.mentions) and self.mentions[index].end <= window.end
