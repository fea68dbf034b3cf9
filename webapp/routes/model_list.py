"""/v1/models. Its entries are made from the same types that describe them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, reduce
from operator import or_
from typing import Any, Literal
from wsgiref.types import WSGIApplication

import msgspec

from doorkeep import money
from doorkeep.errors import RequestError
from doorkeep.models.contract import AnyModel
from doorkeep.registry import FORMAT_PATHS
from doorkeep.replies import ListedModel
from doorkeep.webapp.endpoint import NATIVE, PATH_PARAMETER, Endpoint, Operation
from doorkeep.webapp.request_state import RequestState, current_request
from doorkeep.webapp.responses import json_reply
from doorkeep.webapp.service import Service

_PATH = "/v1/models"
# Anthropic's clients list models too.
_FORMAT = replace(NATIVE, credential_header="X-Api-Key")


class _Entry(ListedModel, frozen=True, kw_only=True, tag_field="kind"):
    # These three are what OpenAI's clients expect.
    object: Literal["model"]
    created: int
    owned_by: str
    price: dict[str, float] | None


def model_lists(service: Service) -> list[Endpoint]:
    """Of all models, and under /KIND of those that the kind's own clients can call."""
    served = [(kind, model) for kind, models in service.models_by_kind.items() for model in models]
    endpoints = _endpoints(service, served)
    for kind in {entry.kind for entry in FORMAT_PATHS.values()} & service.models_by_kind.keys():
        of_kind = [each for each in served if each[0] == kind]
        endpoints += [each.under(f"/{kind}") for each in _endpoints(service, of_kind)]
    return endpoints


def _endpoints(service: Service, served: Sequence[tuple[str, AnyModel]]) -> list[Endpoint]:
    entry_types = [_entry_type(kind, type(model.signature.listing)) for kind, model in served]
    entry: Any = reduce(or_, entry_types or [_Entry])
    fields: list[Any] = [("object", Literal["list"]), ("data", list[entry])]
    fields += [("currency", str), ("owner_contact", str | None)]
    reply_type = msgspec.defstruct("ModelList", fields)

    def list_all() -> WSGIApplication:
        config, entries = service.config, _entries(service, served)
        return json_reply(reply_type("list", entries, config.currency, config.owner_contact))

    def show_one() -> WSGIApplication:
        name = current_request().path_parameter
        for found in _entries(service, [each for each in served if each[1].name == name]):
            return json_reply(found)
        raise RequestError("not_found", f"there is no such model; {_PATH} lists them")

    of_all = Operation(
        summary="List the models and their limits",
        description="With an approved key, only those that it may use.",
        reply=reply_type,
    )
    example = served[0][1].name if served else None
    of_one = Operation(
        summary="Show one model", path_example=example, reply=entry, errors=("not_found",)
    )
    return [
        Endpoint(_PATH, "GET", _PATH, list_all, lambda: of_all, format=_FORMAT),
        Endpoint(_PATH, "GET", _PATH + PATH_PARAMETER, show_one, lambda: of_one, format=_FORMAT),
    ]


def is_listed(request: RequestState, model: AnyModel) -> bool:
    scope, _ = _view_of(request)
    return scope is None or model.name in scope


def _view_of(request: RequestState) -> tuple[Collection[str] | None, bool]:
    """Which routes a caller sees, if not all, and whether more of them than the public does."""
    caller, service = request.caller, request.service
    key = service.self_service.find_approved(caller.key) if caller.kind == "key" else None
    return key.route_names if key else None, bool(key) or caller.kind == "token"


def _entries(service: Service, served: Sequence[tuple[str, AnyModel]]) -> list[object]:
    scope, is_private = _view_of(current_request())
    return [
        _entry(kind, model, service.config.title, is_private)
        for kind, model in served
        if scope is None or model.name in scope
    ]


@cache
def _entry_type(kind: str, listing: type[msgspec.Struct]) -> Any:
    fields = [(field.name, field.type) for field in msgspec.structs.fields(listing)]
    name = f"{kind.capitalize()}Model"
    return msgspec.defstruct(name, fields, bases=(_Entry,), tag=kind, frozen=True, kw_only=True)


def _entry(kind: str, model: AnyModel, owner: str, is_private: bool) -> object:
    signature, prices = model.signature, model.settings.price
    listing = (is_private and signature.private_listing) or signature.listing
    return _entry_type(kind, type(signature.listing))(
        id=model.name,
        path=model.settings.path,
        fingerprint=signature.fingerprint,
        object="model",
        created=0,
        owned_by=owner,
        price=prices and {name: money.number(each) for name, each in prices.given().items()},
        **msgspec.structs.asdict(listing),
    )
