"""The /docs page and its files. The page itself is drawn in the browser, from the API."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import starmap
from pathlib import PurePath

from flask import Response, render_template, request

from doorkeep.webapp.endpoint import Endpoint
from doorkeep.webapp.service import Service

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    # With no policy to vouch for it, no string can become markup or script.
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    # Under no-referrer a browser may send `Origin: null`, which the service refuses.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def page_files() -> list[Endpoint]:
    return list(starmap(_static_file, _contents().items()))


def _contents() -> dict[str, bytes]:
    """The style sheets become one, which saves the visitor a request for each."""
    contents: defaultdict[str, bytes] = defaultdict(bytes)
    for name, file in _files_under(files("doorkeep.webapp").joinpath("static")):
        if (suffix := PurePath(name).suffix) in _MEDIA_TYPES:
            contents["page.css" if suffix == ".css" else name] += file.read_bytes()
    return contents


def _files_under(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, Traversable]]:
    for entry in sorted(folder.iterdir(), key=str):
        if entry.is_dir():
            yield from _files_under(entry, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry


def page(service: Service) -> Endpoint:
    config = service.config
    # Behind a token, even the title is for its holders alone.
    title = None if config.access.token else config.title

    def view() -> Response:
        html = render_template("docs.html", title=title)
        return Response(html, headers={**_HEADERS, "Cache-Control": "no-store"})

    return Endpoint("/docs", "GET", "/docs", view, None, takes_query=True)


def _static_file(name: str, content: bytes) -> Endpoint:
    media_type, tag = _MEDIA_TYPES[PurePath(name).suffix], hashlib.sha256(content).hexdigest()
    headers = {**_HEADERS, "Cache-Control": "no-cache", "ETag": f'"{tag}"'}

    def view() -> Response:
        if request.if_none_match.contains_weak(tag):
            return Response(status=304, headers=headers)
        return Response(content, mimetype=media_type, headers=headers)

    return Endpoint("/docs/*", "GET", f"/docs/{name}", view, None)
