"""What a text route takes and gives, with that route's own bounds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from doorkeep.config.service import Limits
from doorkeep.models.contract import Signature
from doorkeep.models.encoder.settings import MIN_WINDOW
from doorkeep.models.text.classifier import TextClassifier
from doorkeep.models.text.settings import Activation, TextRoute
from doorkeep.replies import Mode, TextScores

_BYTES_PER_SCORE = 26
_BYTES_PER_RESULT = 400
_CAUTION = (
    "Cut-offs are tuned for short passages, so the labels and summaries of a long text are a guide "
    "to it, not a verdict on it: read the windows."
)


class TextLimits(Struct, kw_only=True):
    min_window_size: int
    max_window_size: int | None
    max_windows: int
    max_characters: int
    max_texts: int
    max_batch_windows: int
    body_bytes: int


class _Listing(Struct, kw_only=True):
    labels: tuple[str, ...] | None
    activation: Activation | None
    thresholds: dict[str, float] | None
    target: bool
    runtime: str | None
    device: str
    precision: str
    window_size: int | None
    overlap: int
    limits: TextLimits


@dataclass(frozen=True, kw_only=True)
class TextSignature(Signature):
    # `request`, with `texts` in place of `text`.
    batch_request: Any


def text_signature(
    route: TextRoute, classifier: TextClassifier | None, name: Callable[[str], str], limits: Limits
) -> TextSignature:
    """`classifier` is None for a model that has not been downloaded yet."""
    listing = _listing(route, classifier, limits)
    scored = "Each window that mentions the target" if route.target_template else "Each window"
    labels = f" for: {', '.join(listing.labels)}" if listing.labels else ""
    return TextSignature(
        summary=f"Score a text with {route.id}",
        description=(
            f"The whole text is cut into windows, and refused if it needs more than "
            f"{route.max_windows}. {scored} gets a score{labels}. `start` and `end` count code "
            f"points. {_CAUTION}"
        ),
        request=_request_type(name("Request"), route, listing.limits, is_batch=False),
        batch_request=_request_type(name("BatchRequest"), route, listing.limits, is_batch=True),
        reply=TextScores,
        example=_example(route),
        listing=listing,
        fingerprint=classifier.loaded.fingerprint if classifier and classifier.loaded else None,
        max_body_bytes=route.body_limit,
    )


def _listing(route: TextRoute, classifier: TextClassifier | None, limits: Limits) -> _Listing:
    card = classifier.card if classifier else None
    loaded = classifier.loaded if classifier else None
    return _Listing(
        labels=card.scorer.labels if card else None,
        activation=card.scorer.activation if card else None,
        thresholds=card.scorer.thresholds_by_label if card else None,
        target=route.target_template is not None,
        runtime=loaded.runtime_name if loaded else None,
        device=route.device,
        precision=loaded.precision if loaded else route.precision,
        window_size=card.window_size if card else None,
        overlap=route.overlap,
        limits=TextLimits(
            min_window_size=MIN_WINDOW,
            max_window_size=card.max_window if card else None,
            max_windows=route.max_windows,
            max_characters=route.max_characters,
            max_texts=_texts_that_fit(route, card.scorer.labels if card else (), limits),
            max_batch_windows=route.max_batch_windows,
            body_bytes=min(route.body_limit, limits.body_bytes),
        ),
    )


def _texts_that_fit(route: TextRoute, labels: tuple[str, ...], limits: Limits) -> int:
    """Half of a reply is left for the texts themselves, and for their further windows."""
    scores = sum(len(msgspec.json.encode(label)) + _BYTES_PER_SCORE for label in labels)
    # Its window, two summaries and two lists of labels.
    per_text = 5 * scores + _BYTES_PER_RESULT
    by_reply, by_values = limits.reply_bytes // 2 // per_text, limits.json_values // 3
    return max(1, min(route.max_texts, by_reply, by_values))


def _request_type(name: str, route: TextRoute, limits: TextLimits, *, is_batch: bool) -> Any:
    max_window = limits.max_window_size
    text: Any = Annotated[str, Meta(min_length=1, max_length=route.max_characters)]
    target: Any = Annotated[
        str,
        Meta(
            min_length=1,
            max_length=route.max_target_characters,
            description="A word or phrase that occurs in the text, in any letter case.",
        ),
    ]
    if is_batch:
        count = Meta(min_length=1, max_length=limits.max_texts)
        text, target = Annotated[list[text], count], target | Annotated[list[target], count]
    mode = Meta(description="Sliding windows overlap; chunks do not.")
    size = Meta(
        ge=MIN_WINDOW,
        le=max_window,
        description="Tokens in a window, with the special tokens and any prefix.",
    )
    overlap = Meta(ge=0, description="Tokens that neighbours share; lowered to half a window.")
    fields: list[Any] = [("texts" if is_batch else "text", text)]
    if route.target_template:
        fields.append(("target", target))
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


def _example(route: TextRoute) -> dict[str, Any]:
    if route.target_template:
        return {"text": "The wind rose, and my hands grew cold.", "target": "hands"}
    return {"text": "Much obliged, my friend"}
