"""Looking after one's own key."""

from typing import Literal
from wsgiref.types import WSGIApplication

from msgspec import Struct

from doorkeep.replies import NewKey
from doorkeep.webapp.endpoint import Endpoint, Operation
from doorkeep.webapp.request_state import current_request
from doorkeep.webapp.responses import json_reply
from doorkeep.webapp.service import Service


class Revoked(Struct):
    request_id: str
    status: Literal["revoked"]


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
