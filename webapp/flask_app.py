"""Flask with exact routing, and without the per-request work that an API does not need."""

import re
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import unquote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import (
    Blueprint,
    Flask,
    Request,
    Response,
    appcontext_tearing_down,
    request_finished,
    request_tearing_down,
)
from flask.sessions import NullSession, SessionInterface
from werkzeug.routing import MapAdapter, Rule

from doorkeep.webapp.endpoint import PATH_PARAMETER, Endpoint
from doorkeep.webapp.request_log import record_request
from doorkeep.webapp.request_state import CURRENT, RequestState
from doorkeep.webapp.service import Service


class _NoSessions(SessionInterface):
    _session = NullSession()

    def open_session(self, app: Flask, request: Request) -> NullSession:
        return self._session

    def save_session(self, app: Flask, session: object, response: Response) -> None:
        """There are no cookies."""


class _MatchedRule(MapAdapter):
    """The path has been looked up already. Matching it again is 7 of a request's 200 calls."""

    def __init__(self, rule: Rule) -> None:
        super().__init__(rule.map, "", "/", None, "http", rule.rule, "GET")
        self._rule = rule

    def match(self, *_: Any, return_rule: bool = False, **_options: Any) -> Any:
        return self._rule if return_rule else self._rule.endpoint, {}


class _LazyRequest(Request):
    """doorkeep reads the environ, so the rest is parsed only if an owner's hook asks for it."""

    def __init__(self, environ: WSGIEnvironment) -> None:
        self.environ = environ

    def __getattr__(self, name: str) -> Any:
        if "headers" not in self.__dict__:
            super().__init__(self.environ)
        return self.__getattribute__(name)

    def close(self) -> None:
        if "headers" in self.__dict__:
            super().close()


class DoorkeepFlask(Flask):
    request_class = _LazyRequest
    session_interface = _NoSessions()

    def __init__(self, service: Service) -> None:
        super().__init__(
            "doorkeep.webapp", static_folder=None, instance_path=service.config.instance
        )
        self.config["PROVIDE_AUTOMATIC_OPTIONS"] = False
        self.service = service
        self._endpoints: dict[str, Endpoint] = {}
        self._by_pattern: dict[re.Pattern[str], Endpoint] = {}
        self._url_adapters: dict[str, MapAdapter] = {}

    def add_endpoints(self, blueprint: Blueprint, endpoints: Iterable[Endpoint]) -> None:
        for number, endpoint in enumerate(endpoints):
            path, method = endpoint.path, endpoint.method
            blueprint.add_url_rule(path, str(number), endpoint.view, methods=[method])
            if PATH_PARAMETER in path:
                pattern = "/(.+)".join(map(re.escape, path.split(PATH_PARAMETER)))
                self._by_pattern[re.compile(pattern)] = endpoint
            else:
                self._endpoints[path] = endpoint
        self.register_blueprint(blueprint)
        self._url_adapters = {rule.rule: _MatchedRule(rule) for rule in self.url_map.iter_rules()}

    def create_url_adapter(self, request: Request | None) -> MapAdapter | None:
        """Only a known path has one, so nothing is redirected and no slashes are merged.

        `check_target` refuses any other path, and a wrong method.
        """
        state = CURRENT.get(None) if request else None
        return self._url_adapters[state.endpoint.path] if state and state.endpoint else None

    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        return func

    def dispatch_request(self) -> WSGIApplication:
        """`check_target` has refused any request without an endpoint."""
        endpoint = CURRENT.get().endpoint
        assert endpoint
        return endpoint.view()

    # Flask's work for hooks of these three kinds weighs on a small request. doorkeep has no such
    # hooks, but an owner's program may add some to `App.wsgi()`.

    def finalize_request(self, rv: Any, from_error_handler: bool = False) -> Any:
        if callable(rv) and not (self.after_request_funcs or request_finished.receivers):
            return rv
        return super().finalize_request(rv, from_error_handler)

    def do_teardown_request(self, *arguments: Any, **options: Any) -> None:
        if self.teardown_request_funcs or request_tearing_down.receivers:
            super().do_teardown_request(*arguments, **options)

    def do_teardown_appcontext(self, *arguments: Any, **options: Any) -> None:
        if self.teardown_appcontext_funcs or appcontext_tearing_down.receivers:
            super().do_teardown_appcontext(*arguments, **options)

    def wsgi_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request, body = self.respond(environ, start_response)
        if not request.streaming:
            record_request(request)
        return body

    def respond(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> tuple[RequestState, Iterable[bytes]]:
        """For our own worker, which records the request once it knows how the reply went."""
        request = self._request_state(environ)

        def start_reply(status: str, headers: list[tuple[str, str]], _: Any = None) -> Any:
            request.status = int(status[:3])
            return start_response(status, [*headers, *request.headers.items()])

        token = CURRENT.set(request)
        try:
            return request, super().wsgi_app(environ, start_reply)
        finally:
            CURRENT.reset(token)

    def _request_state(self, environ: WSGIEnvironment) -> RequestState:
        path = environ.get("PATH_INFO", "")
        if path not in self._endpoints:
            for pattern, endpoint in self._by_pattern.items():
                if found := pattern.fullmatch(path):
                    name = unquote(found[1])
                    chosen = endpoint.by_parameter.get(name, endpoint)
                    request = RequestState(self.service, environ, chosen)
                    request.path_parameter = name
                    return request
        return RequestState(self.service, environ, self._endpoints.get(path))
