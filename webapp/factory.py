"""The app factory. Every blueprint is paired with its guard here."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from flask import Blueprint

from doorkeep.config.exposure import check_servable
from doorkeep.config.service import Config
from doorkeep.webapp import guards
from doorkeep.webapp.endpoint import Endpoint, ModelRoute
from doorkeep.webapp.flask_app import DoorkeepFlask
from doorkeep.webapp.front_guards import check_host, check_origin, check_target, check_transport
from doorkeep.webapp.openapi import Family, describe_api
from doorkeep.webapp.replies import error_reply
from doorkeep.webapp.routes import docs, keys, status
from doorkeep.webapp.service import Service, Surroundings
from doorkeep.webapp.visit import current_visit


def create_app(config: Config, surroundings: Surroundings | None = None) -> DoorkeepFlask:
    """An app that answers once `app.service` has been opened."""
    service = Service(config, surroundings or Surroundings())
    app = DoorkeepFlask(service)
    families = _families(service)
    by_path = {endpoint.path: endpoint for family in families for endpoint in family.endpoints}
    app.before_request(partial(_guard_every_request, by_path))
    app.register_error_handler(Exception, error_reply)
    for family in families:
        app.register_blueprint(_blueprint(family))
    return app


def started_app(config: Config, surroundings: Surroundings | None = None) -> DoorkeepFlask:
    """With its store open and its models loaded. `app.service.close()` releases them."""
    check_servable(config)
    app = create_app(config, surroundings)
    app.service.open()
    app.service.load_models()
    return app


def api_description(config: Config, surroundings: Surroundings | None = None) -> dict[str, Any]:
    """Needs no port, secret, store or weights."""
    return describe_api(config, _families(Service(config, surroundings or Surroundings())))


def _families(service: Service) -> list[Family]:
    config = service.config
    families = list(_model_families(service))
    description = status.description(service, lambda: describe_api(config, families))
    families += [
        Family("applications", guards.APPLICANT, [keys.applications(service)]),
        Family("catalogue", guards.READER, [status.models(service), description]),
        Family("page", guards.VISITOR, [docs.page(service)]),
        Family("page_files", guards.PAGE_FILE, docs.page_files()),
        Family("probes", guards.PROBE, [status.health(service), status.ready(service)]),
    ]
    if config.access.token is None:
        families += [
            Family("standing", guards.KEY_READER, [keys.me(service)]),
            Family("rotation", guards.APPROVED_KEY, [keys.rotate(service)]),
            Family("revocation", guards.REVOCABLE_KEY, [keys.revoke(service)]),
        ]
    if config.server.metrics_token:
        families.append(Family("metrics", guards.SCRAPER, [status.metrics(service)]))
    return families


def _model_families(service: Service) -> Iterator[Family]:
    """A kind of model is imported only by a service that has one."""
    config = service.config
    if config.classifier:
        from doorkeep.webapp.routes.classifier import ClassifierModel

        classifiers = _add(service, [ClassifierModel(each, service) for each in config.classifier])
        yield Family("classifiers", guards.CHARGED_CALL, classifiers)
    if config.text:
        from doorkeep.webapp.routes.text import TextModel

        texts = _add(service, [TextModel(each, service) for each in config.text])
        yield Family("texts", guards.CHARGED_CALL, texts)
    if config.llm:
        from doorkeep.webapp.routes.chat import chat_endpoint
        from doorkeep.webapp.routes.llm import LlmModel

        llms = [LlmModel(each, service) for each in config.llm]
        yield Family("llms", guards.METERED_CALL, [*_add(service, [*llms]), chat_endpoint(llms)])


def _add(service: Service, models: list[ModelRoute[Any]]) -> list[Endpoint]:
    service.models += models
    return [model.endpoint() for model in models]


def _guard_every_request(by_path: dict[str, Endpoint]) -> None:
    visit = current_visit()
    check_transport(visit)
    check_host(visit)
    check_origin(visit)
    check_target(visit, by_path.get(visit.environ.get("PATH_INFO", "")))


def _blueprint(family: Family) -> Blueprint:
    blueprint = Blueprint(family.name, __name__)
    check = family.guard.check

    @blueprint.before_request
    def guard() -> None:
        check(current_visit())

    for number, endpoint in enumerate(family.endpoints):
        blueprint.add_url_rule(endpoint.path, str(number), endpoint.view, methods=[endpoint.method])
    return blueprint
