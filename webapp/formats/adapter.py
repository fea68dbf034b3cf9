"""What a wire format supplies for one path that calls models."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple
from wsgiref.types import WSGIApplication

from doorkeep.models.contract import AnyModel
from doorkeep.webapp.endpoint import Operation, WireFormat
from doorkeep.webapp.request_state import RequestState
from doorkeep.webapp.responses import json_reply


class Stream(NamedTuple):
    content_type: str
    # From the model's events to the reply's bytes. It also tells of a failure among them.
    encode: Callable[[Iterator[Any]], Iterator[bytes]]


class Decoded(NamedTuple):
    inputs: Any
    # Given if the caller asked for a stream.
    stream: Stream | None = None


class Adapter(ABC):
    """Translates, and no more: keys, quotas, waiting and charges are `inference`'s."""

    format: ClassVar[WireFormat]
    # If not, `encode` gets the inputs, and the request costs no tokens.
    runs_model: ClassVar[bool] = True

    def __init__(self, models: Sequence[AnyModel]) -> None:
        self.models = models

    @abstractmethod
    def decode(self, request: RequestState) -> Decoded:
        """Read the body. Where that names the model, set `request.model` as soon as it is known."""

    @abstractmethod
    def encode(self, request: RequestState, output: Any) -> object:
        """The JSON reply for a model's output."""

    def reply(self, request: RequestState, output: Any) -> WSGIApplication:
        """For a format to override if its replies are not always JSON."""
        return json_reply(self.encode(request, output))

    @abstractmethod
    def describe(self) -> Operation:
        """`inference` adds the errors and headers that come from calling a model."""
