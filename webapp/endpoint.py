"""An endpoint and its description, side by side so that they cannot drift apart."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from wsgiref.types import WSGIApplication

from doorkeep.errors import RequestError
from doorkeep.models.contract import AnyModel
from doorkeep.replies import Error, ErrorDetail

# In a path, it stands for any text, slashes included.
PATH_PARAMETER = "/{name}"


@dataclass(frozen=True)
class WireFormat:
    """What all paths of one family of clients share: how they send a key, and read an error."""

    name: str
    error_type: Any
    encode_error: Callable[[RequestError], object]
    # A header that carries the bare key. `Authorization: Bearer` works in every format.
    credential_header: str | None = None
    # Whether its clients add a query string, which is then ignored.
    takes_query: bool = False


NATIVE = WireFormat("native", Error, lambda error: Error(ErrorDetail(error.code, error.message)))


@dataclass(frozen=True, kw_only=True)
class Operation:
    """What the API description says. `request` is the very type that validates the body."""

    summary: str
    description: str = ""
    tag: str = "Service"
    request: Any = None
    # Optional ones: name to description.
    request_headers: Mapping[str, str] = field(default_factory=dict)
    # A value for `PATH_PARAMETER`.
    path_example: str | None = None
    example: Mapping[str, Any] | None = None
    reply: Any = None
    # Bodies of other shapes that the path also takes, and gives.
    other_requests: Sequence[Any] = ()
    other_replies: Sequence[Any] = ()
    status: int = 200
    # Replies that are not JSON: media type to description.
    other_media: Mapping[str, str] = field(default_factory=dict)
    reply_headers: Mapping[str, str] = field(default_factory=dict)
    # Error codes besides those of the guards and of reading a body.
    errors: tuple[str, ...] = ()
    # The models that it reaches, whose limits apply.
    models: Sequence[AnyModel] = ()
    # The size of the body, where no model bounds that.
    max_body_bytes: int | None = None


@dataclass(frozen=True)
class Endpoint:
    # Stands for the endpoint in logs, metrics and operation IDs.
    name: str
    method: Literal["GET", "POST"]
    path: str
    view: Callable[[], WSGIApplication]
    # None leaves the endpoint out of the API description.
    describe: Callable[[], Operation] | None
    takes_query: bool = False
    format: WireFormat = NATIVE
    # Set where the path alone tells which model is called.
    model: AnyModel | None = None
    # The endpoints that take this one's place for certain values of `PATH_PARAMETER`.
    by_parameter: Mapping[str, "Endpoint"] = field(default_factory=dict)

    def under(self, prefix: str) -> "Endpoint":
        """The same at a second path, which the API description leaves out."""
        return replace(self, path=prefix + self.path, describe=None)
