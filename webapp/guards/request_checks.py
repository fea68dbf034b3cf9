"""The checks that every request passes before its credentials are looked at."""

from collections.abc import Callable
from functools import lru_cache
from wsgiref.types import WSGIApplication, WSGIEnvironment

from doorkeep.addresses import DEFAULT_PORTS, canonical_host, parse_address, split_authority
from doorkeep.config.service import Server
from doorkeep.errors import RequestError
from doorkeep.webapp.guards.cross_origin import CrossOrigin, answer_preflight
from doorkeep.webapp.request_state import TRANSPORT_ERROR, RequestState

# One that returns a reply has answered the request.
Check = Callable[[RequestState], WSGIApplication | None]

_ALLOWED_METHODS = {"GET": ("GET", "HEAD"), "POST": ("POST",)}
_MAX_HOST = 262
_PROBES = ("/health", "/ready")


def request_checks(server: Server) -> list[Check]:
    """In order. A setting that is off adds none."""
    arrival: list[Check] = (
        [check_ingress] if server.behind_ingress else [check_transport, check_host]
    )
    if not server.origins:
        return [*arrival, check_origin, check_target]
    sites = CrossOrigin(server.origins)

    def check_listed_or_own_origin(request: RequestState) -> WSGIApplication | None:
        if sites.includes(request):
            return answer_preflight(request)
        check_origin(request)
        return None

    # The headers come first, so that a page can read any refusal.
    return [sites.add_headers, *arrival, check_listed_or_own_origin, check_target]


def check_transport(request: RequestState) -> None:
    environ = request.environ
    if TRANSPORT_ERROR in environ:
        raise environ.pop(TRANSPORT_ERROR)
    # Our own launch never listens like this; another server that hosts the app might.
    if environ["wsgi.url_scheme"] != "https" and not _is_local(environ.get("REMOTE_ADDR", "")):
        request.service.warnings.once(
            "plain", "Refused plain HTTP from another machine. Serve TLS."
        )
        raise RequestError("invalid_request", "callers on other machines must use HTTPS")


def check_ingress(request: RequestState) -> None:
    """In place of the transport's and the Host's checks, where only the ingress may call."""
    environ, service = request.environ, request.service
    if TRANSPORT_ERROR in environ:
        raise environ.pop(TRANSPORT_ERROR)
    # An orchestrator probes from its own address, with the container's as the Host.
    if environ.get("PATH_INFO") in _PROBES:
        return
    if not service.peers.is_proxy(remote := environ.get("REMOTE_ADDR", "")):
        address = parse_address(remote)
        service.warnings.throttled(
            "ingress",
            f"Refused a request from {address if address and address.is_private else 'outside'}, "
            "which is not your ingress. If it is, add it to server.trusted_proxies.",
        )
        raise RequestError("invalid_request", "call this service at its public HTTPS address")
    check_host(request)


def check_host(request: RequestState) -> None:
    environ, server = request.environ, request.service.config.server
    listener = environ["wsgi.url_scheme"], environ["SERVER_NAME"], environ["SERVER_PORT"]
    host = environ.get("HTTP_HOST", "")
    if len(host) > _MAX_HOST or not _is_own_host(host, listener, server.hostnames):
        request.service.warnings.once(
            "host",
            "Refused a request for another Host. If callers reach this service by a name or "
            "through a proxy, add that name to server.hostnames.",
        )
        raise RequestError("invalid_host", "the Host header does not name this service")


def check_origin(request: RequestState) -> None:
    origin = request.environ.get("HTTP_ORIGIN")
    if origin is not None and not _is_own_origin(origin, request):
        message = "pages of this site may not call the service; its owner lists those that may"
        raise RequestError("origin_rejected", message)


def check_target(request: RequestState) -> None:
    endpoint = request.endpoint
    path, question_mark, _ = _target(request.environ).partition("?")
    if endpoint is None or ("%" in path and not request.path_parameter):
        raise RequestError("not_found", "there is no such path; /docs lists them")
    if request.environ["REQUEST_METHOD"] not in (allowed := _ALLOWED_METHODS[endpoint.method]):
        message = f"this path takes only {' and '.join(allowed)}"
        raise RequestError("method_not_allowed", message, headers={"Allow": ", ".join(allowed)})
    if question_mark and not endpoint.takes_query:
        raise RequestError("not_found", "this path takes no query string")
    request.route = endpoint.name


def _target(environ: WSGIEnvironment) -> str:
    return environ.get("RAW_URI") or ("?" if environ.get("QUERY_STRING") else "")


@lru_cache(maxsize=256)
def _is_local(remote: str) -> bool:
    address = parse_address(remote)
    return address is None or address.is_loopback  # None: a Unix socket


@lru_cache(maxsize=256)
def _is_own_host(host: str, listener: tuple[str, str, str], hostnames: tuple[str, ...]) -> bool:
    scheme, bound_name, bound_port = listener
    name, port = split_authority(host) or ("", None)
    if name in map(canonical_host, hostnames):
        return True
    bound = parse_address(bound_name)
    if bound is None or str(port or DEFAULT_PORTS[scheme]) != bound_port:
        return False
    return parse_address(name) == bound or (name == "localhost" and bound.is_loopback)


def _is_own_origin(origin: str, request: RequestState) -> bool:
    environ = request.environ
    scheme, _, authority = origin.partition("://")
    claimed, host = split_authority(authority), split_authority(environ.get("HTTP_HOST", ""))
    if claimed is None or host is None or scheme not in DEFAULT_PORTS:
        return False
    default = DEFAULT_PORTS[scheme]
    is_host = (claimed[0], claimed[1] or default) == (host[0], host[1] or default)
    if is_host and scheme == environ["wsgi.url_scheme"]:
        return True
    # A proxy that ends TLS may pass on the browser's Host, or drop its port, or send its own.
    service = request.service
    behind_proxy = is_host or service.peers.is_proxy(environ.get("REMOTE_ADDR", ""))
    is_named = claimed[0] in map(canonical_host, service.config.server.hostnames)
    return scheme == "https" and behind_proxy and is_named
