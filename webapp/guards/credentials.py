"""Credentials and quotas. Each blueprint stands behind exactly one of these guards."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from doorkeep.access.keys.intake import applications_closed
from doorkeep.access.quotas import policies
from doorkeep.access.quotas.callers import Admission, Caller
from doorkeep.access.quotas.rejections import unauthorized
from doorkeep.cost import NO_CHARGE
from doorkeep.errors import RequestError
from doorkeep.scheduling.waiting import note_admission
from doorkeep.webapp.guards.rate_headers import budget_headers, rate_headers
from doorkeep.webapp.peers import is_forwarded
from doorkeep.webapp.request_state import RequestState

_UNKNOWN_KEY = ("unauthorized", "key_replaced")
_KEY_ERRORS = (*_UNKNOWN_KEY, "key_pending", "key_denied", "key_revoked", "key_expired")
_QUOTA_ERRORS = ("rate_limited", "daily_quota_exceeded")
_SMALL_BODY_BYTES = 4096


@dataclass(frozen=True)
class Guard:
    """A check, with what the API description must say about it."""

    check: Callable[[RequestState], object]
    # Outside token mode, in which everything but "none" and "metrics" means the token.
    credential: Literal["none", "public", "inference", "key", "metrics"]
    errors: tuple[str, ...]


def enforce(request: RequestState, admission: Admission) -> Admission:
    request.key_id = admission.subject or "-"
    if admission.states:
        request.headers.update(rate_headers(admission.states[0], refused=bool(admission.error)))
    if admission.error:
        request.headers.update(budget_headers(admission))
        raise admission.error
    if admission.subject:
        note_admission()
    return admission


def _bearer(request: RequestState) -> str:
    scheme, _, credential = request.environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    return str(credential.strip(" ")) if scheme.lower() == "bearer" else ""


def _credential(request: RequestState) -> str:
    if header := request.format.credential_header:
        bare_key: str = request.environ.get(f"HTTP_{header.upper().replace('-', '_')}", "")
        return bare_key or _bearer(request)
    return _bearer(request)


def _is_same(credential: str, secret: str) -> bool:
    return hmac.compare_digest(credential.encode(errors="replace"), secret.encode())


def _identify(request: RequestState) -> Caller:
    service, environ = request.service, request.environ
    peer, credential = service.peers.of(environ), _credential(request)
    if service.token is not None:
        request.caller = Caller(peer, "token" if _is_same(credential, service.token) else "unknown")
    elif credential:
        request.caller = Caller(peer, "key", credential)
    else:
        is_bare = "HTTP_AUTHORIZATION" not in environ and not is_forwarded(environ)
        anonymous = is_bare and service.config.access.allow_anonymous
        request.caller = Caller(peer, "anonymous" if anonymous else "unknown")
    return request.caller


def require_ready(request: RequestState) -> None:
    if not request.service.ready:
        raise RequestError("unavailable", "the models are still loading", retry_after=1)


def admit_caller(request: RequestState) -> None:
    """Where only the body can tell the model or the cost, `inference` charges after reading it."""
    require_ready(request)
    admissions, caller, model = request.service.admissions, _identify(request), request.model
    if model and not model.is_metered and model.price is NO_CHARGE:
        request.admission = enforce(request, admissions.admit(caller, model.name))
    elif not (_has_small_body(request) and admissions.screen.keys.has(caller.key)):
        enforce(request, admissions.precheck(caller, model.name if model else policies.NO_ROUTE))


def _has_small_body(request: RequestState) -> bool:
    """Reading one costs less than asking the store twice, and the charge checks the same things."""
    return 0 < int(request.environ.get("CONTENT_LENGTH") or 0) <= _SMALL_BODY_BYTES


def require_token_if_set(request: RequestState) -> None:
    service, caller = request.service, _identify(request)
    if caller.kind == "token":
        enforce(request, service.admissions.admit(caller, policies.NO_ROUTE))
    elif service.token is not None:
        service.get_limiter.charge(caller.peer)
        raise unauthorized()


def limit_reader(request: RequestState) -> None:
    service = request.service
    if service.token is not None:
        require_token_if_set(request)
        return
    caller = _identify(request)
    may_be_exempt = caller.kind == "key" and not service.config.limits.peer_counts_approved
    if not may_be_exempt:
        service.get_limiter.charge(caller.peer)
    elif not service.self_service.find_approved(caller.key):
        sender = service.admissions.screen.sender(caller)
        (service.get_limiter if sender == caller.peer else service.key_get_limiter).charge(sender)


def limit_peer_gets(request: RequestState) -> None:
    request.service.get_limiter.charge(_identify(request).peer)


def limit_page_files(request: RequestState) -> None:
    request.service.page_file_limiter.charge(_identify(request).peer)


def require_metrics_token(request: RequestState) -> None:
    secret = request.service.metrics_token
    if secret is None or not _is_same(_bearer(request), secret):
        limit_peer_gets(request)
        raise unauthorized()


def identify_applicant(request: RequestState) -> None:
    """Only the body tells whether it has an invitation, so the endpoint charges the peer."""
    service, caller = request.service, _identify(request)
    if service.token is not None:
        enforce(request, service.admissions.admit(caller, policies.NO_ROUTE))
        raise applications_closed()


def require_approved_key(request: RequestState) -> None:
    enforce(request, request.service.self_service.admit_to_rotate(_identify(request)))


def require_revocable_key(request: RequestState) -> None:
    enforce(request, request.service.self_service.admit_to_revoke(_identify(request)))


CALLER = Guard(admit_caller, "inference", (*_KEY_ERRORS, "route_not_allowed", *_QUOTA_ERRORS))
PROBE = Guard(require_token_if_set, "public", ())
READER = Guard(limit_reader, "public", ("rate_limited",))
KEY_READER = Guard(limit_reader, "key", (*_UNKNOWN_KEY, "rate_limited"))
PAGE = Guard(limit_peer_gets, "none", ("rate_limited",))
PAGE_FILE = Guard(limit_page_files, "none", ("rate_limited",))
SCRAPER = Guard(require_metrics_token, "metrics", ("unauthorized", "rate_limited"))
APPLICANT = Guard(identify_applicant, "public", ("applications_closed", *_QUOTA_ERRORS))
APPROVED_KEY = Guard(require_approved_key, "key", (*_KEY_ERRORS, *_QUOTA_ERRORS))
REVOCABLE_KEY = Guard(require_revocable_key, "key", (*_UNKNOWN_KEY, "key_revoked", *_QUOTA_ERRORS))
