"""A model's own path, where it also takes bodies of other shapes. One field tells each apart."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import msgspec

from doorkeep.models.contract import AnyModel, Signature
from doorkeep.webapp.bodies import decode_json
from doorkeep.webapp.endpoint import Operation
from doorkeep.webapp.formats.native import NativeAdapter
from doorkeep.webapp.request_state import RequestState


class OtherBody(ABC):
    # Only bodies of this shape have it.
    field: ClassVar[str]
    reply_type: ClassVar[Any]
    # A sentence for the API description.
    description: ClassVar[str]

    def __init__(self, model: Any) -> None:
        self.model = model

    @abstractmethod
    def request_type(self) -> Any:
        """With the bounds that the model has now. None if this route cannot take the shape."""

    @abstractmethod
    def decode(self, body: Any) -> Any:
        """The model's inputs."""

    @abstractmethod
    def encode(self, body: Any, output: Any) -> object: ...


class _Offered(NamedTuple):
    shape: OtherBody
    decoder: msgspec.json.Decoder[Any]


class OtherBodiesAdapter(NativeAdapter):
    def __init__(self, model: AnyModel, shapes: Sequence[type[OtherBody]]) -> None:
        super().__init__(model)
        self._shapes = [shape(model) for shape in shapes]
        fields: list[Any] = [(shape.field, msgspec.Raw, None) for shape in shapes]
        self._fields_decoder = msgspec.json.Decoder(msgspec.defstruct("Fields", fields))
        self._made: tuple[Signature | None, list[_Offered]] = None, []

    def read(self, request: RequestState, data: bytes) -> Any:
        if (offered := self._shape_of(data)) is None:
            return super().read(request, data)
        body = decode_json(request, data, offered.decoder)
        request.body = offered.shape, body
        return offered.shape.decode(body)

    def encode(self, request: RequestState, output: Any) -> object:
        if request.body is None:
            return super().encode(request, output)
        shape, body = request.body
        return shape.encode(body, output)

    def describe(self) -> Operation:
        own, offered = super().describe(), self._offered()
        return replace(
            own,
            description=" ".join([own.description, *(each.shape.description for each in offered)]),
            other_requests=[each.decoder.type for each in offered],
            other_replies=[each.shape.reply_type for each in offered],
        )

    def _shape_of(self, data: bytes) -> _Offered | None:
        try:
            fields = self._fields_decoder.decode(data)
        except (ValueError, RecursionError):  # the route's own decoder will say what is wrong
            return None
        return next((each for each in self._offered() if getattr(fields, each.shape.field)), None)

    def _offered(self) -> list[_Offered]:
        """Made again when loading has changed the model's signature."""
        signature = self.models[0].signature
        if self._made[0] is not signature:
            types = [(shape, shape.request_type()) for shape in self._shapes]
            offered = [_Offered(shape, msgspec.json.Decoder(kind)) for shape, kind in types if kind]
            self._made = signature, offered
        return self._made[1]
