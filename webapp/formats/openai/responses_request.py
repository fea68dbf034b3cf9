"""A request for a response: the fields that are honoured, ignored or refused."""

from typing import Annotated, Literal

from msgspec import Struct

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
    STATELESS,
    UNSUPPORTED,
    AnyObject,
    DirectCallers,
    FunctionType,
    NoItems,
    NotDeferred,
    ToolName,
    Unsupported,
    Verbosity,
)
from doorkeep.webapp.formats.llm.history import History, image_at, invalid, tool
from doorkeep.webapp.formats.openai.call_ids import REASONING_ID, plain_id, reasoning_in
from doorkeep.webapp.formats.openai.common import (
    FormatType,
    ImageDetail,
    OpenAiRequest,
    OpenAiSchema,
    json_output,
)

_PartType = Annotated[
    Literal[
        "input_text", "output_text", "summary_text", "reasoning_text", "refusal", "input_image"
    ],
    rule('a type of text, or "input_image": audio and files are not supported'),
]
_ItemType = Literal[
    "message", "reasoning", "function_call", "function_call_output", "item_reference"
]
_NOT_STORED = "input must hold no item_reference: nothing is stored, so set store to false"
_Summary = Literal["auto", "concise", "detailed"]


class ResponsesPart(Struct):
    type: _PartType
    text: str | None = None
    refusal: str | None = None
    image_url: str | None = None
    detail: ImageDetail | None = None
    file_id: Annotated[None, STATELESS] = None

    def to_part(self) -> Text | Image:
        if self.type == "input_image":
            return image_at(self.image_url, self.detail)
        if (text := self.refusal if self.type == "refusal" else self.text) is None:
            raise invalid(f"a part of input of type {self.type} must have its text")
        return Text(text)


class ResponsesItem(Struct):
    """Other fields are skipped, so that a reply's output can be sent back as it came."""

    type: _ItemType = "message"
    id: str | None = None
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: str | list[ResponsesPart] | None = None
    summary: list[ResponsesPart] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None
    output: str | list[ResponsesPart] | None = None
    namespace: Unsupported = None

    def add_to(self, history: History) -> None:
        match self:
            case ResponsesItem(type="message", role=str(role)):
                history.add(role, _parts(self.content))
            case ResponsesItem(type="reasoning"):
                parts = _parts(self.content or self.summary)
                history.add("assistant", [Reasoning(x.text) for x in parts if isinstance(x, Text)])
            case ResponsesItem(type="function_call", call_id=str(id), name=str(name)):
                call = ToolCall(plain_id(id), name, self.arguments or "")
                history.add_call(call, reasoning_in(id))
            case ResponsesItem(type="function_call_output", call_id=str(id)):
                history.add_result(plain_id(id), _parts(self.output))
            case ResponsesItem(type="item_reference", id=id):
                # What a provider needs of its reasoning comes back in the ID of its call.
                if not (id or "").startswith(REASONING_ID):
                    raise invalid(_NOT_STORED)
            case _:
                raise invalid("input needs a role in a message, and call_id and name in a call")


def _parts(content: str | list[ResponsesPart] | None) -> list[Text | Image]:
    return [Text(content)] if isinstance(content, str) else [x.to_part() for x in content or ()]


class ResponsesTool(Struct, forbid_unknown_fields=True):
    type: FunctionType
    name: ToolName
    description: str | None = None
    parameters: JsonSchema | None = None
    strict: bool | None = None
    allowed_callers: DirectCallers = None
    defer_loading: NotDeferred = None
    output_schema: Annotated[None, HOSTED] = None


class ResponsesToolChoice(Struct):
    type: FunctionType
    name: str


class ResponsesFormat(OpenAiSchema, kw_only=True):
    type: FormatType


class ResponsesText(Struct, forbid_unknown_fields=True):
    format: ResponsesFormat | None = None
    verbosity: Verbosity | None = None


class ResponsesReasoning(Struct, forbid_unknown_fields=True):
    effort: Effort | None = None
    # With either, the reasoning that the provider shows is given as the summary.
    summary: _Summary | None = None
    generate_summary: _Summary | None = None
    context: Literal["auto"] | None = None
    mode: Literal["standard"] | None = None


class ResponsesFields(OpenAiRequest, kw_only=True):
    input: str | list[ResponsesItem]
    instructions: str | None = None
    tools: list[ResponsesTool] | None = None
    tool_choice: Literal["none", "auto", "required"] | ResponsesToolChoice | None = None
    text: ResponsesText | None = None
    reasoning: ResponsesReasoning | None = None

    # Accepted, and never passed on. A prompt that is too long is refused either way.
    truncation: Literal["auto", "disabled"] | None = None
    include: list[Literal["reasoning.encrypted_content"]] | None = None
    client_metadata: AnyObject | None = None
    # It counts the calls of hosted tools alone.
    max_tool_calls: int | None = None

    # Accepted only with a value that asks for nothing.
    previous_response_id: Annotated[None, STATELESS] = None
    conversation: Annotated[None, STATELESS] = None
    prompt: Annotated[None, STATELESS] = None
    background: Annotated[Literal[False] | None, UNSUPPORTED] = None
    context_management: Annotated[NoItems | None, UNSUPPORTED] = None

    def to_prompt(self, max_tokens: int | None) -> Prompt:
        history = History("input")
        history.add("system", [Text(self.instructions or "")])
        if isinstance(self.input, str):
            history.add("user", [Text(self.input)])
        else:
            for item in self.input:
                item.add_to(history)
        tools = [tool(t.name, t.description, t.parameters, t.strict) for t in self.tools or ()]
        return history.prompt(max_tokens, tools, self._options())

    @property
    def wants_summary(self) -> bool:
        return bool(self.reasoning and (self.reasoning.summary or self.reasoning.generate_summary))

    def _options(self) -> Options:
        choice, text = self.tool_choice, self.text or ResponsesText()
        output = text.format
        return Options(
            temperature=self.temperature,
            top_p=self.top_p,
            verbosity=text.verbosity,
            tool_choice=(
                NamedTool(choice.name)
                if isinstance(choice, ResponsesToolChoice)
                else (None if choice == "auto" else choice)
            ),
            parallel_tool_calls=False if self.parallel_tool_calls is False else None,
            response_format=json_output(output.type, output, "text.format") if output else None,
            reasoning_effort=self.reasoning.effort if self.reasoning else None,
        )
