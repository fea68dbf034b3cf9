"""Chat Completions."""

from typing import Any, ClassVar

from doorkeep.models.llm.exchange import Answer
from doorkeep.webapp.formats.llm.adapter import SAMPLE_MESSAGES, LlmAdapter
from doorkeep.webapp.formats.openai.chat_reply import ChatCompletion, ChunkWriter, completion
from doorkeep.webapp.formats.openai.chat_request import ChatFields
from doorkeep.webapp.formats.openai.errors import OPENAI
from doorkeep.webapp.request_state import RequestState


class ChatAdapter(LlmAdapter):
    format = OPENAI
    request_type = ChatFields
    limit_fields = ("max_tokens", "max_completion_tokens")
    reply_type = ChatCompletion
    writer = ChunkWriter
    summary = "Chat, in OpenAI's format"
    example: ClassVar[dict[str, Any]] = {"messages": SAMPLE_MESSAGES}

    def encode(self, request: RequestState, output: Answer) -> ChatCompletion:
        return completion(request, output)
