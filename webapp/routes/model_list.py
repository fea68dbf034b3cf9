"""/v1/models. Its entries are made from the same types that describe them."""

from functools import cache, reduce
from operator import or_
from typing import Any, Literal

import msgspec
from flask import Response

from doorkeep.models.contract import AnyModel
from doorkeep.replies import ListedModel
from doorkeep.webapp.endpoint import Endpoint, Operation
from doorkeep.webapp.request_state import current_request
from doorkeep.webapp.responses import json_reply
from doorkeep.webapp.service import Service

_PATH = "/v1/models"


class _Entry(ListedModel, frozen=True, kw_only=True, tag_field="kind"):
    # These three are what OpenAI's clients expect.
    object: Literal["model"]
    created: int
    owned_by: str


def model_list(service: Service) -> Endpoint:
    served = [(kind, model) for kind, models in service.models_by_kind.items() for model in models]
    entry_types = [_entry_type(kind, type(model.signature.listing)) for kind, model in served]
    entry: Any = reduce(or_, entry_types or [_Entry])
    fields: list[Any] = [("object", Literal["list"]), ("data", list[entry])]
    reply_type = msgspec.defstruct("ModelList", fields)

    def view() -> Response:
        allowed, owner = _with_private_listing(service), service.config.title
        entries = [_entry(kind, model, owner, model in allowed) for kind, model in served]
        return json_reply(reply_type("list", entries))

    operation = Operation(summary="List the models and their limits", reply=reply_type)
    return Endpoint(_PATH, "GET", _PATH, view, lambda: operation)


def _with_private_listing(service: Service) -> list[AnyModel]:
    """The models whose private listing the caller may see. Anonymous callers are the public."""
    models = [model for model in service.models if model.signature.private_listing]
    caller = current_request().caller
    if not models or caller.kind == "token":
        return models
    key = service.self_service.find_approved(caller.key) if caller.kind == "key" else None
    if key is None:
        return []
    return [model for model in models if key.route_names is None or model.name in key.route_names]


@cache
def _entry_type(kind: str, listing: type[msgspec.Struct]) -> Any:
    fields = [(field.name, field.type) for field in msgspec.structs.fields(listing)]
    name = f"{kind.capitalize()}Model"
    return msgspec.defstruct(name, fields, bases=(_Entry,), tag=kind, frozen=True, kw_only=True)


def _entry(kind: str, model: AnyModel, owner: str, is_private: bool) -> object:
    signature = model.signature
    listing = (is_private and signature.private_listing) or signature.listing
    return _entry_type(kind, type(signature.listing))(
        id=model.name,
        path=model.settings.path,
        fingerprint=signature.fingerprint,
        object="model",
        created=0,
        owned_by=owner,
        **msgspec.structs.asdict(listing),
    )
