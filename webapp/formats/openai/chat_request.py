"""OpenAI's chat request: the fields that are honoured, ignored or refused."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from doorkeep.models.llm.exchange import (
    Effort,
    Image,
    JsonSchema,
    NamedTool,
    Options,
    Prompt,
    Reasoning,
    Text,
    ToolCall,
)
from doorkeep.validation import rule
from doorkeep.webapp.formats.llm.fields import (
    HOSTED,
    UNSUPPORTED,
    AnyObject,
    FunctionType,
    NoItems,
    Stop,
    ToolName,
    TopK,
    Unsupported,
    Verbosity,
)
from doorkeep.webapp.formats.llm.history import History, image_at, invalid, tool
from doorkeep.webapp.formats.openai.call_ids import plain_id, reasoning_in
from doorkeep.webapp.formats.openai.common import (
    FormatType,
    ImageDetail,
    OpenAiRequest,
    OpenAiSchema,
    json_output,
)

_USE_TOOLS = rule("left out: use tools and tool_calls")
_ONE_ANSWER = rule("1: a call gives one answer")
_PartType = Annotated[
    Literal["text", "refusal", "image_url"],
    rule('"text", "refusal" or "image_url": audio and files are not supported'),
]
_Penalty = Annotated[float, Meta(ge=-2, le=2)]


class ChatImage(Struct):
    url: str
    detail: ImageDetail | None = None


class ChatPart(Struct):
    type: _PartType
    text: str | None = None
    refusal: str | None = None
    image_url: ChatImage | str | None = None

    def to_part(self) -> Text | Image:
        if self.type == "image_url":
            source = self.image_url
            if isinstance(source, ChatImage):
                return image_at(source.url, source.detail)
            return image_at(source, None)
        if (text := self.text if self.type == "text" else self.refusal) is None:
            raise invalid(f"a {self.type} part of messages must have {self.type}")
        return Text(text)


class ChatFunctionCall(Struct):
    name: str
    arguments: str


class ChatToolCall(Struct, kw_only=True):
    id: str
    type: FunctionType = "function"
    function: ChatFunctionCall


class ChatMessage(Struct):
    """Other fields are skipped, so that a reply's message can be sent back as it came."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[ChatPart] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[ChatToolCall] | None = None
    tool_call_id: str = ""
    function_call: Annotated[None, _USE_TOOLS] = None
    audio: Unsupported = None
    images: Annotated[NoItems | None, rule("left out: send image_url parts in content")] = None

    def add_to(self, history: History) -> None:
        content = self.content or self.refusal or ""
        parts = [Text(content)] if isinstance(content, str) else [x.to_part() for x in content]
        if self.tool_calls and self.role != "assistant":
            raise invalid("messages may hold tool_calls only from the assistant")
        if self.role == "tool":
            history.add_result(plain_id(self.tool_call_id), parts)
            return
        if self.role == "assistant" and self.reasoning_content:
            history.add(self.role, [Reasoning(self.reasoning_content)])
        history.add(self.role, parts)
        for call in self.tool_calls or ():
            made = ToolCall(plain_id(call.id), call.function.name, call.function.arguments)
            history.add_call(made, reasoning_in(call.id))


class ChatFunction(Struct, forbid_unknown_fields=True):
    name: ToolName
    description: str | None = None
    parameters: JsonSchema | None = None
    strict: bool | None = None


class ChatTool(Struct):
    type: FunctionType
    function: ChatFunction


class ChatFunctionName(Struct):
    name: str


class ChatToolChoice(Struct):
    type: Literal["function"]
    function: ChatFunctionName


class ChatResponseFormat(Struct, forbid_unknown_fields=True):
    type: FormatType
    json_schema: OpenAiSchema | None = None


class ChatFields(OpenAiRequest, kw_only=True):
    messages: Annotated[list[ChatMessage], Meta(min_length=1)]
    tools: list[ChatTool] | None = None
    tool_choice: Literal["none", "auto", "required"] | ChatToolChoice | None = None
    response_format: ChatResponseFormat | None = None
    reasoning_effort: Effort | None = None
    verbosity: Verbosity | None = None
    top_k: TopK | None = None
    stop: Stop | Annotated[list[Stop], Meta(max_length=4)] | None = None
    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None
    presence_penalty: _Penalty | None = None
    frequency_penalty: _Penalty | None = None

    # Accepted only with a value that asks for nothing.
    n: Annotated[Literal[1] | None, _ONE_ANSWER] = None
    best_of: Annotated[Literal[1] | None, _ONE_ANSWER] = None
    functions: Annotated[NoItems | None, _USE_TOOLS] = None
    function_call: Annotated[Literal["none", "auto"] | None, _USE_TOOLS] = None
    web_search_options: Annotated[None, HOSTED] = None
    modalities: list[Literal["text"]] | None = None
    audio: Unsupported = None
    logprobs: Annotated[Literal[False] | None, UNSUPPORTED] = None
    logit_bias: Annotated[Annotated[AnyObject, Meta(max_length=0)] | None, UNSUPPORTED] = None
    prediction: Unsupported = None

    def to_prompt(self, max_tokens: int | None) -> Prompt:
        history = History("messages")
        for message in self.messages:
            message.add_to(history)
        functions = [each.function for each in self.tools or ()]
        tools = [tool(f.name, f.description, f.parameters, f.strict) for f in functions]
        return history.prompt(max_tokens, tools, self._options())

    def _options(self) -> Options:
        choice, output = self.tool_choice, self.response_format
        return Options(
            temperature=self.temperature,
            top_p=self.top_p,
            top_k=self.top_k,
            stop=[self.stop] if isinstance(self.stop, str) else self.stop,
            seed=self.seed,
            presence_penalty=self.presence_penalty,
            frequency_penalty=self.frequency_penalty,
            verbosity=self.verbosity,
            tool_choice=(
                NamedTool(choice.function.name)
                if isinstance(choice, ChatToolChoice)
                else (None if choice == "auto" else choice)
            ),
            parallel_tool_calls=False if self.parallel_tool_calls is False else None,
            response_format=(
                json_output(output.type, output.json_schema, "response_format.json_schema")
                if output
                else None
            ),
            reasoning_effort=self.reasoning_effort,
        )
