"""The body of a request to a text route, with that route's own bounds."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from doorkeep.config.text import MIN_WINDOW, TextRoute
from doorkeep.models.text.scoring import Mode


def text_body(name: str, route: TextRoute, max_window: int | None) -> Any:
    """`max_window` is None for a model that has not been downloaded yet."""
    text = Meta(min_length=1, max_length=route.max_characters)
    target = Meta(
        min_length=1,
        max_length=route.max_target_characters,
        description="A word or phrase that occurs in the text, in any letter case.",
    )
    mode = Meta(description="Sliding windows overlap; chunks do not.")
    size = Meta(
        ge=MIN_WINDOW,
        le=max_window,
        description="Tokens in a window, with the special tokens and any prefix.",
    )
    overlap = Meta(ge=0, description="Tokens that neighbours share; lowered to half a window.")
    fields: list[Any] = [("text", Annotated[str, text])]
    if route.target_template:
        fields.append(("target", Annotated[str, target]))
    fields += [
        ("mode", Annotated[Mode, mode], "sliding"),
        (
            "window_size",
            Annotated[int, size],
            min(route.window_size, max_window or route.window_size),
        ),
        ("overlap", Annotated[int, overlap], route.overlap),
    ]
    return msgspec.defstruct(name, fields, forbid_unknown_fields=True)


def example_body(route: TextRoute) -> dict[str, Any]:
    if route.example is not None:
        return route.example
    if route.target_template:
        return {"text": "The wind rose, and my hands grew cold.", "target": "hands"}
    return {"text": "Much obliged, my friend"}
