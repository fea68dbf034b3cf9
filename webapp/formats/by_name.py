"""A path that takes the body of any route of one kind, with that route's name in `model`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta, Struct

from doorkeep.errors import RequestError
from doorkeep.models.contract import AnyModel
from doorkeep.webapp.bodies import decode_json, read_body, too_large
from doorkeep.webapp.endpoint import Operation
from doorkeep.webapp.formats.adapter import Adapter, Decoded
from doorkeep.webapp.request_state import RequestState


class _Named(Struct):
    model: str


_NAME_DECODER = msgspec.json.Decoder(_Named)


class ByNameAdapter(Adapter):
    summary: ClassVar[str]

    def __init__(self, models: Sequence[AnyModel]) -> None:
        super().__init__(models)
        self._by_name = {model.name: model for model in models}
        self._largest = max(models, key=_body_limit).signature

    def decode(self, request: RequestState) -> Decoded:
        data = read_body(request, self._largest.max_body_bytes, self._largest.extra_body_bytes)
        request.model = model = self._named_in(request, data)
        if len(data) > (limit := _body_limit(model)):
            raise too_large(limit)
        if (inputs := model.from_json(data)) is None:
            decoder = _decoder(model.signature.request)
            inputs = model.from_request(decode_json(request, data, decoder, name_unknown=True))
        return Decoded(inputs)

    def encode(self, request: RequestState, output: Any) -> object:
        assert request.model
        return request.model.to_reply(output)

    def describe(self) -> Operation:
        first = self.models[0]
        return Operation(
            summary=self.summary,
            description=(
                "`model` is a route's name. The rest of the body, the limits, keys and budgets are "
                f"those of that route's own path. The bounds shown here are for {first.name}."
            ),
            request=_described(type(self).__name__, first.signature.request, tuple(self._by_name)),
            example={"model": first.name, **first.signature.example},
            reply=first.signature.reply,
            errors=("not_found",),
        )

    def _named_in(self, request: RequestState, data: bytes) -> AnyModel:
        """The other fields are only skipped, so that their number does not matter yet."""
        try:
            name = _NAME_DECODER.decode(data).model
        except (ValueError, RecursionError):
            name = decode_json(request, data, _NAME_DECODER, free_form=True).model
        if name not in self._by_name:
            raise RequestError("not_found", f"model must be one of: {', '.join(self._by_name)}")
        return self._by_name[name]


def _body_limit(model: AnyModel) -> int:
    signature = model.signature
    return signature.max_body_bytes or model.config.limits.body_bytes + signature.extra_body_bytes


def _with_model(name: str, request: Any, model_type: Any) -> Any:
    return msgspec.defstruct(name, [("model", model_type)], bases=(request,), kw_only=True)


@lru_cache(maxsize=512)
def _decoder(request: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(_with_model("Named", request, str))


@lru_cache(maxsize=16)
def _described(adapter: str, request: Any, names: tuple[str, ...]) -> Any:
    """Cached, so that two paths of one adapter share a schema."""
    one_of = Annotated[str, Meta(extra_json_schema={"enum": list(names)})]
    return _with_model(adapter.replace("Adapter", "Request"), request, one_of)
