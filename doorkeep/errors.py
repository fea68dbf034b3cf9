"""The two kinds of failure: a mistake the owner can fix, and a refused request."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple


class ErrorCode(NamedTuple):
    status: int
    # For callers, in Markdown. The API description, the page and the manual all show it.
    meaning: str


ERROR_CODES: Mapping[str, ErrorCode] = {
    "invalid_json": ErrorCode(400, "The body is not UTF-8 JSON, or is nested too deep."),
    "invalid_input": ErrorCode(400, "A field breaks a rule. Fix the one that the message names."),
    "invalid_request": ErrorCode(
        400,
        "The HTTP is malformed or not encrypted, or the call asks for more than any reply or "
        "budget could hold. Follow the message.",
    ),
    "invalid_host": ErrorCode(
        400,
        "The service does not go by this name. Use the address that the owner gave you, or ask "
        "them to add yours to `server.hostnames`.",
    ),
    "unauthorized": ErrorCode(
        401, "The key is missing or unknown. Send all of it as `Authorization: Bearer KEY`."
    ),
    "key_replaced": ErrorCode(
        401,
        "The key has a successor: use that. If you did not replace it, someone else has, so ask "
        "the owner to reissue it.",
    ),
    "key_pending": ErrorCode(403, "The owner has not decided yet. Wait for the approval."),
    "key_denied": ErrorCode(403, "The owner declined the application. Ask them why."),
    "key_revoked": ErrorCode(403, "The key has ended for good. Apply for a new one."),
    "key_expired": ErrorCode(403, "The key's last day has passed. Ask the owner to extend it."),
    "route_not_allowed": ErrorCode(
        403, "The key is for other routes, which `/v1/me` lists. Ask the owner for this one."
    ),
    "route_not_priced": ErrorCode(
        403,
        "The key has a budget of money, and this provider's route has no price to count against "
        "it. Ask the owner to set one.",
    ),
    "origin_rejected": ErrorCode(
        403, "The page's site is not listed. Call from a server, or ask the owner to list it."
    ),
    "applications_closed": ErrorCode(
        403, "The service takes no applications without an invitation. Ask the owner for a key."
    ),
    "invite_invalid": ErrorCode(403, "There is no such invitation. Check the code."),
    "invite_expired": ErrorCode(403, "The invitation has ended. Ask the owner for another."),
    "invite_used_up": ErrorCode(
        403, "Every place on the invitation is taken. Ask the owner for another."
    ),
    "not_found": ErrorCode(
        404, "Use the exact path, with no last slash or query. A `model` must be a route's name."
    ),
    "method_not_allowed": ErrorCode(405, "Use the method in the `Allow` header."),
    "request_timeout": ErrorCode(
        408, "The request stalled on its way, or came at less than 8 KiB a second. Send it again."
    ),
    "model_changed": ErrorCode(
        409,
        "The model is no longer the one in your `X-Model-Fingerprint`. Read `/v1/models` again.",
    ),
    "body_too_large": ErrorCode(
        413, "The body is larger than the route's `body_bytes`. Send less at once."
    ),
    "target_too_long": ErrorCode(414, "The path and its query are too long. Shorten them."),
    "unsupported_media_type": ErrorCode(
        415, "Send `Content-Type: application/json`, and do not compress the body."
    ),
    "rate_limited": ErrorCode(
        429, "Too many requests in a short time. Wait for `Retry-After`, then send it again."
    ),
    "daily_quota_exceeded": ErrorCode(
        429, "The day's requests are spent. Wait for midnight UTC, or ask the owner for more."
    ),
    "token_budget_exceeded": ErrorCode(
        429,
        "The call could cost more tokens than are left. Use the `max_tokens` that the message "
        "names, or wait for `Retry-After`: seconds if calls in flight hold the tokens, and "
        "otherwise until midnight UTC.",
    ),
    "budget_exceeded": ErrorCode(
        429,
        "The call could cost more money than the key or its group has left. Use the `max_tokens` "
        "that the message names, or wait for `Retry-After`. Without one, ask the owner for more.",
    ),
    "headers_too_large": ErrorCode(
        431, "There are too many headers, or they are too long. Send fewer."
    ),
    "internal_error": ErrorCode(500, "A fault in the service. Give the owner the `X-Request-ID`."),
    "upstream_error": ErrorCode(
        502,
        "The model's provider failed. A second try may be charged too; if it persists, tell the "
        "owner.",
    ),
    "busy": ErrorCode(
        503,
        "The model's queue is full or slow. Wait for `Retry-After`, and send fewer calls at once.",
    ),
    "unavailable": ErrorCode(
        503,
        "The service is starting or stopping, or cannot reach its store or load the model. Try "
        "again after `Retry-After`.",
    ),
    "timeout": ErrorCode(504, "The route's time limit passed. Send less, or lower `max_tokens`."),
}


class DoorkeepError(Exception):
    """A mistake in a flag, file or setting. The message names the place and the fix."""


class ConfigError(DoorkeepError, ValueError):
    """A setting, or a combination of settings, that cannot be served."""


class RequestError(Exception):
    """A request that gets an error reply. The message never repeats what the caller sent."""

    # A provider is down or overloaded, and is doing no work that another call would repeat.
    is_outage = False

    def __init__(
        self,
        code: str,
        message: str,
        *,
        retry_after: int | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.status = ERROR_CODES[code].status
        self.message = message
        self.retry_after = retry_after
        self.headers = dict(headers or {})


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional library into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise DoorkeepError(
            f"{purpose} needs the '{extra}' extra ({error.name} is missing). "
            f'In the doorkeep checkout, run: pip install ".[{extra}]"'
        ) from error
