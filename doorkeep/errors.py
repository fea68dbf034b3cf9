"""The two kinds of failure: a mistake the owner can fix, and a refused request."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

STATUS_BY_CODE: Mapping[str, int] = {
    "invalid_json": 400,
    "invalid_input": 400,
    "invalid_request": 400,
    "invalid_host": 400,
    "unauthorized": 401,
    "key_replaced": 401,
    "key_pending": 403,
    "key_denied": 403,
    "key_revoked": 403,
    "key_expired": 403,
    "route_not_allowed": 403,
    "origin_rejected": 403,
    "applications_closed": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "request_timeout": 408,
    "model_changed": 409,
    "body_too_large": 413,
    "target_too_long": 414,
    "unsupported_media_type": 415,
    "rate_limited": 429,
    "daily_quota_exceeded": 429,
    "token_budget_exceeded": 429,
    "headers_too_large": 431,
    "internal_error": 500,
    "upstream_error": 502,
    "busy": 503,
    "unavailable": 503,
    "timeout": 504,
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
        self.status = STATUS_BY_CODE[code]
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
