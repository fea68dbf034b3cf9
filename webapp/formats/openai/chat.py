"""Chat Completions: every language-model route behind the one path that OpenAI's clients call."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from doorkeep.errors import RequestError
from doorkeep.models.llm.exchange import Answer
from doorkeep.models.llm.model import SAMPLE_PROMPT, LlmModel
from doorkeep.webapp.bodies import read_json
from doorkeep.webapp.endpoint import Operation
from doorkeep.webapp.formats.adapter import Adapter, Decoded, Stream
from doorkeep.webapp.formats.openai import chat_reply
from doorkeep.webapp.formats.openai.chat_request import BaseChatRequest
from doorkeep.webapp.formats.openai.errors import OPENAI
from doorkeep.webapp.request_state import RequestState

_EVENT_STREAM = "text/event-stream"


class ChatAdapter(Adapter):
    format = OPENAI

    def __init__(self, models: Sequence[LlmModel]) -> None:
        super().__init__(models)
        self._by_name = {model.name: model for model in models}
        self._decoder: msgspec.json.Decoder[BaseChatRequest] = msgspec.json.Decoder(
            _request_type(models)
        )

    def decode(self, request: RequestState) -> Decoded:
        body = read_json(request, self._decoder, free_form=True)
        request.model = model = self._by_name.get(body.model)
        if model is None:
            raise RequestError("not_found", f"model must be one of: {', '.join(self._by_name)}")
        prompt = body.prompt_for(model)
        if not body.stream:
            return Decoded(prompt)
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        encode = partial(chat_reply.chunks, request, with_usage=with_usage)
        return Decoded(prompt, Stream(f"{_EVENT_STREAM}; charset=utf-8", encode))

    def encode(self, request: RequestState, output: Answer) -> chat_reply.ChatCompletion:
        return chat_reply.completion(request, output.text, output.outcome)

    def describe(self) -> Operation:
        return _describe(self._decoder.type, list(self._by_name.values()))


def _request_type(models: Sequence[LlmModel]) -> Any:
    """The names and the ceiling are only described here, since each has an error of its own."""
    ceiling = max(model.settings.max_tokens for model in models)
    name = Annotated[str, Meta(extra_json_schema={"enum": [model.name for model in models]})]
    tokens: Any = Annotated[int, Meta(ge=1, extra_json_schema={"maximum": ceiling})]
    fields: list[Any] = [
        ("model", name),
        ("max_tokens", tokens | None, None),
        ("max_completion_tokens", tokens | None, None),
    ]
    return msgspec.defstruct("ChatRequest", fields, bases=(BaseChatRequest,), kw_only=True)


def _describe(request: Any, models: Sequence[LlmModel]) -> Operation:
    limits = "; ".join(
        f"{model.name}, {model.settings.max_prompt_characters} characters in "
        f"and {model.settings.max_tokens} tokens out"
        for model in models
    )
    return Operation(
        summary="Chat, in OpenAI's format",
        description=(
            "Text in and text out, under the same keys and budgets as each model's own path. "
            f"`model` is a route's name. Limits: {limits}."
        ),
        request=request,
        example={"model": models[0].name, "messages": [{"role": "user", "content": SAMPLE_PROMPT}]},
        reply=chat_reply.ChatCompletion,
        other_media={
            _EVENT_STREAM: "With `stream`: chunks, and then `[DONE]` or an event with an `error`."
        },
        errors=("not_found",),
    )
