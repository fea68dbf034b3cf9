"""The OpenAPI 3.1 description, drawn from the types that validate requests and from the guards."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import msgspec

from doorkeep.config.service import Config
from doorkeep.errors import ERROR_CODES, RequestError
from doorkeep.webapp import published_limits
from doorkeep.webapp.endpoint import PATH_PARAMETER, Endpoint, Operation, WireFormat
from doorkeep.webapp.guards.credentials import Guard

Json = dict[str, Any]

_ANY_REQUEST_ERRORS = (
    *("invalid_request", "invalid_host", "origin_rejected", "target_too_long"),
    *("request_timeout", "headers_too_large", "internal_error", "unavailable", "timeout"),
)
_IN_AN_ID = str.maketrans("/{", "..", "}")
_BODY_ERRORS = ("invalid_json", "invalid_input", "body_too_large", "unsupported_media_type")
_QUOTA_HEADERS = {
    "RateLimit": "Requests left (r) and seconds until there are more (t), for each policy.",
    "RateLimit-Policy": "The quota (q) and window in seconds (w) of each policy.",
}
_INTRODUCTIONS = {
    "keys": "Ask for a key with POST /v1/access-requests. It works once the owner approves it.",
    "anonymous": "Callers without a key share one quota. An approved key has its own.",
    "token": "Every request needs the service token.",
}
_SCHEMES = {
    "apiKey": "A key (dk_...) from an application or from the owner.",
    "serviceToken": "The service token.",
    "metricsToken": "The token for /metrics alone.",
}


@dataclass(frozen=True)
class RouteGroup:
    """The endpoints of one blueprint, and the guard in front of them."""

    name: str
    guard: Guard
    endpoints: Sequence[Endpoint]


def describe_api(config: Config, groups: Sequence[RouteGroup]) -> Json:
    from apispec import APISpec

    described = [
        (group, endpoint, endpoint.describe())
        for group in groups
        for endpoint in group.endpoints
        if endpoint.describe
    ]
    bodies = (
        body
        for _, endpoint, operation in described
        for body in (
            *(endpoint.format.error_type, operation.request, operation.reply),
            *operation.other_requests,
            *operation.other_replies,
        )
    )
    types = list(dict.fromkeys(filter(None, bodies)))
    references, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(types, references, strict=True))
    is_metered = any(model.is_metered for *_, each in described for model in each.models)
    contact = {"contact": {"name": config.owner_contact}} if config.owner_contact else {}
    head: Json = {
        "info": {"description": _INTRODUCTIONS[config.access.mode], **contact},
        "x-limits": published_limits.of_service(config, is_metered=is_metered),
    }
    spec = APISpec(config.title, version("doorkeep"), "3.1.0", **head)
    for name, schema in components.items():
        spec.components.schema(name, _portable(schema))
    for format in {endpoint.format.name: endpoint.format for _, endpoint, _ in described}.values():
        for code in ERROR_CODES:
            spec.components.example(f"{format.name}.{code}", _error_example(format, code))
    used_schemes: set[str] = set()
    for group, endpoint, operation in described:
        entry = _operation(config, group, endpoint, operation, schemas)
        used_schemes.update(name for choice in entry["security"] for name in choice)
        spec.path(endpoint.path, operations={endpoint.method.lower(): entry})
    for name in sorted(used_schemes):
        spec.components.security_scheme(name, _scheme(name))
    return spec.to_dict()


def _scheme(name: str) -> Json:
    if name in _SCHEMES:
        return {"type": "http", "scheme": "bearer", "description": _SCHEMES[name]}
    description = "The same credential, where this format's clients put it."
    return {"type": "apiKey", "in": "header", "name": name, "description": description}


def _error_example(format: WireFormat, code: str) -> Json:
    envelope = msgspec.to_builtins(format.encode_error(RequestError(code, "…")))
    return {"summary": code, "description": ERROR_CODES[code].meaning, "value": envelope}


def _portable(schema: Json) -> Json:
    r"""Python's `\Z` is JSON Schema's `$`.

    apispec would take a tuple's `"items": false` for a reference, and `maxItems` says the same.
    """
    text = re.sub(rb'\\\\Z"', b'$"', msgspec.json.encode(schema))
    return msgspec.json.decode(text.replace(b',"items":false', b""), type=Json)


def _operation(
    config: Config,
    group: RouteGroup,
    endpoint: Endpoint,
    operation: Operation,
    schemas: dict[Any, Json],
) -> Json:
    security = _security(config, group.guard)
    errors = {*_ANY_REQUEST_ERRORS, *group.guard.errors, *operation.errors}
    if {"serviceToken": []} in security:
        errors = {code for code in errors if not code.startswith("key_")} - {"route_not_allowed"}
        errors |= {"unauthorized", "rate_limited"}
    if security and (header := endpoint.format.credential_header):
        security = [*security, {header: []}]
    is_model = group.guard.credential == "inference"
    entry: Json = {
        "operationId": endpoint.method.lower() + endpoint.path.translate(_IN_AN_ID),
        "tags": ["Models" if is_model else operation.tag],
        "summary": operation.summary,
        "security": security,
    }
    if operation.description:
        entry["description"] = operation.description
    if operation.request_headers:
        entry["parameters"] = [
            {"name": name, "in": "header", **_header(text, "string")}
            for name, text in operation.request_headers.items()
        ]
    if PATH_PARAMETER in endpoint.path:
        name = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
        name |= {"example": operation.path_example} if operation.path_example else {}
        entry["parameters"] = [name, *entry.get("parameters", ())]
    if operation.request:
        errors.update(_BODY_ERRORS)
        media = {"schema": _any_of(schemas, operation.request, *operation.other_requests)}
        media |= {"example": dict(operation.example)} if operation.example else {}
        entry["requestBody"] = {"required": True, "content": {"application/json": media}}
    if limits := _limits(config, operation):
        entry["x-limits"] = limits
    success = _success(operation, schemas, _QUOTA_HEADERS if is_model else {})
    entry["responses"] = {
        str(operation.status): success,
        **_failures(errors, endpoint.format, schemas),
    }
    return entry


def _any_of(schemas: dict[Any, Json], *types: Any) -> Json:
    return {"anyOf": [schemas[each] for each in types]} if types[1:] else schemas[types[0]]


def _limits(config: Config, operation: Operation) -> Json:
    """By the name of the model that they belong to, which is empty for the path's own."""
    if operation.max_body_bytes:
        size = min(operation.max_body_bytes, config.limits.body_bytes)
        return {"": published_limits.titled({"body_bytes": size})}
    return {model.name: published_limits.of_model(model) for model in operation.models}


