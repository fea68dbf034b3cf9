"""Applying for a key."""

import re
from typing import Annotated
from wsgiref.types import WSGIApplication

import msgspec
from msgspec import Meta, Struct

from doorkeep.access.keys.applicants import Applicant, AppName, Contact
from doorkeep.access.keys.intake import Submission
from doorkeep.errors import RequestError
from doorkeep.replies import NewKey
from doorkeep.validation import rule
from doorkeep.webapp.bodies import read_json
from doorkeep.webapp.endpoint import Endpoint, Operation
from doorkeep.webapp.guards.credentials import enforce
from doorkeep.webapp.request_state import RequestState, current_request
from doorkeep.webapp.responses import json_reply
from doorkeep.webapp.service import Service

_PATH = "/v1/access-requests"
# Strangers can send this body, so it gets no more room than the longest fields need when escaped.
_MAX_BODY_BYTES = 32 * 1024
# Long enough that it is unlikely to have been made up by hand.
_IDEMPOTENCY_KEY = re.compile(r"[!-~]{20,200}")

Purpose = Annotated[
    str, Meta(max_length=2000, pattern=r"^[^\x00]*\Z"), rule("text of at most 2000 characters")
]
Invite = Annotated[str, Meta(max_length=100)]


class AccessRequest(Struct, forbid_unknown_fields=True):
    """`invite` is a code from the owner, with which the key is approved at once."""

    app_name: AppName
    contact: Contact
    purpose: Purpose | None = None
    invite: Invite | None = None


_DECODER = msgspec.json.Decoder(AccessRequest)
_OPERATION = Operation(
    summary="Apply for a key",
    description=(
        "Keep the key: it is shown only once. It works when the owner approves it, or at once "
        "with an invitation."
    ),
    tag="Keys",
    request=AccessRequest,
    request_headers={
        "Idempotency-Key": (
            "A random secret of 20 to 200 characters, such as a UUID. For an hour, the same "
            "request with it gets the same key, and stores no second application."
        )
    },
    example={"app_name": "Field notes", "contact": "team@example.com"},
    reply=NewKey,
    status=201,
    errors=(
        "invalid_request",
        "key_replaced",
        "invite_invalid",
        "invite_expired",
        "invite_used_up",
    ),
    max_body_bytes=_MAX_BODY_BYTES,
)


def applications(service: Service) -> Endpoint:
    def view() -> WSGIApplication:
        request = current_request()
        submission = _admitted_submission(request)
        receipt = service.intake.apply(request.caller.peer, submission)
        request.key_id = receipt.request_id
        if service.notifier and not receipt.is_repeat:
            service.notifier.announce(
                receipt.request_id, submission.applicant, bool(submission.invite)
            )
        return json_reply(NewKey(receipt.request_id, receipt.key, receipt.status), 201)

    is_open = service.config.access.takes_applications
    return Endpoint(_PATH, "POST", _PATH, view, (lambda: _OPERATION) if is_open else None)


def _admitted_submission(request: RequestState) -> Submission:
    """Only the body tells whether the peer's limits apply. They do to one that is invalid."""
    admit, peer = request.service.intake.admit, request.caller.peer
    try:
        submission = _read_submission(request)
    except RequestError:
        enforce(request, admit(peer, None))
        raise
    enforce(request, admit(peer, submission))
    return submission


def _read_submission(request: RequestState) -> Submission:
    form = read_json(request, _DECODER, limit=_MAX_BODY_BYTES)
    idempotency_key = request.environ.get("HTTP_IDEMPOTENCY_KEY", "")
    if idempotency_key and not _IDEMPOTENCY_KEY.fullmatch(idempotency_key):
        message = "Idempotency-Key must be 20 to 200 random ASCII characters, such as a UUID"
        raise RequestError("invalid_request", message)
    applicant = Applicant(form.app_name.strip(), form.contact.strip(), form.purpose or "")
    return Submission(applicant, (form.invite or "").strip(), idempotency_key)
