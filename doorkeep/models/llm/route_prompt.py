"""From what a caller asked to what one route's provider gets."""

from msgspec.structs import replace

from doorkeep.errors import RequestError
from doorkeep.models.llm.assembly import alternating
from doorkeep.models.llm.exchange import Message, Part, Prompt, Reasoning
from doorkeep.models.llm.providers.base import Provider
from doorkeep.models.llm.settings import LlmRoute
from doorkeep.models.llm.tokens import PromptSize


def check_limits(prompt: Prompt, route: LlmRoute) -> None:
    if (prompt.max_tokens or 0) > route.max_tokens:
        raise _invalid(f"max_tokens must be a whole number from 1 to {route.max_tokens}")
    size = PromptSize(prompt)
    if size.characters > (most := route.max_prompt_characters):
        raise _invalid(f"messages must hold at most {most} characters in all, with any tools")
    if not size.images:
        return
    if not route.max_image_bytes:
        raise _invalid("images must be left out: the owner has not turned them on for this model")
    if (
        sum(len(image.base64.rstrip("=")) * 3 // 4 for image in prompt.images)
        > route.max_image_bytes
    ):
        raise _invalid(f"images must be at most {route.max_image_bytes} bytes in all")


def for_route(prompt: Prompt, route: LlmRoute, provider: type[Provider]) -> Prompt:
    """Most providers take one system prompt, so the route's own is put in front of the caller's."""
    if route.drop:
        prompt = _without_dropped(prompt, route)
    if route.system:
        prompt = replace(prompt, system="\n\n".join(filter(None, (route.system, prompt.system))))
    if Reasoning in map(type, prompt.parts):
        turns = alternating(_with_own_reasoning(turn, provider) for turn in prompt.turns)
        prompt = replace(prompt, turns=turns)
    return prompt


def _without_dropped(prompt: Prompt, route: LlmRoute) -> Prompt:
    options, tools = prompt.options, prompt.tools
    if "strict" in route.drop:
        tools = tuple(replace(tool, strict=False) for tool in tools)
        if output := options.response_format:
            options = replace(options, response_format=replace(output, strict=False))
    options = replace(options, **dict.fromkeys(route.drop.intersection(options.given)))
    return replace(prompt, options=options, tools=tools)


def _with_own_reasoning(turn: Message, provider: type[Provider]) -> Message:
    """Reasoning is a model's note to itself: another provider would refuse it, or misread it."""
    if turn.role == "user":
        return turn
    parts: list[Part] = [
        part
        for part in turn.parts
        if not isinstance(part, Reasoning) or part.source in provider.reasoning_sources
    ]
    has_said_something = any(not isinstance(part, Reasoning) for part in parts)
    return Message(turn.role, tuple(parts) if has_said_something else ())


def _invalid(message: str) -> RequestError:
    return RequestError("invalid_input", message)
