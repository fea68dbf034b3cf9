"""Flask with exact routing, and without the per-request work that an API does not need."""

from collections.abc import Callable, Iterable
from typing import Any, cast
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Request, Response
from flask.sessions import NullSession, SessionInterface
from werkzeug.exceptions import NotFound
from werkzeug.routing import MapAdapter, Rule

from doorkeep.webapp.request_state import CURRENT, RequestState
from doorkeep.webapp.service import Service


class _NoSessions(SessionInterface):
    _session = NullSession()

    def open_session(self, app: Flask, request: Request) -> NullSession:
        return self._session

    def save_session(self, app: Flask, session: object, response: Response) -> None:
        """There are no cookies."""


class _ExactMatch:
    """Stands in for werkzeug's matcher, which redirects and merges slashes.

    Each path has one method, which `check_target` enforces.
    """

    def __init__(self, rule: Rule | None) -> None:
        self._rule = rule

    def match(self, return_rule: bool) -> tuple[Rule, dict[str, Any]]:
        if self._rule is None:
            raise NotFound
        return self._rule, {}


class DoorkeepFlask(Flask):
    session_interface = _NoSessions()

    def __init__(self, service: Service) -> None:
        super().__init__(
            "doorkeep.webapp", static_folder=None, instance_path=service.config.instance
        )
        self.config["PROVIDE_AUTOMATIC_OPTIONS"] = False
        self.service = service
        self._rules: dict[str, Rule] = {}

    def add_url_rule(self, rule: str, *arguments: Any, **options: Any) -> None:
        super().add_url_rule(rule, *arguments, **options)
        self._rules = {each.rule: each for each in self.url_map.iter_rules()}

    def create_url_adapter(self, request: Request | None) -> MapAdapter | None:
        if request is None:
            return None
        return cast(MapAdapter, _ExactMatch(self._rules.get(request.environ.get("PATH_INFO", ""))))

    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        return func

    def wsgi_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = RequestState(self.service, environ)

        def start_reply(status: str, headers: list[tuple[str, str]], _: Any = None) -> Any:
            request.status = int(status[:3])
            return start_response(status, [*headers, *request.headers.items()])

        token = CURRENT.set(request)
        try:
            return super().wsgi_app(environ, start_reply)
        finally:
            CURRENT.reset(token)
            if not request.streaming:
                request.finish()
