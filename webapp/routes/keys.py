"""Applying for a key, and looking after one's own."""

from typing import Annotated, Literal
from wsgiref.types import WSGIApplication

import msgspec
from msgspec import Meta, Struct

from doorkeep.access.clock import seconds_until
from doorkeep.access.keys.applicants import Applicant, AppName, Contact
from doorkeep.access.quotas.rules import left
from doorkeep.replies import NewKey, Status
from doorkeep.validation import rule
from doorkeep.webapp.bodies import read_json
from doorkeep.webapp.endpoint import Endpoint, Operation
from doorkeep.webapp.guards.rate_headers import rate_headers
from doorkeep.webapp.request_state import current_request
from doorkeep.webapp.responses import json_reply
from doorkeep.webapp.service import Service

# Strangers can send this body, so it gets no more room than the longest fields need when escaped.
_APPLICATION_BYTES = 32 * 1024


class AccessRequest(Struct, forbid_unknown_fields=True):
    app_name: AppName
    contact: Contact
    purpose: (
        Annotated[
            str,
            Meta(max_length=2000, pattern=r"^[^\x00]*\Z"),
            rule("text of at most 2000 characters"),
        ]
        | None
    ) = None


class KeyLimits(Struct):
    rpm: int
    daily: int
    tokens: int


class Resets(Struct):
    """Seconds until the rolling minute gains room, and until the UTC day ends."""

    minute: int
    day: int


class Me(Struct):
    """`routes` is null when the key may use every route, and `expires` when it does not expire."""

    request_id: str
    app_name: str
    status: Status
    limits: KeyLimits
    remaining: KeyLimits
    resets_in: Resets
    routes: list[str] | None
    expires: str | None


class Revoked(Struct):
    request_id: str
    status: Literal["revoked"]


def applications(service: Service) -> Endpoint:
    decoder = msgspec.json.Decoder(AccessRequest)

    def view() -> WSGIApplication:
        request = current_request()
        form = read_json(request, decoder, limit=_APPLICATION_BYTES)
        applicant = Applicant(form.app_name.strip(), form.contact.strip(), form.purpose or "")
        application, key = service.self_service.apply(request.caller.peer, applicant)
        request.key_id = application.request_id
        if service.notifier:
            service.notifier.announce(application.request_id, applicant)
        return json_reply(NewKey(application.request_id, key, application.status), 201)

    operation = Operation(
        summary="Apply for a key",
        description="Keep the key: it is shown only once, and works when the owner approves it.",
        tag="Keys",
        request=AccessRequest,
        example={"app_name": "Field notes", "contact": "team@example.com"},
        reply=NewKey,
        status=201,
        max_body_bytes=_APPLICATION_BYTES,
    )
    is_open = service.config.access.takes_applications
    path = "/v1/access-requests"
    return Endpoint(path, "POST", path, view, (lambda: operation) if is_open else None)


def me(service: Service) -> Endpoint:
    def view() -> WSGIApplication:
        request = current_request()
        own, applicant, state = service.self_service.state(request.caller)
        request.key_id = own.request_id
        now = state.now
        reply = Me(
            request_id=own.request_id,
            app_name=applicant.app_name,
            status=own.status_at(now),
            limits=KeyLimits(own.rpm, own.daily, own.tokens),
            remaining=KeyLimits(
                left(own.rpm, state.in_window),
                left(own.daily, state.requests_today),
                left(own.tokens, state.tokens_today),
            ),
            resets_in=Resets(
                seconds_until(state.window_frees_at, now) if state.in_window else 0,
                seconds_until(state.day_ends_at, now),
            ),
            routes=own.route_names,
            expires=own.expires,
        )
        return json_reply(reply, headers=rate_headers(state))

    operation = Operation(summary="Your key's status and what is left", tag="Keys", reply=Me)
    return Endpoint("/v1/me", "GET", "/v1/me", view, lambda: operation)


def rotate(service: Service) -> Endpoint:
    def view() -> WSGIApplication:
        request = current_request()
        key = service.self_service.rotate(request.caller.key)
        return json_reply(NewKey(request.key_id, key, "approved"))

    access = service.config.access
    operation = Operation(
        summary="Replace your key",
        description=(
            f"At most {access.rotations_per_day} times a day. Limits and usage carry over. "
            "The old key can do nothing from then on, and gets 401 `key_replaced`."
        ),
        tag="Keys",
        reply=NewKey,
    )
    return Endpoint("/v1/me/rotate", "POST", "/v1/me/rotate", view, lambda: operation)


def revoke(service: Service) -> Endpoint:
    def view() -> WSGIApplication:
        request = current_request()
        service.self_service.revoke(request.caller.key)
        return json_reply(Revoked(request.key_id, "revoked"))

    operation = Operation(summary="End your key for good", tag="Keys", reply=Revoked)
    return Endpoint("/v1/me/revoke", "POST", "/v1/me/revoke", view, lambda: operation)
