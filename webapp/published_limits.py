"""The limits that the API description states, read from the settings that enforce them."""

from collections.abc import Mapping
from typing import TypedDict

import msgspec

from doorkeep.config.service import Config
from doorkeep.models.contract import AnyModel


class Limit(TypedDict):
    # One that ends in `_ms` or `_bytes` has that unit.
    name: str
    title: str
    value: int


# A limit that is not here is titled after its name.
_TITLES = {
    "rpm": "Requests in any 60 seconds",
    "daily": "Requests a day",
    "tokens": "Tokens a day",
    "rotations_per_day": "Replacements a day",
    "applications_per_hour": "Applications in any hour",
    "applications_per_day": "Applications a day",
    "peer_posts_per_minute": "POSTs in any 60 seconds",
    "peer_posts_per_day": "POSTs a day",
    "peer_gets_per_minute": "GETs in any 60 seconds",
    "headers": "Headers",
    "header_bytes": "One header",
    "target_bytes": "Path and query",
    "json_depth": "Levels of nesting",
    "body_bytes": "Body size",
    "timeout_ms": "Time limit",
    "queue_ms": "Longest wait for a turn",
    "daily_tokens": "Tokens a day, for all callers together",
    "max_tokens": "Tokens in an answer",
    "default_max_tokens": "Tokens in an answer by default, at the model's own path",
    "max_prompt_characters": "Characters in a prompt",
    "max_image_bytes": "Images, together",
    "max_rows": "Rows in a request",
    "max_numbers": "Values in a request",
    "max_inputs": "Texts in a request",
    "max_input_tokens": "Tokens that the model reads at once",
    "max_characters": "Characters in a text",
    "max_windows": "Windows; a text that needs more is refused",
    "max_texts": "Texts in a request",
    "max_batch_windows": "Windows of all those texts together",
    "min_window_size": "Smallest window, in tokens",
    "max_window_size": "Largest window, in tokens",
}


def titled(values: Mapping[str, object]) -> list[Limit]:
    """Those that are set."""
    return [
        Limit(name=name, title=_TITLES.get(name) or _plain(name), value=value)
        for name, value in values.items()
        if type(value) is int
    ]


def _plain(name: str) -> str:
    return name.replace("max_", "most_").replace("_", " ").capitalize()


def of_model(model: AnyModel) -> list[Limit]:
    """Its `limits` in /v1/models, and how long a call may wait and run."""
    listed = msgspec.to_builtins(getattr(model.signature.listing, "limits", {}))
    timeout_ms = getattr(model.settings, "timeout_ms", model.config.limits.timeout_ms)
    return titled({**listed, "timeout_ms": timeout_ms, "queue_ms": model.max_wait_ms})


def of_service(config: Config, *, is_metered: bool) -> dict[str, list[Limit]]:
    """By whom or what they bind. Token budgets bind nobody unless some model `is_metered`."""
    access, limits = config.access, config.limits
    groups: dict[str, dict[str, object]] = {}

    def quotas(rpm: int, daily: int, tokens: int) -> dict[str, object]:
        return {"rpm": rpm, "daily": daily, "tokens": tokens if is_metered else None}

    if access.token is None:
        of_key = quotas(access.rpm, access.daily, access.tokens)
        groups["A key, by default"] = of_key | _pick(access, "rotations_per_day")
    if access.allow_anonymous:
        shared = access.anonymous_rpm, access.anonymous_daily, access.anonymous_tokens
        groups["Callers without a key, together"] = quotas(*shared)
    if config.requests_per_minute:
        groups["All callers together"] = {"rpm": config.requests_per_minute}
    address = _pick(limits, "peer_posts_per_minute", "peer_posts_per_day", "peer_gets_per_minute")
    if access.takes_applications:
        address |= _pick(access, "applications_per_hour", "applications_per_day")
    is_everyone = limits.peer_counts_approved
    groups["An address" if is_everyone else "A caller who is not approved"] = address
    groups["A request"] = _pick(limits, "target_bytes", "headers", "header_bytes", "json_depth")
    return {heading: titled(values) for heading, values in groups.items()}


def _pick(section: object, *names: str) -> dict[str, object]:
    return {name: getattr(section, name) for name in names}
