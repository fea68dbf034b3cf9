"""The whole description of a service, and the rules that each table keeps by itself."""

import re
from functools import cache
from ipaddress import ip_network
from pathlib import Path
from pkgutil import resolve_name
from types import GenericAlias
from typing import Annotated, Any, cast

from msgspec import Meta, defstruct

from doorkeep.addresses import Network, canonical_origin, parse_address
from doorkeep.config.section import Milliseconds, Route, SecretReference, Section, Text
from doorkeep.files import expand_home
from doorkeep.registry import FORMAT_PATHS, KINDS, Kind
from doorkeep.validation import Invalid, is_valid, one_line

# Whole numbers up to here survive JavaScript and the RateLimit header.
MAX_QUOTA = 10**15 - 1
MAX_ROUTES = 256
OWN_PATHS = (
    "/docs",
    "/health",
    "/metrics",
    "/ready",
    "/v1/access-requests",
    "/v1/me",
    "/v1/me/revoke",
    "/v1/me/rotate",
    "/v1/me/usage",
    "/v1/models",
)
TOKEN_MODE_REQUESTS_PER_MINUTE = 120
POSTGRES_SCHEMES = ("postgresql://", "postgres://")

Count = Annotated[int, Meta(ge=1, le=MAX_QUOTA)]
Tokens = Annotated[int, Meta(ge=0, le=MAX_QUOTA)]
Bytes = Annotated[int, Meta(ge=1024, le=2**30)]

_HOSTNAME = re.compile(r"(?ai)(?=.{1,253}\Z)(?!-)[\w-]{1,63}(\.(?!-)[\w-]{1,63})*\.?")


class Server(Section, frozen=True, kw_only=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65_535)] = 8000
    workers: Annotated[int, Meta(ge=1, le=256)] = 1
    hostnames: Annotated[tuple[str, ...], Meta(max_length=8)] = ()
    trusted_proxies: tuple[str, ...] = ()
    behind_ingress: bool = False
    origins: Annotated[tuple[str, ...], Meta(max_length=64)] = ()
    certificate: Text | None = None
    private_key: Text | None = None
    metrics_token: SecretReference | None = None
    request_log: bool = True

    def __post_init__(self) -> None:
        if parse_address(self.host) is None:
            raise Invalid("host", 'must be an IP address or "localhost"; names go in hostnames')
        for index, name in enumerate(self.hostnames):
            if not (parse_address(name) or _HOSTNAME.fullmatch(name)):
                raise Invalid(
                    f"hostnames[{index}]",
                    "must be one exact ASCII name or IP address, with no scheme, port or wildcard",
                )
        self.proxy_networks()
        if self.behind_ingress and not self.trusted_proxies:
            raise Invalid("behind_ingress", "serves only trusted_proxies: list your ingress there")
        for index, origin in enumerate(self.origins):
            if canonical_origin(origin) is None:
                raise Invalid(
                    f"origins[{index}]",
                    "must be one exact ASCII origin, such as https://app.example.org or "
                    "http://localhost:5173, with no path or wildcard",
                )
        if (self.certificate is None) != (self.private_key is None):
            raise Invalid("certificate", "and private_key go together: set both or neither")

    def proxy_networks(self) -> tuple[Network, ...]:
        return tuple(_proxy_network(*entry) for entry in enumerate(self.trusted_proxies))


def _proxy_network(index: int, text: str) -> Network:
    place = f"trusted_proxies[{index}]"
    try:
        network = ip_network(parse_address(text) or text)
    except ValueError:
        raise Invalid(place, "must be an IP address, or a network such as 10.0.0.0/8") from None
    if network.prefixlen == 0:
        raise Invalid(place, "would let every caller choose its own address: list your proxies")
    return network


class Access(Section, frozen=True, kw_only=True):
    database: Text = "access.sqlite3"
    allow_anonymous: bool = False
    applications: bool = True
    token: SecretReference | None = None
    notify_url: SecretReference | None = None
    rpm: Count = 10
    daily: Count = 500
    tokens: Tokens = 100_000
    anonymous_rpm: Count = 10
    anonymous_daily: Count = 500
    anonymous_tokens: Tokens = 100_000
    applications_per_hour: Count = 3
    applications_per_day: Count = 10
    rotations_per_day: Count = 3

    def __post_init__(self) -> None:
        if "://" in self.database and not self.database.startswith(POSTGRES_SCHEMES):
            raise Invalid("database", "must be a file, a postgresql:// URL or a secret reference")

    @property
    def mode(self) -> str:
        return "token" if self.token else "anonymous" if self.allow_anonymous else "keys"

    @property
    def takes_applications(self) -> bool:
        return self.applications and self.token is None


