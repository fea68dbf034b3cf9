"""Building a prompt from a caller's conversation, whichever format it came in."""

import binascii
import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from doorkeep.errors import RequestError
from doorkeep.models.llm.exchange import (
    Image,
    JsonSchema,
    Message,
    NamedTool,
    Options,
    Part,
    Prompt,
    Reasoning,
    Role,
    Text,
    Tool,
    ToolCall,
    ToolResult,
)

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_DATA_URL = re.compile(r"data:([\w/+.-]{1,40});base64,")

# Clients send these unasked, and some models refuse the option whatever its value.
_WITHOUT_EFFECT = {
    "top_p": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "stop": [],
    "verbosity": "medium",
}


class History:
    """Neighbours of one role become one turn, and all system messages become one."""

    def __init__(self, field: str) -> None:
        self._field = field
        self._systems: list[str] = []
        self._turns: list[tuple[Role, list[Part]]] = []
        self._names_of_calls: dict[str, str] = {}

    def add(self, role: str, parts: Sequence[Text | Image | Reasoning]) -> None:
        kept: list[Part] = []
        for part in parts:
            if role != "user" and type(part) is Image:
                raise invalid(f"{self._field} may hold images only from the user or a tool")
            if type(part) is not Text or part.text:
                kept.append(part)
        if role in ("system", "developer"):
            self._systems.append(_joined_text(parts))
        elif kept:
            self._turn("user" if role == "user" else "assistant").extend(kept)

    def add_call(self, call: ToolCall, reasoning: Sequence[Reasoning] = ()) -> None:
        """`reasoning` led up to the call. It replaces any copy that has lost its signature."""
        turn, earlier = self._turn("assistant"), list[Part]()
        while reasoning and turn and not isinstance(turn[-1], ToolCall):
            earlier.append(turn.pop())
        turn += reasoning
        turn += [part for part in reversed(earlier) if not isinstance(part, Reasoning)]
        turn.append(replace(call, arguments=call.arguments or "{}"))
        self._names_of_calls[call.id] = call.name

    def add_result(
        self, call_id: str, parts: Sequence[Text | Image], *, is_error: bool = False
    ) -> None:
        if (name := self._names_of_calls.get(call_id)) is None:
            raise invalid(f"{self._field} must hold the tool call that each result answers")
        images = tuple(part for part in parts if isinstance(part, Image))
        self._turn("user").append(ToolResult(call_id, name, _joined_text(parts), images, is_error))

    def prompt(self, max_tokens: int | None, tools: Sequence[Tool], options: Options) -> Prompt:
        if not any(role == "user" for role, _ in self._turns):
            raise invalid(f"{self._field} must include a user message with some text")
        return Prompt(
            turns=tuple([Message(role, tuple(parts)) for role, parts in self._turns]),
            max_tokens=max_tokens,
            system="\n\n".join(filter(None, self._systems)),
            tools=tuple(tools),
            options=_effective(options, tools),
        )

    def _turn(self, role: Role) -> list[Part]:
        if not self._turns or self._turns[-1][0] != role:
            self._turns.append((role, []))
        return self._turns[-1][1]


def invalid(message: str) -> RequestError:
    return RequestError("invalid_input", message)


def tool(
    name: str, description: str | None, schema: JsonSchema | None, strict: bool | None
) -> Tool:
    schema = schema or {"type": "object", "properties": {}}
    return Tool(name, description or "", schema, bool(strict))


def image(media_type: str | None, data: str, detail: str | None = None) -> Image:
    if media_type not in _IMAGE_TYPES:
        raise invalid(f"an image's media type must be one of {', '.join(_IMAGE_TYPES)}")
    try:
        is_valid = bool(binascii.a2b_base64(data, strict_mode=True))
    except ValueError:
        is_valid = False
    if not is_valid:
        raise invalid("an image's data must be base64")
    return Image(media_type, data, None if detail == "auto" else detail)


def image_at(url: str | None, detail: str | None) -> Image:
    if not (url and (start := _DATA_URL.match(url))):
        raise invalid("image_url must be a base64 data: URL, since no other address is fetched")
    return image(start[1], url[start.end() :], detail)


def _joined_text(parts: Iterable[Part]) -> str:
    return "\n".join([part.text for part in parts if isinstance(part, Text)])


def _effective(options: Options, tools: Sequence[Tool]) -> Options:
    idle = [name for name, value in _WITHOUT_EFFECT.items() if getattr(options, name) == value]
    choice, names = options.tool_choice, {tool.name for tool in tools}
    if len(names) < len(tools):
        raise invalid("tools must each have a name of their own")
    if choice == "required" and not tools:
        raise invalid("tool_choice needs at least one of tools to choose from")
    if isinstance(choice, NamedTool) and choice.name not in names:
        raise invalid("tool_choice must name one of tools")
    if not tools:
        idle += ["tool_choice", "parallel_tool_calls"]
    return replace(options, **dict.fromkeys(idle))
