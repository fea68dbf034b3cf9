"""Responses, without stored state."""

from typing import Any, ClassVar

from doorkeep.models.llm.exchange import Answer
from doorkeep.models.llm.model import SAMPLE_PROMPT
from doorkeep.webapp.formats.llm.adapter import LlmAdapter
from doorkeep.webapp.formats.openai.errors import OPENAI
from doorkeep.webapp.formats.openai.responses_reply import Response, ResponseWriter, response
from doorkeep.webapp.formats.openai.responses_request import ResponsesFields
from doorkeep.webapp.request_state import RequestState


class ResponsesAdapter(LlmAdapter):
    format = OPENAI
    request_type = ResponsesFields
    limit_fields = ("max_output_tokens",)
    reply_type = Response
    writer = ResponseWriter
    summary = "Create a response, in OpenAI's format"
    example: ClassVar[dict[str, Any]] = {"input": SAMPLE_PROMPT}

    def encode(self, request: RequestState, output: Answer) -> Response:
        return response(request, output)
