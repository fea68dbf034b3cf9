"""OpenAI's chat request: the fields that are honoured, ignored or refused."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from doorkeep.errors import RequestError
from doorkeep.models.llm.exchange import SAMPLING_OPTIONS, Message, Prompt
from doorkeep.models.llm.model import LlmModel, Temperature
from doorkeep.validation import rule

_NO_TOOLS = rule("left out: tools are not supported")
_TEXT_ONLY = rule("left out: only text is supported")
_UNSUPPORTED = rule("left out: it is not supported")
_ONE_ANSWER = rule("1: a call gives one answer")

_NoItems = Annotated[list[Any], Meta(max_length=0)]
_NoEntries = Annotated[dict[str, Any], Meta(max_length=0)]
_Tokens = Annotated[int, Meta(ge=1)]
_Penalty = Annotated[float, Meta(ge=-2, le=2)]
_Stop = Annotated[str, Meta(min_length=1, max_length=256)]

# Clients send these unasked, and some models refuse the option whatever its value.
_WITHOUT_EFFECT = {"top_p": 1, "presence_penalty": 0, "frequency_penalty": 0, "stop": []}


class ChatTextPart(Struct):
    type: Annotated[Literal["text"], rule('"text": images, audio and files are not supported')]
    text: str


class ChatMessage(Struct):
    """Other fields are skipped, so that a reply's message can be sent back as it came."""

    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[ChatTextPart] | None = None
    tool_calls: Annotated[_NoItems | None, _NO_TOOLS] = None
    function_call: Annotated[None, _NO_TOOLS] = None
    audio: Annotated[None, _TEXT_ONLY] = None
    images: Annotated[_NoItems | None, _TEXT_ONLY] = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content)
        return self.content or ""


class ChatStreamOptions(Struct):
    include_usage: bool | None = None


class ChatResponseFormat(Struct):
    type: Annotated[Literal["text"], rule('"text": JSON mode is not supported')]


class BaseChatRequest(Struct, forbid_unknown_fields=True, kw_only=True):
    model: str
    messages: Annotated[list[ChatMessage], Meta(min_length=1)]
    max_tokens: _Tokens | None = None
    max_completion_tokens: _Tokens | None = None
    stream: bool | None = None
    stream_options: ChatStreamOptions | None = None
    temperature: Temperature | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    stop: _Stop | Annotated[list[_Stop], Meta(max_length=4)] | None = None
    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None
    presence_penalty: _Penalty | None = None
    frequency_penalty: _Penalty | None = None

    # Accepted, and never passed on.
    user: str | None = None
    safety_identifier: str | None = None
    metadata: dict[str, Any] | None = None
    store: bool | None = None
    service_tier: str | None = None
    prompt_cache_key: str | None = None
    prompt_cache_retention: str | None = None
    parallel_tool_calls: bool | None = None

    # Accepted only with a value that asks for nothing.
    n: Annotated[Literal[1] | None, _ONE_ANSWER] = None
    best_of: Annotated[Literal[1] | None, _ONE_ANSWER] = None
    tools: Annotated[_NoItems | None, _NO_TOOLS] = None
    tool_choice: Annotated[Literal["none", "auto"] | None, _NO_TOOLS] = None
    functions: Annotated[_NoItems | None, _NO_TOOLS] = None
    function_call: Annotated[Literal["none", "auto"] | None, _NO_TOOLS] = None
    web_search_options: Annotated[None, _NO_TOOLS] = None
    response_format: ChatResponseFormat | None = None
    modalities: list[Literal["text"]] | None = None
    audio: Annotated[None, _TEXT_ONLY] = None
    logprobs: Annotated[Literal[False] | None, _UNSUPPORTED] = None
    top_logprobs: Annotated[Literal[0] | None, _UNSUPPORTED] = None
    logit_bias: Annotated[_NoEntries | None, _UNSUPPORTED] = None
    prediction: Annotated[None, _UNSUPPORTED] = None
    reasoning_effort: Annotated[None, _UNSUPPORTED] = None
    verbosity: Annotated[None, _UNSUPPORTED] = None
    top_k: Annotated[None, _UNSUPPORTED] = None

    def prompt_for(self, model: LlmModel) -> Prompt:
        """Most providers take one system prompt, so all are joined, with the route's own first."""
        systems, turns = [model.settings.system or ""], []
        for message in self.messages:
            if message.role == "system" or message.role == "developer":
                systems.append(message.text)
            elif text := message.text:
                turns.append(Message(message.role, text))
        if not any(turn.role == "user" for turn in turns):
            raise RequestError(
                "invalid_input", "messages must include a user message with some text"
            )
        most = model.settings.max_prompt_characters
        if sum(map(len, [*systems[1:], *(turn.content for turn in turns)])) > most:
            raise RequestError(
                "invalid_input", f"messages must hold at most {most} characters in all"
            )
        return Prompt(
            turns=tuple(turns),
            max_tokens=self._output_limit(model),
            system="\n\n".join(filter(None, systems)) or None,
            sampling=self._sampling(),
        )

    def _output_limit(self, model: LlmModel) -> int:
        ceiling = model.settings.max_tokens
        asked = {"max_tokens": self.max_tokens, "max_completion_tokens": self.max_completion_tokens}
        for name, tokens in asked.items():
            if tokens and tokens > ceiling:
                raise RequestError(
                    "invalid_input", f"{name} must be a whole number from 1 to {ceiling}"
                )
        return min(filter(None, asked.values()), default=model.default_max_tokens)

    def _sampling(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in SAMPLING_OPTIONS}
        if isinstance(self.stop, str):
            given["stop"] = [self.stop]
        return {
            name: value
            for name, value in given.items()
            if value not in (None, _WITHOUT_EFFECT.get(name))
        }