class Limits(Section, frozen=True, kw_only=True):
    timeout_ms: Milliseconds = 10_000
    queue: Annotated[int, Meta(ge=0, le=65_536)] = 64
    # By default each kind of model has its own.
    queue_ms: Milliseconds | None = None
    store_wait_ms: Milliseconds = 2000
    requests_per_minute: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    peer_counts_approved: bool = False
    peer_posts_per_minute: Count = 60
    peer_posts_per_day: Count = 10_000
    peer_gets_per_minute: Count = 600
    connections: Annotated[int, Meta(ge=1, le=65_536)] = 1024
    peer_connections: Annotated[int, Meta(ge=1, le=65_536)] = 400
    body_bytes: Bytes = 2**20
    reply_bytes: Bytes = 8 * 2**20
    headers: Annotated[int, Meta(ge=8, le=256)] = 100
    header_bytes: Annotated[int, Meta(ge=256, le=65_536)] = 8192
    target_bytes: Annotated[int, Meta(ge=256, le=65_536)] = 8192
    json_depth: Annotated[int, Meta(ge=8, le=128)] = 32
    json_values: Annotated[int, Meta(ge=100, le=10**8)] = 100_000


class Config(Section, frozen=True, kw_only=True):
    """`config_type` adds a table of routes for each kind of model."""

    # Given by the loader, not by the file.
    instance: str
    title: str = "doorkeep"
    # A label for prices and budgets. Nothing is converted.
    currency: Annotated[str, one_line(16)] = "USD"
    # Public: shown wherever a caller is told to ask the owner.
    owner_contact: Annotated[str, one_line(254)] | None = None
    server: Server = Server()
    access: Access = Access()
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        if not (
            is_valid(self.title, Annotated[str, one_line(128)]) and len(self.title.encode()) <= 128
        ):
            raise Invalid("title", "must be one line of 1 to 128 UTF-8 bytes")
        if len(self.routes) > MAX_ROUTES:
            raise Invalid("the service", f"has more than {MAX_ROUTES} model routes")
        _check_routes_are_distinct(self.routes)

    @property
    def routes_by_kind(self) -> dict[str, tuple[Route, ...]]:
        return {kind: getattr(self, kind) for kind in self.__struct_fields__ if kind in KINDS}

    @property
    def routes(self) -> tuple[Route, ...]:
        return sum(self.routes_by_kind.values(), ())

    @property
    def requests_per_minute(self) -> int | None:
        default = TOKEN_MODE_REQUESTS_PER_MINUTE if self.access.token else None
        return self.limits.requests_per_minute or default

    def locate(self, path: str) -> Path:
        return Path(self.instance, expand_home(path))


def config_type() -> type[Config]:
    return _with_route_tables(tuple(KINDS.items()))


@cache
def _with_route_tables(kinds: tuple[tuple[str, Kind], ...]) -> type[Config]:
    tables: list[Any] = [
        (name, GenericAlias(tuple, (resolve_name(kind.settings), ...)), ()) for name, kind in kinds
    ]
    return cast(type[Config], defstruct("Config", tables, bases=(Config,), kw_only=True))


def _check_routes_are_distinct(routes: tuple[Route, ...]) -> None:
    reserved = {*OWN_PATHS, *FORMAT_PATHS}
    for path, entry in FORMAT_PATHS.items():
        reserved |= {f"/{entry.kind}{path}", f"/{entry.kind}/v1/models"}
    paths: set[str] = set()
    by_name: dict[str, Route] = {}
    for route in routes:
        if route.path in reserved:
            raise Invalid(f"path {route.path}", "belongs to the service itself: choose another")
        if route.path in paths:
            raise Invalid(f"path {route.path}", "is used by two routes: give each its own")
        paths.add(route.path)
        if (first := by_name.setdefault(route.id, route)) is not route:
            raise Invalid(
                f"routes {first.path} and {route.path}",
                f"are both named {route.id}: set `name` on one of them",
            )
