"""Rows that are already JSON, in requests as large as a route allows."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import msgspec

from doorkeep.client.errors import ApiError
from doorkeep.client.replies import Model
from doorkeep.errors import DoorkeepError

T = TypeVar("T")

_BODY_FRAME = len('{"inputs":[]}')
_MAX_UNSENT = 4096
ROW_IN_MESSAGE = re.compile(r"(?<=^inputs\[)\d{1,9}(?=\])")


@dataclass
class Batch(Generic[T]):
    items: list[T] = field(default_factory=list)  # what the caller keeps for each row
    sent: list[T] = field(default_factory=list)  # those of them that `inputs` holds
    inputs: list[Any] = field(default_factory=list)

    def refused_row(self, error: ApiError) -> int | None:
        """The place in `sent` that the service's message names, if it names one."""
        found = ROW_IN_MESSAGE.search(error.message)
        return int(found[0]) if found and int(found[0]) < len(self.sent) else None


def in_batches(rows: Iterable[tuple[T, bytes]], model: Model) -> Iterator[Batch[T]]:
    room = model.limits.get("body_bytes", sys.maxsize) - _BODY_FRAME
    return batches_within(rows, model.limits.get("max_rows", 1), room)


def batches_within(rows: Iterable[tuple[T, bytes]], max_rows: int, room: int) -> Iterator[Batch[T]]:
    """A row whose JSON is empty keeps its place, but is not sent."""
    max_bytes = room + 1  # The last row has no comma.
    batch, size = Batch[T](), 0
    for item, encoded in rows:
        if batch.sent and size + len(encoded) + 1 > max_bytes:
            yield batch
            batch, size = Batch(), 0
        batch.items.append(item)
        if encoded:
            batch.sent.append(item)
            batch.inputs.append(msgspec.Raw(encoded))
            size += len(encoded) + 1
        if len(batch.sent) == max_rows or len(batch.items) > max_rows + _MAX_UNSENT:
            yield batch
            batch, size = Batch(), 0
    if batch.items:
        yield batch


class ReadAhead(Generic[T]):
    """Lets the next batch be parsed while the service works on this one.

    A thread would contend for the GIL with the sending. Two requests at once would waste the second
    whenever the first failed.
    """

    def __init__(self, batches: Iterator[Batch[T]]) -> None:
        self._batches = batches
        self._ready: Batch[T] | DoorkeepError | None = None

    def prepare(self) -> None:
        try:
            self._ready = self._ready or next(self._batches, None)
        except DoorkeepError as error:  # kept until the rows that are under way are written
            self._ready = error

    def take(self) -> Batch[T] | None:
        self.prepare()
        ready, self._ready = self._ready, None
        if isinstance(ready, DoorkeepError):
            raise ready
        return ready
