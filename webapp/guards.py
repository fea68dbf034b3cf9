"""Credentials and quotas. Each blueprint stands behind exactly one of these guards."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from doorkeep.access import allowances
from doorkeep.access.admission import Caller, Verdict, unauthorized
from doorkeep.errors import Refusal
from doorkeep.webapp.peers import is_forwarded
from doorkeep.webapp.rate_headers import rate_headers
from doorkeep.webapp.visit import Visit

_KEY_ERRORS = ("unauthorized", "key_pending", "key_denied", "key_revoked", "key_expired")
_QUOTA_ERRORS = ("rate_limited", "daily_quota_exceeded")


@dataclass(frozen=True)
class Guard:
    """A check, with what the API description must say about it."""

    check: Callable[[Visit], object]
    # Outside token mode, in which everything but "none" and "metrics" means the token.
    credential: Literal["none", "public", "inference", "key", "metrics"]
    errors: tuple[str, ...]


def enforce(visit: Visit, verdict: Verdict) -> Verdict:
    visit.key_id = verdict.subject or "-"
    if verdict.standings:
        visit.headers.update(rate_headers(verdict.standings[0], refused=bool(verdict.refusal)))
    if verdict.refusal:
        raise verdict.refusal
    return verdict


def _bearer(visit: Visit) -> str:
    scheme, _, credential = visit.environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    return str(credential.strip(" ")) if scheme.lower() == "bearer" else ""


def _is_same(credential: str, secret: str) -> bool:
    return hmac.compare_digest(credential.encode(errors="replace"), secret.encode())


def _identify(visit: Visit) -> Caller:
    service, environ = visit.service, visit.environ
    peer, credential = service.peers.of(environ), _bearer(visit)
    if service.token is not None:
        visit.caller = Caller(peer, "token" if _is_same(credential, service.token) else "stranger")
    elif credential:
        visit.caller = Caller(peer, "key", credential)
    else:
        is_bare = "HTTP_AUTHORIZATION" not in environ and not is_forwarded(environ)
        anonymous = is_bare and service.config.access.allow_anonymous
        visit.caller = Caller(peer, "anonymous" if anonymous else "stranger")
    return visit.caller


def require_ready(visit: Visit) -> None:
    if not visit.service.ready:
        raise Refusal("unavailable", "the models are still loading", retry_after=1)


def charge_call(visit: Visit) -> None:
    require_ready(visit)
    enforce(visit, visit.service.admissions.admit(_identify(visit), visit.route))


def look_before_reading(visit: Visit) -> None:
    """The view charges, once the body has told it the cost."""
    require_ready(visit)
    is_model = any(model.name == visit.route for model in visit.service.models)
    route = visit.route if is_model else allowances.NO_ROUTE
    enforce(visit, visit.service.admissions.look(_identify(visit), route))


def require_token_if_set(visit: Visit) -> None:
    service, caller = visit.service, _identify(visit)
    if caller.kind == "token":
        enforce(visit, service.admissions.admit(caller, allowances.NO_ROUTE))
    elif service.token is not None:
        service.get_limiter.charge(caller.peer)
        raise unauthorized()


def limit_reader(visit: Visit) -> None:
    service = visit.service
    if service.token is not None:
        require_token_if_set(visit)
        return
    caller = _identify(visit)
    may_be_exempt = caller.kind == "key" and not service.config.limits.peer_counts_approved
    if not (may_be_exempt and service.self_service.is_approved(caller.key)):
        service.get_limiter.charge(caller.peer)


def limit_visitor(visit: Visit) -> None:
    visit.service.get_limiter.charge(_identify(visit).peer)


def limit_page_files(visit: Visit) -> None:
    visit.service.page_file_limiter.charge(_identify(visit).peer)


def require_metrics_token(visit: Visit) -> None:
    secret = visit.service.metrics_token
    if secret is None or not _is_same(_bearer(visit), secret):
        limit_visitor(visit)
        raise unauthorized()


def admit_applicant(visit: Visit) -> None:
    service, caller = visit.service, _identify(visit)
    if service.token is not None:
        enforce(visit, service.admissions.admit(caller, allowances.NO_ROUTE))
    if not service.config.access.takes_applications:
        raise Refusal("applications_closed", "this service is not taking applications")
    enforce(visit, service.self_service.admit_applicant(caller.peer))


def require_approved_key(visit: Visit) -> None:
    enforce(visit, visit.service.self_service.admit_to_rotate(_identify(visit)))


def require_revocable_key(visit: Visit) -> None:
    enforce(visit, visit.service.self_service.admit_to_revoke(_identify(visit)))


_INFERENCE_ERRORS = (*_KEY_ERRORS, "route_not_allowed", *_QUOTA_ERRORS)

CHARGED_CALL = Guard(charge_call, "inference", _INFERENCE_ERRORS)
METERED_CALL = Guard(
    look_before_reading, "inference", (*_INFERENCE_ERRORS, "token_budget_exceeded")
)
PROBE = Guard(require_token_if_set, "public", ())
READER = Guard(limit_reader, "public", ("rate_limited",))
KEY_READER = Guard(limit_reader, "key", ("unauthorized", "rate_limited"))
VISITOR = Guard(limit_visitor, "none", ("rate_limited",))
PAGE_FILE = Guard(limit_page_files, "none", ("rate_limited",))
SCRAPER = Guard(require_metrics_token, "metrics", ("unauthorized", "rate_limited"))
APPLICANT = Guard(admit_applicant, "public", ("applications_closed", *_QUOTA_ERRORS))
APPROVED_KEY = Guard(require_approved_key, "key", (*_KEY_ERRORS, *_QUOTA_ERRORS))
REVOCABLE_KEY = Guard(require_revocable_key, "key", ("unauthorized", "key_revoked", *_QUOTA_ERRORS))
