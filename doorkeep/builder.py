"""Describing a service in Python. It goes through the same validation as doorkeep.toml."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import msgspec

from doorkeep.config.instance import find_instance
from doorkeep.config.loading import Settings, make_config, overlay
from doorkeep.config.locations import database_from_here, from_here
from doorkeep.config.service import Config
from doorkeep.errors import ConfigError, DoorkeepError
from doorkeep.models.encoder.settings import is_hub_name
from doorkeep.models.llm.address import ProviderName
from doorkeep.models.tabular.settings import with_tasks
from doorkeep.replies import Label
from doorkeep.server.foreground import serve
from doorkeep.server.launch_spec import LaunchSpec

if TYPE_CHECKING:
    from flask import Flask

    from doorkeep.models.tabular.native import NativePredictor
    from doorkeep.models.tabular.predictor import Predictor

FilePath = str | os.PathLike[str]

_IN_MEMORY = "(given in Python)"
# Stand-ins on which a default for routes is checked at once, even if there is no such route yet.
_SAMPLE_ROUTES: Settings = {
    "classifier": {"path": "/sample", "checkpoint": _IN_MEMORY},
    "llm": {"path": "/sample", "provider": "ollama", "model": "sample"},
}


@dataclass(frozen=True, repr=False)
class LlmClient:
    """A language model for `App.llm`. Making one contacts nobody and reads no secret."""

    settings: Settings

    def __repr__(self) -> str:
        return f"<doorkeep.LlmClient {self.settings['provider']}>"


def llm_client(
    provider: ProviderName,
    model: str,
    *,
    base_url: str | None = None,
    api_key: str | None = None,
    **settings: Any,
) -> LlmClient:
    """`api_key` is a reference such as "env:OPENAI_API_KEY"; `settings` are those of [[llm]]."""
    given = {"provider": provider, "model": model, "base_url": base_url, "api_key": api_key}
    route = _plain({**given, **settings})
    make_config({"llm": [{**_SAMPLE_ROUTES["llm"], **route}]}, Path(), "llm_client()")
    return LlmClient(MappingProxyType(route))


def app(
    title: str = "doorkeep",
    *,
    instance: FilePath | None = None,
    currency: str | None = None,
    owner_contact: str | None = None,
) -> "App":
    """An empty service. `instance` is the folder for its database and stored secrets."""
    folder = find_instance(instance and _named("app()", instance))
    settings = {"title": title, **_given(currency=currency, owner_contact=owner_contact)}
    return App(folder)._with("app()", settings)


@dataclass(frozen=True, repr=False, eq=False)
class App:
    """Every method checks its arguments and returns a new `App`."""

    _instance: Path
    _settings: Settings = field(default_factory=dict)
    # By kind of route: what applies to those that do not say otherwise, whatever the call order.
    _route_defaults: Mapping[str, Settings] = field(default_factory=dict)
    _in_memory: Mapping[str, "Predictor | NativePredictor"] = field(default_factory=dict)

    def model(
        self,
        path: str,
        model: "Predictor | FilePath | object",
        *,
        native: bool = False,
        features: Sequence[str] | None = None,
        classes: Sequence[Label] | None = None,
        sample: object = None,
        **settings: Any,
    ) -> Self:
        """A classifier or regressor: a checkpoint file (reread on reload), loaded, or fitted.

        A fitted one is converted, or with `native` served as it is. `features` and `classes` name
        what it does not, and `sample` has real rows, which show its columns' names and types.
        """
        options = {"features": features, "classes": classes, "sample": sample}
        if isinstance(model, str | os.PathLike):
            _refuse_options(native, options)
            checkpoint = _path("model()", model)
            return self._with_route("classifier", path, {"checkpoint": checkpoint, **settings})
        added = self._with_route("classifier", path, {"checkpoint": _IN_MEMORY, **settings})
        predictor = _as_predictor(model, native, options)
        return replace(added, _in_memory={**self._in_memory, path: predictor})

    def text(self, path: str, model: FilePath, **settings: Any) -> Self:
        """A text classifier, from a folder or a Hugging Face name, with [[text]]'s settings."""
        return self._with_route("text", path, {"model": _source("text()", model), **settings})

    def embedding(self, path: str, model: FilePath, **settings: Any) -> Self:
        """An embedding model, with [[embedding]]'s settings.

        `model` is a folder, a Hugging Face name or, with `provider`, the provider's name for it.
        """
        source = model if settings.get("provider") else _source("embedding()", model)
        return self._with_route("embedding", path, {"model": source, **settings})

    def reranker(self, path: str, model: FilePath, **settings: Any) -> Self:
        """A cross-encoder, from a folder or a Hugging Face name, with [[reranker]]'s settings."""
        source = _source("reranker()", model)
        return self._with_route("reranker", path, {"model": source, **settings})

    def llm(self, path: str, client: LlmClient, **settings: Any) -> Self:
        if not isinstance(client, LlmClient):
            raise ConfigError("llm(): make the second argument with doorkeep.llm_client().")
        return self._with_route("llm", path, {**client.settings, **settings})

    def output_limit(self, *, max_tokens: int) -> Self:
        """The ceiling for language-model routes that have none of their own."""
        return self._with_route_default("output_limit()", "llm", {"max_tokens": max_tokens})

    def rate_limit(self, *, requests_per_minute: int) -> Self:
        """For all callers together."""
        return self._with("rate_limit()", {"limits": {"requests_per_minute": requests_per_minute}})

    def limits(
        self, *, max_rows: int | None = None, timeout_ms: int | None = None, **limits: int | bool
    ) -> Self:
        """Any setting of [limits]. `max_rows` is for table models that have none of their own."""
        limited = self._with("limits()", {"limits": _given(timeout_ms=timeout_ms, **limits)})
        return limited._with_route_default("limits()", "classifier", _given(max_rows=max_rows))

    def auth(self, token: str) -> Self:
        """Token mode. `token` is a reference such as "stored:lab", never the token itself."""
        if token is None:
            raise ConfigError("auth(): give a reference to the token, such as 'env:TOKEN'.")
        return self._with("auth()", {"access": {"token": token}})

    def allow_anonymous(self) -> Self:
        return self._with("allow_anonymous()", {"access": {"allow_anonymous": True}})

    def access(self, *, database: FilePath | None = None, **settings: Any) -> Self:
        """Any setting of [access]."""
        location = database and database_from_here(_named("access()", database))
        return self._with("access()", {"access": _given(database=location, **settings)})

    def tls(self, *, certificate: FilePath, private_key: FilePath) -> Self:
        files = {"certificate": certificate, "private_key": private_key}
        return self._with("tls()", {"server": {k: _path("tls()", v) for k, v in files.items()}})

    def bind(
        self, host: str | None = None, port: int | None = None, *, workers: int | None = None
    ) -> Self:
        return self._with("bind()", {"server": _given(host=host, port=port, workers=workers)})

    def hostname(self, *names: str) -> Self:
        """Adds names by which callers may reach the service."""
        return self._with_more("hostname()", "hostnames", names)

    def trusted_proxy(self, *addresses: str) -> Self:
        """Adds addresses or networks whose X-Forwarded-For is believed."""
        return self._with_more("trusted_proxy()", "trusted_proxies", addresses)

    def behind_ingress(self) -> Self:
        """Allows plain HTTP on any address, and serves only the trusted proxies."""
        return self._with("behind_ingress()", {"server": {"behind_ingress": True}})

    def origin(self, *origins: str) -> Self:
        """Adds sites whose pages may call the service."""
        return self._with_more("origin()", "origins", origins)

    def metrics(self, token: str) -> Self:
        """Serves /metrics behind this reference to a token."""
        return self._with("metrics()", {"server": {"metrics_token": token}})

    def request_log(self, enabled: bool) -> Self:
        return self._with("request_log()", {"server": {"request_log": enabled}})

    def openapi(self) -> dict[str, Any]:
        """The API description. Touches no port and no secret."""
        from doorkeep.webapp.factory import api_description
        from doorkeep.webapp.service import Overrides

        return api_description(self._config(), Overrides(self._in_memory))

    def wsgi(self) -> "Flask":
        """The Flask app, with secrets read and models loaded.

        TLS, deadlines and the limits on connections and headers are up to the server that runs it.
        """
        from doorkeep.server.tls import server_context
        from doorkeep.webapp.factory import started_app
        from doorkeep.webapp.service import Overrides

        config = self._config()
        server_context(config)
        return started_app(config, Overrides(self._in_memory))

    def serve(self) -> None:
        """Run gunicorn in the foreground, until Ctrl+C or SIGTERM."""
        serve(LaunchSpec(self._config, self._in_memory))

    def __repr__(self) -> str:
        return f"<doorkeep.App with {len(self._config().routes)} route(s)>"

    def _config(self, source: str = "") -> Config:
        routes = {
            kind: [{**defaults, **route} for route in self._settings.get(kind, ())]
            for kind, defaults in self._route_defaults.items()
        }
        settings = {**self._settings, **routes}
        if not source:  # Files are read only for the finished service, not at each call.
            tasks = {path: model.info.task for path, model in self._in_memory.items()}
            settings = with_tasks(settings, tasks)
        return make_config(settings, self._instance, source)

    def _with(self, method: str, changes: Settings) -> Self:
        changed = replace(self, _settings=overlay(self._settings, _plain(changes)))
        changed._config(method)
        return changed

    def _with_route(self, kind: str, path: str, route: Settings) -> Self:
        method = "model()" if kind == "classifier" else f"{kind}()"
        return self._with(method, {kind: [*self._settings.get(kind, ()), {**route, "path": path}]})

    def _with_more(self, method: str, setting: str, values: tuple[str, ...]) -> Self:
        earlier = self._settings.get("server", {}).get(setting, ())
        return self._with(method, {"server": {setting: [*earlier, *values]}})

    def _with_route_default(self, method: str, kind: str, defaults: Settings) -> Self:
        make_config({kind: [{**_SAMPLE_ROUTES[kind], **defaults}]}, self._instance, method)
        return replace(self, _route_defaults=overlay(self._route_defaults, {kind: defaults}))


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _plain(settings: Settings) -> dict[str, Any]:
    """A deep copy in JSON's types, so that changing an argument later changes nothing here."""
    try:
        return msgspec.to_builtins(settings, enc_hook=os.fspath)  # type: ignore[no-any-return]
    except TypeError:
        raise ConfigError("Settings take text, numbers, paths, lists and dicts only.") from None


def _named(method: str, path: object) -> str:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise ConfigError(f"{method}: a path must be a non-empty string or a Path.")
    return os.fspath(path)


def _path(method: str, path: object) -> str:
    return from_here(_named(method, path))


def _source(method: str, model: FilePath) -> str:
    is_remote = isinstance(model, str) and is_hub_name(model, Path.cwd())
    return str(model) if is_remote else _path(method, model)


def _as_predictor(
    model: object, native: bool, options: dict[str, Any]
) -> "Predictor | NativePredictor":
    from doorkeep.models.tabular.predictor import Predictor

    if isinstance(model, Predictor):
        _refuse_options(native, options)
        return model
    from doorkeep.models.tabular.importing.given import from_object

    try:
        return from_object(model, native=native, **options)
    except DoorkeepError as error:
        raise ConfigError(f"model(): {error}") from error


def _refuse_options(native: bool, options: dict[str, Any]) -> None:
    if names := list(_given(native=native or None, **options)):
        raise ConfigError(f"model(): {names[0]} goes with a fitted model, not with a checkpoint.")
