"""Errors in the shape that Anthropic's clients parse, with doorkeep's own `code`."""

from typing import Literal

from msgspec import Struct

from doorkeep.errors import RequestError
from doorkeep.webapp.endpoint import WireFormat

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
}


class ThreadRefused(RequestError):
    """Told so in its own terms, Anthropic's package sends the whole conversation instead."""

    def __init__(self) -> None:
        message = "thread must be left out: nothing is stored, so send the whole conversation"
        super().__init__("invalid_input", message)


class AnthropicErrorDetail(Struct, omit_defaults=True):
    type: str
    code: str
    message: str
    details: dict[str, str] | None = None


class AnthropicError(Struct):
    """The message gives the place and the rule, and never repeats what was sent."""

    type: Literal["error"]
    error: AnthropicErrorDetail


def _encode(error: RequestError) -> AnthropicError:
    kind = _TYPES.get(error.status, "api_error" if error.status >= 500 else "invalid_request_error")
    is_thread = isinstance(error, ThreadRefused)
    details = {"error_code": "thread_unsupported_request"} if is_thread else None
    return AnthropicError("error", AnthropicErrorDetail(kind, error.code, error.message, details))


ANTHROPIC = WireFormat("anthropic", AnthropicError, _encode, "X-Api-Key", takes_query=True)
