"""What the service needs of a kind of model. A model knows no Flask and no HTTP."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from doorkeep.config.section import Route
from doorkeep.config.service import Config
from doorkeep.cost import FREE, NO_CHARGE, Charge, Cost, Price
from doorkeep.errors import ConfigError
from doorkeep.scheduling.fair_queue import FairQueue
from doorkeep.validation import explain

Settings = TypeVar("Settings", bound=Route)
Input = TypeVar("Input")
Output = TypeVar("Output")


@dataclass(frozen=True, kw_only=True)
class Signature:
    """What a model takes and gives. Validation, /v1/models, OpenAPI and the page all follow it."""

    summary: str
    description: str = ""
    # The types of the route's own JSON bodies. `request` holds the model's real bounds.
    request: Any
    reply: Any
    example: Mapping[str, Any]
    # Its fields are added to the model's entry in /v1/models.
    listing: msgspec.Struct
    # Of the same type, and shown in its place to those who may call the model.
    private_listing: msgspec.Struct | None = None
    fingerprint: str | None = None
    # A bound below limits.body_bytes.
    max_body_bytes: int | None = None
    # Room beyond limits.body_bytes. limits.json_values grows with it.
    extra_body_bytes: int = 0
    # Room beyond limits.reply_bytes, where the request's own bounds limit the reply.
    extra_reply_bytes: int = 0
    # Error codes that only this kind gives.
    errors: tuple[str, ...] = ()

    @cached_property
    def decoder(self) -> msgspec.json.Decoder[Any]:
        return msgspec.json.Decoder(self.request)


class Call:
    """One admitted request, as its model sees it."""

    # What it has used. This is settled once the call is closed.
    charge = Charge()

    # For a model that loads on first use, and has no fingerprint until then. It raises a
    # `RequestError` if the caller asked for another.
    check_model: Callable[[], None] | None = None

    def __init__(
        self,
        id: str,
        key: str,
        reserved: Cost,
        queue: FairQueue,
        warn: Callable[[str, str], None],
    ) -> None:
        self.id = id
        self.key = key
        self.reserved_tokens = reserved.most
        # The output limit that was granted: below the model's only where that was flexible.
        self.output_tokens = reserved.output_tokens
        self.queue = queue
        # Tells the owner, at most once a minute for each topic.
        self.warn = warn
        self._on_close: list[Callable[[], object]] = []

    def take_slot(self) -> None:
        """Wait for one of the model's `slots`, and hold it until the call is closed."""
        ticket = self.queue.join(self.key)
        self.on_close(lambda: self.queue.leave(ticket))
        self.queue.wait(ticket)

    def reserve(self, cost: Cost) -> None:
        """Replace the reservation, before any work, by one that `Model.cost` could not know.

        Raises a `RequestError` if a budget does not cover it.
        """
        raise NotImplementedError

    def on_close(self, callback: Callable[[], object]) -> None:
        """The last one runs first. None may raise."""
        self._on_close.append(callback)

    def close(self) -> None:
        while self._on_close:
            self._on_close.pop()()


class Model(ABC, Generic[Settings, Input, Output]):
    """One configured route. Making one, and `describe`, read no weights and no secret.

    `run` and `stream` are on the request path, so they wait only through `doorkeep.scheduling`:
    for a slot with `Call.take_slot`, or for a forward pass with a `Batcher`.
    """

    # Whether calls cost tokens. They are then charged once the body has told their `cost`.
    is_metered: ClassVar[bool] = False
    # Whether some of those tokens are output, which has a price of its own.
    generates_tokens: ClassVar[bool] = False
    # How long a request may wait for its turn, unless the owner has set limits.queue_ms.
    queue_ms: ClassVar[int] = 5000
    # How many calls may hold a slot at once. A model that uses a `Batcher` has none.
    slots = 0
    # The route's own token budget, over all keys.
    daily_tokens: int | None = None
    # The names of the routes to try after an error that `is_outage`.
    fallback: tuple[str, ...] = ()
    is_loaded = False
    signature: Signature

    def __init__(self, settings: Settings, config: Config, given: object = None) -> None:
        """`given` is what the owner's Python program handed over in place of a file."""
        self.settings = settings
        self.config = config
        self.name = settings.id
        self.max_wait_ms = config.limits.queue_ms or self.queue_ms
        self.price = self._checked_price()
        self._cost_of_a_request = FREE if self.price is NO_CHARGE else Cost(price=self.price)

    @abstractmethod
    def describe(self) -> Signature: ...

    def check(self) -> None:
        """For `doorkeep check`: raise what `load` would, where that takes no weights or secrets."""

    def load(self) -> None:
        """Called once, in a thread, after the fork. A `DoorkeepError` stops the start."""
        self.is_loaded = True

    def close(self) -> None:
        """Release what the garbage collector would not. Also called when `load` never was."""

    @abstractmethod
    def from_request(self, body: Any) -> Input:
        """`body` is a valid `signature.request`."""

    def from_json(self, data: bytes) -> Input | None:
        """A short cut past the decoder, for bodies that the model can read faster by itself."""
        return None

    def check_inputs(self, inputs: Input) -> None:
        """Raise a `RequestError` for inputs that were not read against this model's signature."""

    def cost(self, inputs: Input) -> Cost:
        return FREE

    def priced(self, cost: Cost) -> Cost:
        if cost is FREE:
            return self._cost_of_a_request
        return cost if self.price is NO_CHARGE else msgspec.structs.replace(cost, price=self.price)

    @abstractmethod
    def run(self, inputs: Input, call: Call) -> Output: ...

    def stream(self, inputs: Input, call: Call) -> Iterator[Any]:
        """Returns when the output has begun, so that an early failure still gets its status."""
        raise NotImplementedError

    def to_reply(self, output: Output) -> object:
        """A `signature.reply`."""
        return output

    def schema_name(self, role: str) -> str:
        """For a type made for this route, distinct from every other in the API description."""
        # A route's name may hold more than a schema's may.
        escaped = re.sub(r"[:/]", lambda found: f"-{ord(found[0]):X}-", self.name)
        return f"{escaped}.{role}"

    def update_signature(self) -> None:
        """Called once the model is made, and by the model if loading tells it more."""
        signature, example = self.describe(), self.settings.example
        if example is not None:
            try:
                msgspec.convert(example, signature.request)
            except msgspec.ValidationError as error:
                problem = explain(error, signature.request, "it", example)
                path = self.settings.path
                raise ConfigError(f"The example of {path} is wrong: {problem}.") from None
        self.signature = replace(signature, example=example or signature.example)

    def _checked_price(self) -> Price | None:
        """None for a route of any kind that calls a provider, and has no price."""
        prices = self.settings.price
        if prices is None:
            return None if getattr(self.settings, "provider", None) else NO_CHARGE
        counted = ("input",) * self.is_metered + ("output",) * self.generates_tokens
        if problem := prices.problem(counted):
            raise ConfigError(f"The price of {self.settings.path} {problem}.")
        return prices.to_price(self.config.currency)


AnyModel = Model[Any, Any, Any]
