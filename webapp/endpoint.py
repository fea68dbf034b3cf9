"""An endpoint and its description, side by side so that they cannot drift apart."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

from flask import Response

from doorkeep.config.section import Route

if TYPE_CHECKING:
    from doorkeep.webapp.service import Service

Settings = TypeVar("Settings", bound=Route, covariant=True)


@dataclass(frozen=True, kw_only=True)
class Operation:
    """What the API description says. `request` is the very type that validates the body."""

    summary: str
    description: str = ""
    tag: str = "Service"
    request: Any = None
    example: Mapping[str, Any] | None = None
    reply: Any = None
    status: int = 200
    # Replies that are not JSON: media type to description.
    other_media: Mapping[str, str] = field(default_factory=dict)
    reply_headers: Mapping[str, str] = field(default_factory=dict)
    # Error codes besides those of the guards and of reading a body.
    errors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Endpoint:
    # Stands for the endpoint in logs, metrics and operation IDs.
    name: str
    method: Literal["GET", "POST"]
    path: str
    view: Callable[[], Response]
    # None leaves the endpoint out of the API description.
    describe: Callable[[], Operation] | None
    takes_query: bool = False


class ModelRoute(ABC, Generic[Settings]):
    """A configured model behind one POST path.

    Making one, `listing` and `describe` read no weights and no secret.
    """

    kind: ClassVar[str]

    def __init__(self, settings: Settings, service: "Service") -> None:
        self.settings = settings
        self.service = service
        self.name = settings.id

    def schema_name(self, role: str) -> str:
        """For a type made for this route, distinct from every other in the API description."""
        return f"{self.name}.{role}"

    def endpoint(self) -> Endpoint:
        return Endpoint(self.name, "POST", self.settings.path, self.respond, self.describe)

    @property
    @abstractmethod
    def loaded(self) -> bool: ...

    @abstractmethod
    def load(self) -> None:
        """Called once, in a thread, after the fork. A `DoorkeepError` stops the start."""

    def close(self) -> None:
        """Release what the garbage collector would not. Also called when `load` never was."""

    @abstractmethod
    def respond(self) -> Response:
        """The view. The guard has already admitted the caller."""

    @abstractmethod
    def listing(self) -> dict[str, Any]:
        """This kind's part of its entry in /v1/models: `fingerprint`, `limits` and so on."""

    @abstractmethod
    def describe(self) -> Operation: ...
