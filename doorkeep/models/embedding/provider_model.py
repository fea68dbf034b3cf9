"""A provider's embedding model behind a route."""

import math

from doorkeep.config.service import Config
from doorkeep.cost import Charge, Cost
from doorkeep.errors import RequestError
from doorkeep.models.contract import Call
from doorkeep.models.embedding import providers
from doorkeep.models.embedding.base import EmbeddingModel, Facts
from doorkeep.models.embedding.exchange import Embedded, ToEmbed
from doorkeep.models.embedding.prompts import read_prompts
from doorkeep.models.embedding.settings import EmbeddingRoute
from doorkeep.models.encoder.files import fingerprint
from doorkeep.models.llm.address import check_api_key, provider_url, read_api_key
from doorkeep.models.llm.failures import UpstreamError
from doorkeep.models.llm.providers.base import Provider
from doorkeep.models.llm.text_tokens import estimate_text_tokens, max_text_tokens
from doorkeep.models.llm.tokens import likely_tokens
from doorkeep.outbound import Destination
from doorkeep.scheduling.waiting import deadline_paused

# Around each text.
_MAX_SPECIAL_TOKENS, _USUAL_SPECIAL_TOKENS = 4, 1


class ProviderEmbeddingModel(EmbeddingModel):
    queue_ms = 60_000

    def __init__(self, settings: EmbeddingRoute, config: Config) -> None:
        super().__init__(settings, config)
        assert settings.provider
        self._reply_type = providers.REPLIES[settings.provider]
        self._url = provider_url(settings.provider, settings.base_url) + self._reply_type.path
        self.slots = settings.concurrency
        self.daily_tokens = settings.daily_tokens

    def facts(self) -> Facts:
        route, prompts = self.settings, read_prompts(self.settings)
        # The weights are out of sight, so this changes only with the owner's settings.
        own = fingerprint([], route.provider, route.model, prompts)
        return Facts(prompts, runtime="provider", fingerprint=own, errors=("upstream_error",))

    def load(self) -> None:
        api_key = read_api_key(self.settings.api_key, self.config.instance, self.settings.path)
        check_api_key(api_key, self.settings.path)
        headers = {"Content-Type": "application/json", **Provider.headers(api_key)}
        self._destination = Destination(self._url, headers)
        super().load()

    def close(self) -> None:
        if self.is_loaded:
            self._destination.close()

    def cost(self, inputs: ToEmbed) -> Cost:
        texts = (inputs.prompt + text for text in inputs.texts)
        bound = sum(
            (len(text) if text.isascii() else max_text_tokens(text.encode())) + _MAX_SPECIAL_TOKENS
            for text in texts
        )
        likely = likely_tokens(bound, lambda: _estimate_tokens(inputs))
        seconds = math.ceil((self.max_wait_ms + self.settings.timeout_ms) / 1000)
        return Cost(bound, likely_input_tokens=likely, max_seconds=seconds)

    def run(self, inputs: ToEmbed, call: Call) -> Embedded:
        with deadline_paused():
            call.take_slot()
            vectors, counted = self._fetch(inputs, call)
        call.charge = Charge(counted or _estimate_tokens(inputs), is_estimate=counted is None)
        return Embedded(inputs, vectors, call.charge.tokens)

    def _fetch(self, inputs: ToEmbed, call: Call) -> providers.Answer:
        route = self.settings
        outbound = self._destination.call(
            self._reply_type.request(route.model, inputs),
            timeout=route.timeout_ms / 1000,
            max_reply_bytes=len(inputs.texts) * self.signature.facts.max_vector_bytes,
        )
        call.on_close(outbound.cancel)
        try:
            return providers.fetch(outbound, self._reply_type, inputs)
        except RequestError as error:
            # The provider may finish, and bill for, work that nobody waits for any more.
            if outbound.sent and error.code in ("timeout", "unavailable"):
                call.charge = Charge(_estimate_tokens(inputs), is_estimate=True)
            if isinstance(error, UpstreamError):
                topic = f"{route.path} ({route.provider}): {error.diagnosis}"
                call.warn(topic, f"id={call.id} {topic}")
            raise


def _estimate_tokens(inputs: ToEmbed) -> int:
    each = estimate_text_tokens(inputs.prompt.encode()) + _USUAL_SPECIAL_TOKENS
    return estimate_text_tokens("".join(inputs.texts).encode()) + each * len(inputs.texts)
