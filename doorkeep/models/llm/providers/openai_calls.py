"""Tool calls in an OpenAI stream, where the pieces of several calls may be interleaved."""

from collections import deque
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from doorkeep.models.llm.exchange import Arguments, Piece, Reasoning, ToolCall
from doorkeep.models.llm.providers.base import is_json_object, new_call_id

# The source of a signature from Gemini's OpenAI endpoint.
GOOGLE_SIGNATURE = "extra_content"


class _Function(Struct):
    name: str | None = None
    arguments: str | dict[str, object] | None = None


class _Google(Struct):
    thought_signature: str | None = None


class _Extra(Struct):
    google: _Google | None = None


class CallDelta(Struct):
    """A whole call, or a piece of one."""

    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: _Extra | None = None


@dataclass
class _Call:
    id: str | None
    name: str = ""
    signature: str = ""
    arguments: list[str] = field(default_factory=list)
    # How many pieces of `arguments` have been passed on. None until the call itself has been.
    passed_on: int | None = None
    is_closed: bool = False


class CallSequencer:
    """Passes calls on one at a time. The next begins once the arguments before it are complete."""

    def __init__(self) -> None:
        self._by_index: dict[int | None, _Call] = {}
        self._open: deque[_Call] = deque()

    @property
    def is_open(self) -> bool:
        return bool(self._open)

    @property
    def withheld(self) -> str:
        calls = list(self._open)
        return "".join(text for call in calls for text in call.arguments[call.passed_on :])

    def add(self, delta: CallDelta) -> None:
        call, function = self._call_of(delta), delta.function or _Function()
        arguments = function.arguments
        if isinstance(arguments, dict):
            arguments = msgspec.json.encode(arguments).decode()
        if call.is_closed and arguments and not arguments.isspace():
            raise msgspec.DecodeError("arguments after their end")
        call.name = call.name or function.name or ""
        call.arguments += [arguments] if arguments else []
        if delta.extra_content and delta.extra_content.google:
            call.signature = delta.extra_content.google.thought_signature or call.signature

    def _call_of(self, delta: CallDelta) -> _Call:
        """Some servers give every call the same index, or none."""
        call = self._by_index.get(delta.index)
        is_named = bool(delta.function and delta.function.name)
        if call is None or (is_named and delta.id and call.id and delta.id != call.id):
            call = self._by_index[delta.index] = _Call(delta.id)
            self._open.append(call)
        return call

    def take(self, *, to_the_end: bool) -> list[Piece]:
        pieces: list[Piece] = []
        while self._open and (to_the_end or self._open[0].name):
            call = self._open[0]
            has_grown = call.passed_on != len(call.arguments)
            is_done = to_the_end or (len(self._open) > 1 and _is_complete(call))
            if is_done and not call.arguments:
                call.arguments.append("{}")
            pieces += _news_of(call) if has_grown or is_done else []
            if not is_done:
                break
            self._open.popleft().is_closed = True
        return pieces


def _is_complete(call: _Call) -> bool:
    pieces = call.arguments
    return bool(pieces) and pieces[-1].rstrip().endswith("}") and is_json_object("".join(pieces))


def _news_of(call: _Call) -> list[Piece]:
    if not call.name:
        raise msgspec.DecodeError("a tool call without a name")
    text, is_new = "".join(call.arguments[call.passed_on :]), call.passed_on is None
    call.passed_on = len(call.arguments)
    if not is_new:
        return [Arguments(text)] if text else []
    signed: list[Piece] = [Reasoning("", GOOGLE_SIGNATURE, call.signature)]
    start = ToolCall(call.id or new_call_id(), call.name, text)
    return [*signed, start] if call.signature else [start]
