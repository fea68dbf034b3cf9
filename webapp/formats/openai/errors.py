"""Errors in the shape that OpenAI's clients parse, with doorkeep's own `code`."""

from msgspec import Struct

from doorkeep.errors import RequestError
from doorkeep.webapp.endpoint import WireFormat


class OpenAiErrorDetail(Struct):
    code: str
    message: str
    type: str
    param: None = None


class OpenAiError(Struct):
    """The message gives the place and the rule, and never repeats what was sent."""

    error: OpenAiErrorDetail


def _encode(error: RequestError) -> OpenAiError:
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    return OpenAiError(OpenAiErrorDetail(error.code, error.message, kind))


OPENAI = WireFormat("openai", OpenAiError, _encode)
