"""A path that reaches every language-model route, by the name in the request's `model`."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta, Struct

from doorkeep.errors import RequestError
from doorkeep.models.llm.exchange import Prompt
from doorkeep.models.llm.model import SAMPLE_PROMPT, LlmModel
from doorkeep.webapp.bodies import decode_json, read_body, too_large
from doorkeep.webapp.endpoint import Operation
from doorkeep.webapp.formats.adapter import Adapter, Decoded, Stream
from doorkeep.webapp.formats.llm.events import StreamWriter
from doorkeep.webapp.formats.llm.history import invalid
from doorkeep.webapp.request_state import RequestState

_EVENT_STREAM = "text/event-stream"
SAMPLE_MESSAGES = [{"role": "user", "content": SAMPLE_PROMPT}]


class LlmRequest(Struct, forbid_unknown_fields=True, kw_only=True):
    model: str
    stream: bool | None = None

    def to_prompt(self, max_tokens: int | None) -> Prompt:
        raise NotImplementedError


class LlmAdapter(Adapter):
    request_type: ClassVar[type[LlmRequest]]
    # The fields that limit the output. The lowest applies.
    limit_fields: ClassVar[tuple[str, ...]]
    reply_type: ClassVar[type[Struct]]
    writer: ClassVar[type[StreamWriter] | None]
    summary: ClassVar[str]
    # All of an example but its model.
    example: ClassVar[dict[str, Any]]

    def __init__(self, models: Sequence[LlmModel]) -> None:
        super().__init__(models)
        self.by_name = {model.name: model for model in models}
        self._extra_bytes = max(model.settings.extra_body_bytes for model in models)
        self._decoder: msgspec.json.Decoder[LlmRequest] = msgspec.json.Decoder(self._body_type())

    def decode(self, request: RequestState) -> Decoded:
        extra = self._extra_bytes
        data = read_body(request, extra_bytes=extra)
        request.body = body = decode_json(
            request, data, self._decoder, free_form=True, extra_bytes=extra, name_unknown=True
        )
        request.model = model = self.by_name.get(body.model)
        if model is None:
            raise RequestError("not_found", f"model must be one of: {', '.join(self.by_name)}")
        if len(data) > (limit := model.config.limits.body_bytes + model.signature.extra_body_bytes):
            raise too_large(limit)
        prompt = body.to_prompt(self._output_limit(body, model.settings.max_tokens))
        model.check_inputs(prompt)
        if not (body.stream and self.writer):
            return Decoded(prompt)
        return Decoded(
            prompt, Stream(f"{_EVENT_STREAM}; charset=utf-8", self.writer(request).write)
        )

    def describe(self) -> Operation:
        limits = "; ".join(
            f"{name}, {model.settings.max_prompt_characters} characters in "
            f"and {model.settings.max_tokens} tokens out"
            for name, model in self.by_name.items()
        )
        stream = "With `stream`: this format's events. A failure is an event with an `error`."
        return Operation(
            summary=self.summary,
            description=(
                "Under the same keys and budgets as each model's own path. "
                f"`model` is a route's name. Limits: {limits}."
            ),
            request=self._decoder.type,
            example={"model": self.models[0].name, **self.example},
            reply=self.reply_type,
            other_media={_EVENT_STREAM: stream} if self.writer else {},
            errors=("not_found",),
        )

    def _output_limit(self, body: LlmRequest, ceiling: int) -> int | None:
        asked: list[int] = []
        for name in self.limit_fields:
            if tokens := getattr(body, name):
                if tokens > ceiling:
                    raise invalid(f"{name} must be a whole number from 1 to {ceiling}")
                asked.append(tokens)
        return min(asked, default=None)

    def _body_type(self) -> Any:
        """The names and the ceiling are only described here, since each has an error of its own."""
        ceiling = max(model.settings.max_tokens for model in self.by_name.values())
        name = Annotated[str, Meta(extra_json_schema={"enum": list(self.by_name)})]
        tokens: Any = Annotated[int, Meta(ge=1, extra_json_schema={"maximum": ceiling})]
        limits = [(field, tokens | None, None) for field in self.limit_fields]
        fields: list[Any] = [("model", name), *limits]
        title = type(self).__name__.replace("Adapter", "Request")
        return msgspec.defstruct(title, fields, bases=(self.request_type,), kw_only=True)
