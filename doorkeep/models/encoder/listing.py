"""What embedding and reranking routes say of their limits."""

from typing import Any

from msgspec import Struct

from doorkeep.config.service import Limits
from doorkeep.models.encoder.settings import BatchRoute


class BatchLimits(Struct, kw_only=True):
    max_inputs: int
    # Of one input, with the special tokens and any prompt or query. None if it is not known.
    max_input_tokens: int | None
    max_characters: int
    body_bytes: int
    daily_tokens: int | None


def batch_limits(route: BatchRoute, max_length: int | None) -> BatchLimits:
    return BatchLimits(
        max_inputs=route.max_inputs,
        max_input_tokens=max_length,
        max_characters=route.max_characters,
        body_bytes=route.max_body_bytes,
        daily_tokens=route.daily_tokens,
    )


def body_bounds(route: BatchRoute, limits: Limits) -> dict[str, Any]:
    """For a `Signature`. The route's bound takes the place of the service's."""
    extra = max(0, route.max_body_bytes - limits.body_bytes)
    return {"max_body_bytes": route.max_body_bytes, "extra_body_bytes": extra}
