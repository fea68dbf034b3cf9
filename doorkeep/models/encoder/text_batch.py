"""A request of many texts. It is tokenized in turns, and then run in turns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from doorkeep.models.encoder.pieces import Piece
from doorkeep.scheduling.batching import Work

T = TypeVar("T")

# Up to here, tokenizing costs less than waiting for a turn.
_QUICK_TO_TOKENIZE_CHARACTERS = 2000
# However short a text is, it takes about as long as so many more characters.
_CHARACTERS_PER_TEXT = 30
_CHARACTERS_IN_A_TURN = 32_000
_MAX_BACKLOG_TOKENS = 2**20


class TextBatch(Work[Piece, T]):
    """To be run once it has its `pieces`, which `tokenize_in_turns` gives."""

    max_backlog = _MAX_BACKLOG_TOKENS
    pieces: Sequence[list[Piece]]

    @abstractmethod
    def tokenize(self, index: int) -> list[Piece]:
        """Raises a `RequestError` for a text that the model cannot take."""

    @abstractmethod
    def combine(self, outputs: list[list[Any]]) -> T:
        """`outputs` has the shape of `pieces`."""

    @property
    def tokens(self) -> int:
        return sum(map(len, self.split()))

    def split(self) -> list[Piece]:
        return [piece for of_text in self.pieces for piece in of_text]

    def finish(self, outputs: Sequence[Any]) -> T:
        rest = iter(outputs)
        return self.combine([list(islice(rest, len(of_text))) for of_text in self.pieces])


class Texts(ABC):
    """The inputs of such a request."""

    # Made when its cost was counted, and kept so that nothing is tokenized twice.
    tokenized: TextBatch[Any] | None = None

    @property
    @abstractmethod
    def sizes(self) -> Sequence[int]:
        """For each text, the characters that the model reads with it."""


@dataclass(frozen=True, slots=True)
class _Text:
    index: int
    size: int

    def __len__(self) -> int:
        return self.size


class _Tokenizing(Work[_Text, Sequence[T]]):
    batch_size = _CHARACTERS_IN_A_TURN

    def __init__(self, tokenize: Callable[[int], T], sizes: Sequence[int]) -> None:
        self._sizes = sizes
        self.forward = lambda texts: [tokenize(text.index) for text in texts]

    def split(self) -> list[_Text]:
        return [_Text(index, size + _CHARACTERS_PER_TEXT) for index, size in enumerate(self._sizes)]

    def finish(self, outputs: Sequence[T]) -> Sequence[T]:
        return outputs


def tokenize_in_turns(
    tokenize: Callable[[int], T],
    sizes: Sequence[int],
    run_in_turn: Callable[[Work[Any, Any]], Sequence[T]],
) -> Sequence[T]:
    """`tokenize` gets each index in order. `sizes` are the characters that each takes."""
    if is_quick_to_tokenize(sizes):
        return list(map(tokenize, range(len(sizes))))
    return run_in_turn(_Tokenizing(tokenize, sizes))


def is_quick_to_tokenize(sizes: Sequence[int]) -> bool:
    return sum(sizes) + _CHARACTERS_PER_TEXT * len(sizes) <= _QUICK_TO_TOKENIZE_CHARACTERS
