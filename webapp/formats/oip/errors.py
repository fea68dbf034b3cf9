"""Errors in the protocol's shape. Its clients show `error` alone, so that has the code too."""

from msgspec import Struct

from doorkeep.errors import RequestError
from doorkeep.models.tabular.rows import InvalidRow
from doorkeep.webapp.endpoint import WireFormat


class OipError(Struct):
    """`error` is the code and a message, which never repeats what was sent."""

    error: str
    code: str


def _encode(error: RequestError) -> OipError:
    # Here `inputs[3]` would be a tensor, not a row.
    message = f"row {error.row} {error.problem}" if isinstance(error, InvalidRow) else error.message
    return OipError(f"{error.code}: {message}", error.code)


OIP = WireFormat("oip", OipError, _encode)


def invalid(message: str) -> RequestError:
    return RequestError("invalid_input", message)


def no_such_extension() -> RequestError:
    return RequestError("not_found", "this service does not have that extension of the protocol")


def no_such_model() -> RequestError:
    return RequestError(
        "not_found",
        "there is no such table model or version; /v1/models lists each model's name as `id`, "
        "and its only version as `fingerprint`",
    )
