"""What all settings tables, and all route tables, have in common."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from doorkeep.config.prices import Prices
from doorkeep.validation import rule

Text = Annotated[str, Meta(min_length=1, max_length=4096)]
Milliseconds = Annotated[int, Meta(ge=1, le=600_000)]
RoutePath = Annotated[
    str,
    Meta(pattern=r"^(/[A-Za-z0-9_-]+)+\Z", max_length=128),
    rule("a path such as /v1/predict: up to 128 letters, digits, '_', '-' and single '/'"),
]
RouteName = Annotated[
    str,
    Meta(pattern=r"^[A-Za-z0-9_-][A-Za-z0-9_.:/-]{0,127}\Z"),
    rule("up to 128 letters, digits, '_' and '-', and after the first also '.', ':' and '/'"),
]
SecretReference = Annotated[
    str,
    Meta(pattern=r"^(env:[A-Za-z_]\w*|file:[^\x00]+|stored:[A-Za-z0-9_-]{1,64})\Z"),
    rule("a reference to a secret (env:NAME, file:PATH or stored:NAME), never the secret itself"),
]


class Section(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A table of settings. `__post_init__` raises `Invalid` for rules that types cannot state."""


class Route(Section, frozen=True, kw_only=True):
    path: RoutePath
    name: RouteName | None = None
    # A request body for the API description and the playground.
    example: dict[str, Any] | None = None
    price: Prices | None = None

    @property
    def id(self) -> str:
        return self.name or self.path.rpartition("/")[2]
