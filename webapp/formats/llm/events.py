"""Writing a model's stream as server-sent events."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import msgspec

from doorkeep.models.llm.assembly import assembled, continues
from doorkeep.models.llm.exchange import Answer, Event, KeepAlive, Outcome, Output, Piece
from doorkeep.webapp.request_state import RequestState
from doorkeep.webapp.responses import error_body

Json = dict[str, Any]


class StreamWriter(ABC):
    """One format's events. Each part is begun, continued and ended before the next begins."""

    keep_alive: ClassVar[bytes] = b": keep-alive\n\n"

    def __init__(self, request: RequestState) -> None:
        self.request = request
        # Those that have ended.
        self.parts: list[Output] = []
        self._pieces: list[Piece] = []

    def write(self, events: Iterator[Event]) -> Iterator[bytes]:
        # The first event is at hand, so one write carries both.
        unsent = self.begin()
        try:
            for event in events:
                if isinstance(event, Outcome):
                    outcome = event
                else:
                    unsent += self.keep_alive if isinstance(event, KeepAlive) else self._add(event)
                    yield unsent
                    unsent = b""
        except Exception as error:
            # Clients take a stream that merely stops for a finished one.
            body: Json = msgspec.to_builtins(error_body(self.request, error))
            yield unsent + self.fail({**body, "charged": self.request.charged})
            return
        yield unsent + self._end_open_part() + self.end(Answer(self.parts, outcome))

    def _add(self, piece: Piece) -> bytes:
        opening = b""
        if not (self._pieces and continues(self._pieces[-1], piece)):
            (part,) = assembled([piece])
            opening = self._end_open_part() + self.begin_part(part)
        self._pieces.append(piece)
        return opening + self.continue_part(piece)

    def _end_open_part(self) -> bytes:
        if not self._pieces:
            return b""
        (part,), self._pieces = assembled(self._pieces), []
        ending = self.end_part(part)
        self.parts.append(part)
        return ending

    @abstractmethod
    def begin(self) -> bytes: ...

    @abstractmethod
    def begin_part(self, first: Output) -> bytes:
        """`continue_part` then gets the same piece, for its text."""

    @abstractmethod
    def continue_part(self, piece: Piece) -> bytes: ...

    @abstractmethod
    def end_part(self, part: Output) -> bytes: ...

    @abstractmethod
    def end(self, answer: Answer) -> bytes: ...

    @abstractmethod
    def fail(self, error: Json) -> bytes: ...


def data_event(data: object) -> bytes:
    line = msgspec.json.encode(data)
    if not line.isascii():
        # Valid as they are, but readers that split decoded text into lines would cut it there.
        for separator in "\x85\u2028\u2029":
            line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return b"data: %b\n\n" % line


def named_event(type: str, /, **fields: Any) -> bytes:
    return b"event: %b\n%b" % (type.encode(), data_event({**fields, "type": type}))
