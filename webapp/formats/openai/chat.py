"""Every language-model route behind the one path that OpenAI's clients call."""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from flask import Response
from msgspec import Meta

from doorkeep.access.quotas.policies import NO_ROUTE
from doorkeep.errors import RequestError
from doorkeep.webapp.bodies import read_json
from doorkeep.webapp.endpoint import Endpoint, Operation
from doorkeep.webapp.formats.openai import chat_reply
from doorkeep.webapp.formats.openai.chat_request import BaseChatRequest
from doorkeep.webapp.replies import json_reply, stream_reply
from doorkeep.webapp.request_state import RequestState, current_request
from doorkeep.webapp.routes.llm import CALL_ERRORS, SAMPLE_PROMPT, LlmModel
from doorkeep.webapp.routes.metered_call import MeteredCall, charged_if_refused

_PATH = "/v1/chat/completions"
_EVENT_STREAM = "text/event-stream"


def chat_endpoint(models: Sequence[LlmModel]) -> Endpoint:
    by_name = {model.name: model for model in models}
    decoder: msgspec.json.Decoder[BaseChatRequest] = msgspec.json.Decoder(_request_type(models))

    def view() -> Response:
        request = current_request()
        with charged_if_refused(request, NO_ROUTE):
            body = read_json(request, decoder, free_form=True)
            if (model := by_name.get(body.model)) is None:
                raise RequestError("not_found", f"model must be one of: {', '.join(by_name)}")
        request.route = model.name
        with charged_if_refused(request, model.name):
            prompt = body.prompt_for(model)
        call = model.call(request, prompt, stream=bool(body.stream))
        if body.stream:
            return _stream(request, call, body)
        return json_reply(chat_reply.completion(request, *call.whole()))

    return Endpoint(_PATH, "POST", _PATH, view, lambda: _describe(decoder.type, models))


def _stream(request: RequestState, call: MeteredCall, body: BaseChatRequest) -> Response:
    # Until the provider accepts the call, a failure can still have its own status.
    call.start()
    with_usage = bool(body.stream_options and body.stream_options.include_usage)
    events = chat_reply.events(request, call, with_usage=with_usage)
    response = stream_reply(events, f"{_EVENT_STREAM}; charset=utf-8")
    response.call_on_close(call.close)
    return response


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
        errors=(*CALL_ERRORS, "not_found"),
    )
