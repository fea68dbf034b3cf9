"""Fitting a text of any length to a model: refusing it, cutting it short, or splitting it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from doorkeep.errors import RequestError
from doorkeep.models.encoder.settings import LongInputs
from doorkeep.models.encoder.windows import Shape, WindowSplitter, cut_points

if TYPE_CHECKING:
    from doorkeep.models.encoder.tokenizer import Tokenizer


@dataclass(frozen=True, slots=True)
class Piece:
    """The model's input for `text[start:end]`."""

    # A list would take nine times the memory, for as long as the request waits.
    ids: NDArray[np.int32]
    # How many of them come before the text.
    prefix_length: int
    start: int
    end: int

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Fitter:
    tokenizer: "Tokenizer"
    # The model's input for a text, with the special tokens and any prompt or query.
    encode: Callable[[str], list[int]]
    max_length: int
    long_inputs: LongInputs
    # The share of a window's text that the next window repeats.
    overlap: float = 0
    # For a caller whose text is refused.
    advice: str = "split it into shorter texts"

    @cached_property
    def overhead(self) -> int:
        return self.tokenizer.overhead(self.encode)

    @cached_property
    def _prefix_length(self) -> int:
        return len(self.encode("")) - self.tokenizer.closing_count

    def pieces(self, text: str, place: str) -> list[Piece]:
        """`place` is what an error calls the text."""
        ids, limit = self.encode(text), self.max_length
        if len(ids) <= limit:
            return [self._piece(ids, 0, len(text))]
        if self.long_inputs == "refuse":
            raise RequestError(
                "invalid_input",
                f"{place} has {len(ids)} tokens, and the model takes {limit}; {self.advice}",
            )
        cuts = cut_points(self.tokenizer.offsets(text), len(text))
        room = limit - self.overhead
        if self.long_inputs == "truncate":
            del ids[limit - self.tokenizer.closing_count : len(ids) - self.tokenizer.closing_count]
            return [self._piece(ids, 0, cuts[min(room, len(cuts) - 2)])]
        shape = Shape.fitted(limit, self.overhead, int(room * self.overlap))
        windows = WindowSplitter(text, cuts, self.encode, shape).windows()
        return [self._piece(window.ids, window.start, window.end) for window in windows]

    def _piece(self, ids: Sequence[int], start: int, end: int) -> Piece:
        return Piece(np.array(ids, np.int32), self._prefix_length, start, end)