def _security(config: Config, guard: Guard) -> list[Json]:
    if guard.credential == "none":
        return []
    if guard.credential == "metrics":
        return [{"metricsToken": []}]
    if config.access.token:
        return [{"serviceToken": []}]
    if guard.credential == "inference" and config.access.allow_anonymous:
        return [{"apiKey": []}, {}]
    return [] if guard.credential == "public" else [{"apiKey": []}]


def _success(operation: Operation, schemas: dict[Any, Json], more_headers: dict[str, str]) -> Json:
    content: Json = {
        media: {"schema": {"type": "string", "description": description}}
        for media, description in operation.other_media.items()
    }
    if operation.reply:
        schema = _any_of(schemas, operation.reply, *operation.other_replies)
        content = {"application/json": {"schema": schema}, **content}
    headers = {"X-Request-ID": "New for each reply.", **more_headers, **operation.reply_headers}
    return {
        "description": "Success.",
        "headers": {name: _header(text, "string") for name, text in headers.items()},
        "content": content,
    }


def _failures(codes: set[str], format: WireFormat, schemas: dict[Any, Json]) -> Json:
    responses: Json = {}
    for status in sorted({ERROR_CODES[code].status for code in codes}):
        named = [
            code for code in ERROR_CODES if code in codes and ERROR_CODES[code].status == status
        ]
        examples = {code: {"$ref": f"#/components/examples/{format.name}.{code}"} for code in named}
        media = {"schema": schemas[format.error_type], "examples": examples}
        response = {"description": ", ".join(named), "content": {"application/json": media}}
        if status in (429, 503):
            response["headers"] = {"Retry-After": _header("Seconds to wait.", "integer")}
        responses[str(status)] = response
    return responses


def _header(description: str, kind: str) -> Json:
    return {"description": description, "schema": {"type": kind}}
