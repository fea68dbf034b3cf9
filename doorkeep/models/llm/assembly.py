"""Putting pieces together into parts, and parts into turns."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from doorkeep.models.llm.exchange import (
    Arguments,
    Message,
    Output,
    Piece,
    Reasoning,
    Text,
    ToolCall,
)


def text_of(piece: Piece) -> str:
    return piece.arguments if isinstance(piece, ToolCall) else piece.text


def continues(last: Piece, piece: Piece) -> bool:
    """Whether both belong to one part. A signature is the last piece of its reasoning."""
    if isinstance(piece, Text):
        return isinstance(last, Text)
    if isinstance(piece, Reasoning):
        return isinstance(last, Reasoning) and last.source == piece.source and not last.signature
    return isinstance(piece, Arguments) and isinstance(last, ToolCall | Arguments)


def joined(pieces: Sequence[Piece]) -> Piece:
    """The pieces of one part as one."""
    first, last = pieces[0], pieces[-1]
    if len(pieces) == 1:
        return first
    text = "".join(map(text_of, pieces))
    if isinstance(first, ToolCall):
        return ToolCall(first.id, first.name, text)
    if isinstance(last, Reasoning):
        return Reasoning(text, last.source, last.signature)
    return Text(text) if isinstance(last, Text) else Arguments(text)


def coalesced(pieces: Iterable[Piece]) -> list[Piece]:
    runs: list[list[Piece]] = []
    for piece in pieces:
        if runs and continues(runs[-1][-1], piece):
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return [joined(run) for run in runs]


def assembled(pieces: Iterable[Piece]) -> list[Output]:
    """The parts of a whole answer."""
    return [part for part in coalesced(pieces) if not isinstance(part, Arguments)]


def alternating(turns: Iterable[Message]) -> tuple[Message, ...]:
    """Without empty turns, and with neighbours of one role joined, as many chat templates need."""
    groups = groupby((turn for turn in turns if turn.parts), key=lambda turn: turn.role)
    return tuple(
        Message(role, tuple([part for turn in group for part in turn.parts]))
        for role, group in groups
    )
