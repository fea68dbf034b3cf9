"""The app factory. Every blueprint is paired with its guard here."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from flask import Blueprint

from doorkeep.config.exposure import check_servable
from doorkeep.config.service import Config
from doorkeep.webapp.endpoint import Endpoint, ModelRoute
from doorkeep.webapp.flask_app import DoorkeepFlask
from doorkeep.webapp.guards import credentials
from doorkeep.webapp.guards.request_checks import (
    check_host,
    check_origin,
    check_target,
    check_transport,
)
from doorkeep.webapp.openapi import RouteGroup, describe_api
from doorkeep.webapp.replies import error_reply
from doorkeep.webapp.request_state import current_request
from doorkeep.webapp.routes import docs, keys, status
from doorkeep.webapp.service import Overrides, Service


def create_app(config: Config, overrides: Overrides | None = None) -> DoorkeepFlask:
    """An app that answers once `app.service` has been opened."""
    service = Service(config, overrides or Overrides())
    app = DoorkeepFlask(service)
    groups = _route_groups(service)
    by_path = {endpoint.path: endpoint for group in groups for endpoint in group.endpoints}
    app.before_request(partial(_guard_every_request, by_path))
    app.register_error_handler(Exception, error_reply)
    for group in groups:
        app.register_blueprint(_blueprint(group))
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
    groups = list(_model_groups(service))
    description = status.description(service, lambda: describe_api(config, groups))
    groups += [
        RouteGroup("applications", credentials.APPLICANT, [keys.applications(service)]),
        RouteGroup("catalogue", credentials.READER, [status.models(service), description]),
        RouteGroup("page", credentials.PAGE, [docs.page(service)]),
        RouteGroup("page_files", credentials.PAGE_FILE, docs.page_files()),
        RouteGroup("probes", credentials.PROBE, [status.health(service), status.ready(service)]),
    ]
    if config.access.token is None:
        groups += [
            RouteGroup("state", credentials.KEY_READER, [keys.me(service)]),
            RouteGroup("rotation", credentials.APPROVED_KEY, [keys.rotate(service)]),
            RouteGroup("revocation", credentials.REVOCABLE_KEY, [keys.revoke(service)]),
        ]
    if config.server.metrics_token:
        groups.append(RouteGroup("metrics", credentials.SCRAPER, [status.metrics(service)]))
    return groups


def _model_groups(service: Service) -> Iterator[RouteGroup]:
    """A kind of model is imported only by a service that has one."""
    config = service.config
    if config.classifier:
        from doorkeep.webapp.routes.classifier import ClassifierModel

        classifiers = _add(service, [ClassifierModel(each, service) for each in config.classifier])
        yield RouteGroup("classifiers", credentials.CHARGED_CALL, classifiers)
    if config.text:
        from doorkeep.webapp.routes.text import TextModel

        texts = _add(service, [TextModel(each, service) for each in config.text])
        yield RouteGroup("texts", credentials.CHARGED_CALL, texts)
    if config.llm:
        from doorkeep.webapp.formats.openai.chat import chat_endpoint
        from doorkeep.webapp.routes.llm import LlmModel

        llms = [LlmModel(each, service) for each in config.llm]
        yield RouteGroup(
            "llms", credentials.METERED_CALL, [*_add(service, [*llms]), chat_endpoint(llms)]
        )


def _add(service: Service, models: list[ModelRoute[Any]]) -> list[Endpoint]:
    service.models += models
    return [model.endpoint() for model in models]


def _guard_every_request(by_path: dict[str, Endpoint]) -> None:
    request = current_request()
    check_transport(request)
    check_host(request)
    check_origin(request)
    check_target(request, by_path.get(request.environ.get("PATH_INFO", "")))


def _blueprint(group: RouteGroup) -> Blueprint:
    blueprint = Blueprint(group.name, __name__)
    check = group.guard.check

    @blueprint.before_request
    def guard() -> None:
        check(current_request())

    for number, endpoint in enumerate(group.endpoints):
        blueprint.add_url_rule(endpoint.path, str(number), endpoint.view, methods=[endpoint.method])
    return blueprint
