"""A provider's language model behind a route."""

import hashlib
import logging
import math
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from doorkeep.config.service import Config
from doorkeep.cost import Cost
from doorkeep.models.contract import Call, Model, Signature
from doorkeep.models.llm.address import read_api_key
from doorkeep.models.llm.client import PROVIDERS, ProviderClient
from doorkeep.models.llm.exchange import Answer, Event, Message, Options, Prompt, Text
from doorkeep.models.llm.provider_call import ProviderCall
from doorkeep.models.llm.route_prompt import check_limits, for_route
from doorkeep.models.llm.settings import DEFAULT_CEILING, LlmRoute
from doorkeep.models.llm.tokens import PromptSize, likely_tokens
from doorkeep.replies import Generation

_log = logging.getLogger("doorkeep")

Temperature = Annotated[float, Meta(ge=0, le=2)]
SAMPLE_PROMPT = "Name three things that a doorkeeper does."


class LlmLimits(msgspec.Struct, kw_only=True):
    max_tokens: int
    default_max_tokens: int
    max_prompt_characters: int
    max_image_bytes: int
    daily_tokens: int | None
    timeout_ms: int
    body_bytes: int


class _Listing(msgspec.Struct):
    limits: LlmLimits


class LlmModel(Model[LlmRoute, Prompt, Answer]):
    is_metered = True
    generates_tokens = True
    # As long as a call may run by default, so that a slot is sure to come free meanwhile.
    queue_ms = 120_000

    def __init__(self, settings: LlmRoute, config: Config, given: object = None) -> None:
        super().__init__(settings, config)
        self._provider = PROVIDERS[settings.provider]
        self.fallback = settings.fallback
        self.slots = settings.concurrency
        self.daily_tokens = settings.daily_tokens
        self.default_max_tokens = min(settings.default_max_tokens, settings.max_tokens)

    def describe(self) -> Signature:
        settings = self.settings
        limits = LlmLimits(
            max_tokens=settings.max_tokens,
            default_max_tokens=self.default_max_tokens,
            max_prompt_characters=settings.max_prompt_characters,
            max_image_bytes=settings.max_image_bytes,
            daily_tokens=settings.daily_tokens,
            timeout_ms=settings.timeout_ms,
            body_bytes=self.config.limits.body_bytes + settings.extra_body_bytes,
        )
        return Signature(
            summary=f"Generate text with {self.name}",
            description=(
                "The most that the call could cost is reserved from your token budget, and what it "
                "did not use is returned. Repeating a call that failed can repeat paid work."
            ),
            request=self._request_type(),
            reply=Generation,
            example={"prompt": SAMPLE_PROMPT},
            listing=_Listing(limits),
            # The weights are out of sight, so this changes only when the owner picks another model.
            fingerprint=hashlib.sha256(
                f"{settings.provider} {settings.model}".encode()
            ).hexdigest(),
            extra_body_bytes=settings.extra_body_bytes,
            errors=("upstream_error",),
        )

    def load(self) -> None:
        api_key = read_api_key(self.settings.api_key, self.config.instance, self.settings.path)
        self._client = ProviderClient(self.settings, api_key)
        if self.settings.max_tokens == DEFAULT_CEILING:
            _log.info(
                "%s cuts answers off at %d tokens. For chat and agents, raise its max_tokens.",
                self.settings.path,
                DEFAULT_CEILING,
            )
        super().load()

    def close(self) -> None:
        if self.is_loaded:
            self._client.close()

    def from_request(self, body: Any) -> Prompt:
        return Prompt(
            turns=(Message("user", (Text(body.prompt),)),),
            max_tokens=body.max_tokens or self.default_max_tokens,
            options=Options(temperature=body.temperature),
        )

    def check_inputs(self, prompt: Prompt) -> None:
        check_limits(prompt, self.settings)
        self._provider.check(self._for_provider(prompt))

    def estimate_tokens(self, prompt: Prompt) -> int:
        return PromptSize(self._for_provider(prompt)).estimate_tokens(self.settings)

    def cost(self, prompt: Prompt) -> Cost:
        size, settings = PromptSize(self._for_provider(prompt)), self.settings
        bound = size.max_tokens(settings)
        likely = likely_tokens(bound, lambda: size.estimate_tokens(settings))
        seconds = math.ceil((self.max_wait_ms + settings.timeout_ms) / 1000)
        output = prompt.max_tokens or settings.max_tokens
        return Cost(bound, output, not prompt.max_tokens, likely, seconds)

    def run(self, prompt: Prompt, call: Call) -> Answer:
        return self._call_provider(prompt, call, stream=False).whole()

    def stream(self, prompt: Prompt, call: Call) -> Iterator[Event]:
        return self._call_provider(prompt, call, stream=True).events()

    def to_reply(self, answer: Answer) -> Generation:
        outcome, counts = answer.outcome, answer.outcome.counts
        return Generation(
            answer.text, outcome.model, outcome.finish_reason, counts.input, counts.output
        )

    def _for_provider(self, prompt: Prompt) -> Prompt:
        return for_route(prompt, self.settings, self._provider)

    def _call_provider(self, prompt: Prompt, call: Call, *, stream: bool) -> ProviderCall:
        prompt = replace(self._for_provider(prompt), max_tokens=call.output_tokens)
        return ProviderCall(self._client, prompt, call, stream=stream)

    def _request_type(self) -> Any:
        text = Annotated[str, Meta(min_length=1, max_length=self.settings.max_prompt_characters)]
        tokens: Any = Annotated[int, Meta(ge=1, le=self.settings.max_tokens)]
        fields: list[Any] = [
            ("prompt", text),
            ("max_tokens", tokens | None, self.default_max_tokens),
            ("temperature", Temperature | None, None),
        ]
        return msgspec.defstruct(self.schema_name("Request"), fields, forbid_unknown_fields=True)
