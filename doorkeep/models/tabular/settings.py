"""The `[[classifier]]` table."""

from typing import Annotated

from msgspec import Meta

from doorkeep.config.section import Route, Text


class ClassifierRoute(Route, frozen=True, kw_only=True):
    checkpoint: Text
    max_rows: Annotated[int, Meta(ge=1, le=4096)] = 256
