"""The paths of the Open Inference Protocol, under /v2."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Literal
from wsgiref.types import WSGIApplication

from msgspec import Struct

from doorkeep.models.tabular.model import TabularModel
from doorkeep.webapp.endpoint import PATH_PARAMETER, Endpoint, Operation
from doorkeep.webapp.formats.oip.errors import OIP, no_such_extension, no_such_model
from doorkeep.webapp.formats.oip.infer import InferAdapter, Table
from doorkeep.webapp.formats.oip.messages import ModelMetadata
from doorkeep.webapp.guards import credentials
from doorkeep.webapp.inference.endpoints import inference_endpoint
from doorkeep.webapp.openapi import RouteGroup
from doorkeep.webapp.request_state import current_request
from doorkeep.webapp.responses import json_reply
from doorkeep.webapp.routes.model_list import is_listed
from doorkeep.webapp.routes.status import require_serving
from doorkeep.webapp.service import Service

_MODEL = f"/v2/models{PATH_PARAMETER}"
_TAG = "Open Inference Protocol"
# Triton's. Its client cannot even print an error in the shape that other unknown paths get.
_OTHER_EXTENSIONS: Mapping[str, Literal["GET", "POST"]] = {
    f"/v2/repository{PATH_PARAMETER}": "POST",
    f"/v2/systemsharedmemory{PATH_PARAMETER}": "POST",
    f"/v2/cudasharedmemory{PATH_PARAMETER}": "POST",
    "/v2/trace/setting": "GET",
    "/v2/logging": "GET",
}
_OTHER_EXTENSIONS_OF_A_MODEL = ("/config", "/stats", "/trace/setting")


class ServerMetadata(Struct):
    name: str
    version: str
    extensions: list[str]


class ServerLive(Struct):
    live: Literal[True]


class ServerReady(Struct):
    ready: Literal[True]


class ModelReady(Struct):
    name: str
    ready: Literal[True]


def route_groups(service: Service, models: Sequence[TabularModel]) -> list[RouteGroup]:
    adapter = InferAdapter(models)
    groups = [
        ("oip_models", credentials.CALLER, [_infer(adapter)]),
        ("oip_catalogue", credentials.READER, [_server_metadata(), *_of_one_model(adapter)]),
        ("oip_probes", credentials.PROBE, [*_probes(), *_other_extensions()]),
    ]
    # A route of the owner's own may be at /v2, and keeps its path.
    taken = {route.path for route in service.config.routes}
    return [
        RouteGroup(name, guard, [each for each in endpoints if each.path not in taken])
        for name, guard, endpoints in groups
    ]


def _infer(adapter: InferAdapter) -> Endpoint:
    path = f"{_MODEL}/infer"
    by_parameter = {
        name: inference_endpoint(path, adapter, table.model)
        for name, table in adapter.tables.items()
    }
    return replace(inference_endpoint(path, adapter), by_parameter=by_parameter)


def _get(path: str, answer: Callable[[], Struct], operation: Operation) -> Endpoint:
    def view() -> WSGIApplication:
        return json_reply(answer())

    return Endpoint(path, "GET", path, view, lambda: replace(operation, tag=_TAG), format=OIP)


def _server_metadata() -> Endpoint:
    def answer() -> ServerMetadata:
        return ServerMetadata("doorkeep", version("doorkeep"), ["binary_tensor_data"])

    return _get("/v2", answer, Operation(summary="Name the server", reply=ServerMetadata))


def _probes() -> list[Endpoint]:
    def ready() -> ServerReady:
        require_serving(current_request())
        return ServerReady(True)

    is_live = Operation(summary="Is it running?", reply=ServerLive)
    is_ready = Operation(summary="Can it answer calls?", reply=ServerReady)
    return [
        _get("/v2/health/live", lambda: ServerLive(True), is_live),
        _get("/v2/health/ready", ready, is_ready),
    ]


def _other_extensions() -> list[Endpoint]:
    def refuse() -> WSGIApplication:
        raise no_such_extension()

    return [
        Endpoint(path, method, path, refuse, None, format=OIP)
        for path, method in _OTHER_EXTENSIONS.items()
    ]


def _of_one_model(adapter: InferAdapter) -> list[Endpoint]:
    def named() -> Table:
        request = current_request()
        table = adapter.tables.get(request.path_parameter)
        if table is None or not is_listed(request, table.model):
            is_extension = f"/{request.path_parameter}".endswith(_OTHER_EXTENSIONS_OF_A_MODEL)
            raise no_such_extension() if is_extension else no_such_model()
        return table

    def ready() -> ModelReady:
        name = named().model.name
        credentials.require_ready(current_request())
        return ModelReady(name, True)

    def metadata() -> ModelMetadata:
        model, inputs, outputs = named()
        versions = [str(model.signature.fingerprint)]
        return ModelMetadata(
            model.name, versions, "doorkeep", inputs.describe(), outputs.describe()
        )

    def operation(summary: str, reply: type[Struct]) -> Operation:
        example = adapter.models[0].name
        return Operation(summary=summary, path_example=example, reply=reply, errors=("not_found",))

    # The first path that matches is taken.
    return [
        _get(f"{_MODEL}/ready", ready, operation("Is a table model loaded?", ModelReady)),
        _get(_MODEL, metadata, operation("Show a table model's tensors", ModelMetadata)),
    ]
