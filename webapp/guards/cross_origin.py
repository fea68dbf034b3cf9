"""CORS for the exact origins in server.origins.

Credentials in CORS's sense are never allowed: there are no cookies, and a page sends its key.
"""

import re
from collections.abc import Iterable
from wsgiref.types import WSGIApplication

from flask import Response

from doorkeep.addresses import canonical_origin
from doorkeep.webapp.request_state import RequestState

# No header of a reply is kept from its caller, and the `*` stands for those of single routes.
_EXPOSED = "RateLimit, RateLimit-Policy, Retry-After, X-Request-ID, X-Should-Retry, *"
_HEADER_NAMES = re.compile(r"[\w!#$%&'*+.^`|~, -]+", re.ASCII)
# Chromium's own limit. An origin that is taken off the list is refused at once all the same.
_PREFLIGHT_SECONDS = 7200


class CrossOrigin:
    def __init__(self, origins: Iterable[str]) -> None:
        self._origins = frozenset(filter(None, map(canonical_origin, origins)))

    def includes(self, request: RequestState) -> bool:
        return request.environ.get("HTTP_ORIGIN") in self._origins

    def add_headers(self, request: RequestState) -> None:
        headers = request.headers
        headers["Vary"] = "Origin"
        if self.includes(request):
            headers["Access-Control-Allow-Origin"] = request.environ["HTTP_ORIGIN"]
            headers["Access-Control-Expose-Headers"] = _EXPOSED


def answer_preflight(request: RequestState) -> WSGIApplication | None:
    """Whatever its path, so that the page can read the 404 or 405 of the call that follows.

    Client libraries add headers of their own, and none gives a caller more than its key does. So
    all are allowed.
    """
    environ, headers = request.environ, request.headers
    if (
        environ["REQUEST_METHOD"] != "OPTIONS"
        or "HTTP_ACCESS_CONTROL_REQUEST_METHOD" not in environ
    ):
        return None
    request.route = "preflight"
    headers["Vary"] = "Origin, Access-Control-Request-Headers"
    headers["Access-Control-Allow-Methods"] = "GET, HEAD, POST"
    headers["Access-Control-Max-Age"] = str(_PREFLIGHT_SECONDS)
    if _HEADER_NAMES.fullmatch(names := environ.get("HTTP_ACCESS_CONTROL_REQUEST_HEADERS", "")):
        headers["Access-Control-Allow-Headers"] = names
    return Response(status=204)
