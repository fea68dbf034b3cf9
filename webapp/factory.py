"""The app factory. Every blueprint is paired with its guard here."""

from collections.abc import Callable, Iterator, Sequence
from pkgutil import resolve_name
from typing import Any
from wsgiref.types import WSGIApplication

from flask import Blueprint

from doorkeep.config.exposure import check_servable
from doorkeep.config.service import Config
from doorkeep.models.contract import AnyModel
from doorkeep.registry import FORMAT_PATHS, OTHER_BODIES
from doorkeep.webapp.endpoint import Endpoint
from doorkeep.webapp.flask_app import DoorkeepFlask
from doorkeep.webapp.formats.native import NativeAdapter
from doorkeep.webapp.formats.other_bodies import OtherBodiesAdapter
from doorkeep.webapp.guards import credentials
from doorkeep.webapp.guards.request_checks import Check, request_checks
from doorkeep.webapp.inference.endpoints import inference_endpoint
from doorkeep.webapp.openapi import RouteGroup, describe_api
from doorkeep.webapp.request_state import current_request
from doorkeep.webapp.responses import error_reply
from doorkeep.webapp.routes import docs, keys, status
from doorkeep.webapp.routes.applications import applications
from doorkeep.webapp.routes.me import me
from doorkeep.webapp.routes.model_list import model_lists
from doorkeep.webapp.routes.own_usage import own_usage
from doorkeep.webapp.service import Overrides, Service


def create_app(config: Config, overrides: Overrides | None = None) -> DoorkeepFlask:
    """An app that answers once `app.service` has been opened."""
    service = Service(config, overrides or Overrides())
    app = DoorkeepFlask(service)
    app.before_request(_guard_of_every_request(request_checks(config.server)))
    app.register_error_handler(Exception, error_reply)
    for group in _route_groups(service):
        app.add_endpoints(_guarded_blueprint(group), group.endpoints)
    return app


def started_app(config: Config, overrides: Overrides | None = None) -> DoorkeepFlask:
    """With its store open and its models loaded. `app.service.close()` releases them."""
    check_servable(config)
    app = create_app(config, overrides)
    app.service.open()
    app.service.load_models()
    return app


def api_description(config: Config, overrides: Overrides | None = None) -> dict[str, Any]:
    """Needs no port, secret, store or weights."""
    return describe_api(config, _route_groups(Service(config, overrides or Overrides())))


def _route_groups(service: Service) -> list[RouteGroup]:
    config = service.config
    groups = [*_inference_groups(service), *_oip_groups(service)]
    description = status.description(service, lambda: describe_api(config, groups))
    groups += [
        RouteGroup("applications", credentials.APPLICANT, [applications(service)]),
        RouteGroup("catalogue", credentials.READER, [*model_lists(service), description]),
        RouteGroup("page", credentials.PAGE, [docs.page(service)]),
        RouteGroup("page_files", credentials.PAGE_FILE, docs.page_files()),
        RouteGroup("probes", credentials.PROBE, [status.health(service), status.ready(service)]),
    ]
    if config.access.token is None:
        groups += [
            RouteGroup("state", credentials.KEY_READER, [me(service), own_usage(service)]),
            RouteGroup("rotation", credentials.APPROVED_KEY, [keys.rotate(service)]),
            RouteGroup("revocation", credentials.REVOCABLE_KEY, [keys.revoke(service)]),
        ]
    if config.server.metrics_token:
        groups.append(RouteGroup("metrics", credentials.SCRAPER, [status.metrics(service)]))
    return groups


def _inference_groups(service: Service) -> Iterator[RouteGroup]:
    for kind, models in service.models_by_kind.items():
        own = [_own_endpoint(kind, each) for each in models]
        shared = [
            inference_endpoint(path, resolve_name(entry.adapter)(models))
            for path, entry in FORMAT_PATHS.items()
            if entry.kind == kind
        ]
        shared += [endpoint.under(f"/{kind}") for endpoint in shared]
        yield RouteGroup(f"{kind}_models", credentials.CALLER, own + shared)


def _own_endpoint(kind: str, model: AnyModel) -> Endpoint:
    shapes = list(map(resolve_name, OTHER_BODIES.get(kind, ())))
    adapter = OtherBodiesAdapter(model, shapes) if shapes else NativeAdapter(model)
    return inference_endpoint(model.settings.path, adapter, model)


def _oip_groups(service: Service) -> list[RouteGroup]:
    by_kind = service.models_by_kind
    tables: list[Any] = [*by_kind.get("classifier", ()), *by_kind.get("regressor", ())]
    if not tables:
        return []
    from doorkeep.webapp.routes import oip  # Other kinds start without the tables' code.

    return oip.route_groups(service, tables)


def _guard_of_every_request(checks: Sequence[Check]) -> Callable[[], WSGIApplication | None]:
    def guard() -> WSGIApplication | None:
        request = current_request()
        for check in checks:
            if reply := check(request):
                return reply
        return None

    return guard


def _guarded_blueprint(group: RouteGroup) -> Blueprint:
    blueprint = Blueprint(group.name, __name__)
    check = group.guard.check

    @blueprint.before_request
    def guard() -> None:
        check(current_request())

    return blueprint
