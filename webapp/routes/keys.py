"""Looking after one's own key."""

from typing import Literal
from wsgiref.types import WSGIApplication

from msgspec import Struct

from doorkeep.access.clock import seconds_until
from doorkeep.access.quotas.rules import left
from doorkeep.replies import NewKey, Status
from doorkeep.webapp.endpoint import Endpoint, Operation
from doorkeep.webapp.guards.rate_headers import rate_headers
from doorkeep.webapp.request_state import current_request
from doorkeep.webapp.responses import json_reply
from doorkeep.webapp.service import Service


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
