"""The language-model route."""

import hashlib
from typing import Annotated, Any

import msgspec
from flask import Response
from msgspec import Meta

from doorkeep.config.llm import LlmRoute
from doorkeep.config.secrets import read_secret
from doorkeep.models.llm.client import ProviderClient
from doorkeep.models.llm.exchange import FinishReason, Message, Prompt
from doorkeep.scheduling.waiting import Slots
from doorkeep.webapp.bodies import read_json
from doorkeep.webapp.endpoint import ModelRoute, Operation
from doorkeep.webapp.replies import json_reply
from doorkeep.webapp.request_state import RequestState, current_request
from doorkeep.webapp.routes.examples import check_example
from doorkeep.webapp.routes.metered_call import MeteredCall, charged_if_refused
from doorkeep.webapp.service import Service

Temperature = Annotated[float, Meta(ge=0, le=2)]
SAMPLE_PROMPT = "Name three things that a doorkeeper does."
CALL_ERRORS = ("upstream_error", "busy")


class Generation(msgspec.Struct):
    """The text may be empty. A count that the provider left out is null."""

    text: str
    model: str
    finish_reason: FinishReason
    input_tokens: int | None
    output_tokens: int | None


class LlmModel(ModelRoute[LlmRoute]):
    kind = "llm"

    def __init__(self, settings: LlmRoute, service: Service) -> None:
        super().__init__(settings, service)
        self.default_max_tokens = min(settings.default_max_tokens, settings.max_tokens)
        self._decoder = msgspec.json.Decoder(self._request_type())
        self._slots = Slots(settings.concurrency)
        self._client: ProviderClient | None = None
        check_example(settings, self._decoder.type)

    @property
    def loaded(self) -> bool:
        return self._client is not None

    def load(self) -> None:
        reference, setting = self.settings.api_key, f"the api_key of {self.settings.path}"
        api_key = reference and read_secret(reference, self.service.config.instance, setting)
        self._client = ProviderClient(self.settings, api_key)

    def close(self) -> None:
        if self._client:
            self._client.close()

    def call(self, request: RequestState, prompt: Prompt, *, stream: bool = False) -> MeteredCall:
        assert self._client
        return MeteredCall(request, self.settings, self._client, self._slots, prompt, stream=stream)

    def respond(self) -> Response:
        request = current_request()
        with charged_if_refused(request, self.name):
            body = read_json(request, self._decoder)
        prompt = Prompt(
            turns=(Message("user", body.prompt),),
            max_tokens=body.max_tokens or self.default_max_tokens,
            system=self.settings.system,
            sampling={} if body.temperature is None else {"temperature": body.temperature},
        )
        text, outcome = self.call(request, prompt).whole()
        return json_reply(Generation(text, **msgspec.structs.asdict(outcome)))

    def listing(self) -> dict[str, Any]:
        settings = self.settings
        # The weights are out of sight, so this changes only when the owner picks another model.
        chosen = f"{settings.provider} {settings.model}".encode()
        return {
            "fingerprint": hashlib.sha256(chosen).hexdigest(),
            "limits": {
                "max_tokens": settings.max_tokens,
                "default_max_tokens": self.default_max_tokens,
                "max_prompt_characters": settings.max_prompt_characters,
                "daily_tokens": settings.daily_tokens,
                "timeout_ms": settings.timeout_ms,
                "body_bytes": self.service.config.limits.body_bytes,
            },
        }

    def describe(self) -> Operation:
        return Operation(
            summary=f"Generate text with {self.name}",
            description=(
                "The most that the call could cost is reserved from your token budget, and what it "
                "did not use is returned. Repeating a call that failed can repeat paid work."
            ),
            request=self._decoder.type,
            example=self.settings.example or {"prompt": SAMPLE_PROMPT},
            reply=Generation,
            errors=CALL_ERRORS,
        )

    def _request_type(self) -> Any:
        text = Annotated[str, Meta(min_length=1, max_length=self.settings.max_prompt_characters)]
        tokens: Any = Annotated[int, Meta(ge=1, le=self.settings.max_tokens)]
        fields: list[Any] = [
            ("prompt", text),
            ("max_tokens", tokens | None, self.default_max_tokens),
            ("temperature", Temperature | None, None),
        ]
        return msgspec.defstruct(self.schema_name("Request"), fields, forbid_unknown_fields=True)
