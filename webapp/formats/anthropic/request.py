"""Anthropic's request: the fields that are honoured, ignored or refused."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from doorkeep.models.llm.exchange import (
    Image,
    JsonOutput,
    JsonSchema,
    NamedTool,
    Options,
    Prompt,
    Reasoning,
    Text,
    Thinking,
    Tool,
    ToolCall,
)
from doorkeep.models.llm.providers.anthropic import REDACTED_THINKING
from doorkeep.validation import rule
from doorkeep.webapp.formats.anthropic.errors import ThreadRefused
from doorkeep.webapp.formats.anthropic.signatures import signed_reasoning
from doorkeep.webapp.formats.llm.adapter import LlmRequest
from doorkeep.webapp.formats.llm.fields import (
    HOSTED,
    UNSUPPORTED,
    AnyObject,
    DirectCallers,
    NoItems,
    NotDeferred,
    Probability,
    Stop,
    ToolName,
    TopK,
    Unsupported,
)
from doorkeep.webapp.formats.llm.history import History, image, invalid, tool


class _Block(Struct, tag_field="type"):
    """Other fields are skipped, so that a reply's content can be sent back as it came."""


class TextBlock(_Block, tag="text"):
    text: str


class ImageSource(Struct):
    type: Annotated[Literal["base64"], rule('"base64": no address or file is fetched')]
    media_type: str
    data: str


class ImageBlock(_Block, tag="image"):
    source: ImageSource
    transformations: Unsupported = None


class ThinkingBlock(_Block, tag="thinking"):
    thinking: str
    signature: str | None = None


class RedactedThinkingBlock(_Block, tag="redacted_thinking"):
    data: str


class ToolUseBlock(_Block, tag="tool_use"):
    id: str
    name: str
    input: AnyObject


class ToolResultBlock(_Block, tag="tool_result"):
    tool_use_id: str
    content: str | list[TextBlock | ImageBlock] | None = None
    is_error: bool | None = None


ReplyBlock = TextBlock | ThinkingBlock | RedactedThinkingBlock | ToolUseBlock
Block = ReplyBlock | ImageBlock | ToolResultBlock
AnyBlock = TypeVar("AnyBlock", bound=_Block)


class MessagesTurn(Struct):
    role: Literal["user", "assistant", "system"]
    content: str | list[Block]

    def add_to(self, history: History) -> None:
        for block in _blocks(self.content):
            match self.role, block:
                case _, TextBlock() | ImageBlock():
                    history.add(self.role, [_part(block)])
                case "assistant", ThinkingBlock(text, signature):
                    history.add(self.role, [signed_reasoning(text, signature or "")])
                case "assistant", RedactedThinkingBlock(data):
                    history.add(self.role, [Reasoning("", REDACTED_THINKING, data)])
                case "assistant", ToolUseBlock(id, name, arguments):
                    history.add_call(ToolCall(id, name, msgspec.json.encode(arguments).decode()))
                case "user", ToolResultBlock(id, content, is_error):
                    parts = [_part(each) for each in _blocks(content or [])]
                    history.add_result(id, parts, is_error=bool(is_error))
                case _:
                    raise invalid(
                        "messages may hold tool_use and thinking only from the assistant, "
                        "and tool_result only from the user"
                    )


def _blocks(content: str | list[AnyBlock]) -> Sequence[AnyBlock | TextBlock]:
    return [TextBlock(content)] if isinstance(content, str) else content


def _part(block: TextBlock | ImageBlock) -> Text | Image:
    if isinstance(block, TextBlock):
        return Text(block.text)
    return image(block.source.media_type, block.source.data)


class MessagesTool(Struct, forbid_unknown_fields=True):
    name: ToolName
    input_schema: JsonSchema
    type: Annotated[Literal["custom"] | None, HOSTED] = None
    description: str | None = None
    strict: bool | None = None
    input_examples: list[AnyObject] | None = None
    cache_control: AnyObject | None = None
    eager_input_streaming: bool | None = None
    allowed_callers: DirectCallers = None
    defer_loading: NotDeferred = None

    def to_tool(self) -> Tool:
        examples = {"examples": self.input_examples} if self.input_examples else {}
        return tool(self.name, self.description, {**self.input_schema, **examples}, self.strict)


class MessagesToolChoice(Struct, forbid_unknown_fields=True):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool | None = None

    def to_choice(self) -> Literal["none", "required"] | NamedTool | None:
        if self.type == "tool":
            return NamedTool(self.name)
        return "required" if self.type == "any" else "none" if self.type == "none" else None


class MessagesFormat(Struct, forbid_unknown_fields=True):
    type: Literal["json_schema"]
    schema: Annotated[JsonSchema, Meta(min_length=1)]


class MessagesOutputConfig(Struct, forbid_unknown_fields=True):
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    format: MessagesFormat | None = None


class MessagesEdit(Struct, forbid_unknown_fields=True):
    """The one edit that asks for nothing."""

    type: Annotated[Literal["clear_thinking_20251015"], UNSUPPORTED]
    keep: Literal["all"]


class MessagesContext(Struct, forbid_unknown_fields=True):
    edits: list[MessagesEdit] = []


class MessagesFields(LlmRequest, kw_only=True):
    messages: Annotated[list[MessagesTurn], Meta(min_length=1)]
    system: str | list[TextBlock] | None = None
    tools: list[MessagesTool] | None = None
    tool_choice: MessagesToolChoice | None = None
    thinking: Thinking | None = None
    output_config: MessagesOutputConfig | None = None
    # The earlier name of output_config.format.
    output_format: MessagesFormat | None = None
    temperature: Probability | None = None
    top_p: Probability | None = None
    top_k: TopK | None = None
    stop_sequences: Annotated[list[Stop], Meta(max_length=16)] | None = None

    # Accepted, and never passed on.
    metadata: AnyObject | None = None
    service_tier: str | None = None
    cache_control: AnyObject | None = None

    # Accepted only with a value that asks for nothing.
    context_management: MessagesContext | None = None
    speed: Annotated[Literal["standard"] | None, UNSUPPORTED] = None
    mcp_servers: Annotated[NoItems | None, HOSTED] = None
    container: Annotated[None, HOSTED] = None
    inference_geo: Unsupported = None
    diagnostics: Unsupported = None
    thread: AnyObject | None = None

    def to_prompt(self, max_tokens: int | None) -> Prompt:
        if self.thread is not None:
            raise ThreadRefused
        history = History("messages")
        history.add("system", [_part(block) for block in _blocks(self.system or [])])
        for turn in self.messages:
            turn.add_to(history)
        tools = [each.to_tool() for each in self.tools or ()]
        return history.prompt(max_tokens, tools, self._options())

    def _options(self) -> Options:
        choice = self.tool_choice or MessagesToolChoice()
        config = self.output_config or MessagesOutputConfig()
        output = config.format or self.output_format
        return Options(
            temperature=self.temperature,
            top_p=self.top_p,
            top_k=self.top_k,
            stop=self.stop_sequences,
            tool_choice=choice.to_choice(),
            parallel_tool_calls=False if choice.disable_parallel_tool_use else None,
            response_format=JsonOutput(output.schema) if output else None,
            thinking=self.thinking,
            effort=config.effort,
        )
