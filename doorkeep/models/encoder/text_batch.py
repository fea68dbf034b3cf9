"""A request of many texts. It is tokenized in turns, and then run in turns."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from doorkeep.models.encoder.pieces import Piece
from doorkeep.scheduling.batching import Work

T = TypeVar("T")

# Up to here, tokenizing costs less than waiting for a turn.
QUICK_TO_TOKENIZE_CHARACTERS = 2000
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
        return [_Text(index, size) for index, size in enumerate(self._sizes)]

    def finish(self, outputs: Sequence[T]) -> Sequence[T]:
        return outputs


def tokenize_in_turns(
    tokenize: Callable[[int], T],
    sizes: Sequence[int],
    run_in_turn: Callable[[Work[Any, Any]], Sequence[T]],
) -> Sequence[T]:
    """`tokenize` gets each index in order. `sizes` are the characters that each takes."""
    if sum(sizes) > QUICK_TO_TOKENIZE_CHARACTERS:
        return run_in_turn(_Tokenizing(tokenize, sizes))
    return list(map(tokenize, range(len(sizes))))
