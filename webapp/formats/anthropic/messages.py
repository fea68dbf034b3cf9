"""Anthropic's Messages, and counting the tokens of one."""

from typing import Any, ClassVar

from msgspec import Struct

from doorkeep.models.llm.exchange import Answer, Prompt
from doorkeep.webapp.formats.anthropic.errors import ANTHROPIC
from doorkeep.webapp.formats.anthropic.reply import MessageReply, MessageWriter, message
from doorkeep.webapp.formats.anthropic.request import MessagesFields
from doorkeep.webapp.formats.llm.adapter import SAMPLE_MESSAGES, LlmAdapter
from doorkeep.webapp.request_state import RequestState


class MessagesAdapter(LlmAdapter):
    format = ANTHROPIC
    request_type = MessagesFields
    limit_fields = ("max_tokens",)
    reply_type = MessageReply
    writer = MessageWriter
    summary = "Create a message, in Anthropic's format"
    example: ClassVar[dict[str, Any]] = {"messages": SAMPLE_MESSAGES}

    def encode(self, request: RequestState, output: Answer) -> MessageReply:
        return message(request, output)


class TokenEstimate(Struct):
    """No provider is asked."""

    input_tokens: int
    estimated: bool


class CountAdapter(LlmAdapter):
    format = ANTHROPIC
    runs_model = False
    request_type = MessagesFields
    limit_fields = ("max_tokens",)
    reply_type = TokenEstimate
    writer = None
    summary = "Estimate a message's input tokens, in Anthropic's format"
    example = MessagesAdapter.example

    def encode(self, request: RequestState, output: Prompt) -> TokenEstimate:
        return TokenEstimate(self.by_name[request.route].estimate_tokens(output), estimated=True)
