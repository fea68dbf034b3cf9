"""What the service says about itself."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal
from wsgiref.types import WSGIApplication

import msgspec
from flask import Response

from doorkeep.webapp.endpoint import Endpoint, Operation
from doorkeep.webapp.guards.credentials import require_ready
from doorkeep.webapp.request_state import RequestState, current_request
from doorkeep.webapp.responses import json_reply
from doorkeep.webapp.service import Service


class Health(msgspec.Struct):
    status: Literal["ok", "starting"]
    auth: str
    loaded: list[str]


class Ready(msgspec.Struct):
    status: Literal["ready"]


def _get(
    name: str, path: str, view: Callable[[], WSGIApplication], operation: Operation
) -> Endpoint:
    return Endpoint(name, "GET", path, view, lambda: operation)


def health(service: Service) -> Endpoint:
    def view() -> WSGIApplication:
        loaded = [model.name for model in service.models if model.is_loaded]
        status: Literal["ok", "starting"] = "ok" if service.ready else "starting"
        return json_reply(Health(status, service.config.access.mode, loaded))

    return _get("/health", "/health", view, Operation(summary="Is it running?", reply=Health))


def require_serving(request: RequestState) -> None:
    require_ready(request)
    request.service.admissions.prove_writable()


def ready(service: Service) -> Endpoint:
    def view() -> WSGIApplication:
        require_serving(current_request())
        return json_reply(Ready("ready"))

    summary = "Are the models loaded, and can calls be counted?"
    return _get("/ready", "/ready", view, Operation(summary=summary, reply=Ready))


def description(service: Service, describe: Callable[[], dict[str, Any]]) -> Endpoint:
    @lru_cache(maxsize=1)
    def encoded(_loaded: tuple[bool, ...]) -> msgspec.Raw:
        return msgspec.Raw(msgspec.json.encode(describe()))

    def view() -> WSGIApplication:
        # A model can say more about itself once it is loaded.
        return json_reply(encoded(tuple(model.is_loaded for model in service.models)))

    operation = Operation(summary="This description", reply=dict[str, Any])
    return _get("/openapi.json", "/openapi.json", view, operation)


def metrics(service: Service) -> Endpoint:
    def view() -> WSGIApplication:
        text = service.metrics.render() if service.metrics else b""
        return Response(text, content_type="text/plain; version=0.0.4; charset=utf-8")

    operation = Operation(summary="Metrics", other_media={"text/plain": "Prometheus's format."})
    return _get("/metrics", "/metrics", view, operation)
