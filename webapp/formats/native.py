"""doorkeep's own format: each model at its own path, with the bodies that its signature gives."""

from typing import Any

from doorkeep.models.contract import AnyModel
from doorkeep.webapp.bodies import decode_json, read_body
from doorkeep.webapp.endpoint import NATIVE, Operation
from doorkeep.webapp.formats.adapter import Adapter, Decoded
from doorkeep.webapp.request_state import RequestState


class NativeAdapter(Adapter):
    format = NATIVE

    def __init__(self, model: AnyModel) -> None:
        super().__init__([model])
        self._model = model

    def decode(self, request: RequestState) -> Decoded:
        signature = self._model.signature
        data = read_body(request, signature.max_body_bytes, signature.extra_body_bytes)
        return Decoded(self.read(request, data))

    def read(self, request: RequestState, data: bytes) -> Any:
        model = self._model
        if (inputs := model.from_json(data)) is None:
            inputs = model.from_request(decode_json(request, data, model.signature.decoder))
        return inputs

    def encode(self, request: RequestState, output: Any) -> object:
        return self._model.to_reply(output)

    def describe(self) -> Operation:
        signature = self._model.signature
        return Operation(
            summary=signature.summary,
            description=signature.description,
            request=signature.request,
            example=signature.example,
            reply=signature.reply,
        )
