"""Calling one route's provider."""

from collections.abc import Mapping
from typing import Any

import msgspec

from doorkeep.models.llm.address import ProviderName, check_api_key
from doorkeep.models.llm.completion import Completion
from doorkeep.models.llm.exchange import Prompt
from doorkeep.models.llm.providers.anthropic import Anthropic
from doorkeep.models.llm.providers.base import Provider
from doorkeep.models.llm.providers.gemini import Gemini
from doorkeep.models.llm.providers.ollama import Ollama
from doorkeep.models.llm.providers.openai import OpenAi
from doorkeep.models.llm.settings import LlmRoute
from doorkeep.outbound import Destination

PROVIDERS: Mapping[ProviderName, type[Provider]] = {
    "ollama": Ollama,
    "openai": OpenAi,
    "anthropic": Anthropic,
    "gemini": Gemini,
}
_MAX_REPLY_BYTES = 4 * 2**20
# A stream wraps every token in an event of its own.
_STREAM_BYTES_PER_TOKEN = 1024
_GROUPS_OF_OPTIONS = ("options", "generationConfig", "output_config")


class ProviderClient:
    """Shared between threads. It makes no connection until a completion starts."""

    # Whether the model has been seen to bill for reasoning that it does not show.
    hides_reasoning = False

    def __init__(self, route: LlmRoute, api_key: str | None) -> None:
        check_api_key(api_key, route.path)
        self.route = route
        self._provider = provider = PROVIDERS[route.provider]
        headers = {"Content-Type": "application/json", **provider.headers(api_key)}
        self._plain = Destination(route.url + provider.path(route.model, False), headers)
        # llama.cpp drops the connection after a stream, although it promises to keep it.
        self._streaming = Destination(
            route.url + provider.path(route.model, True), headers, keep_alive=False
        )

    def completion(self, prompt: Prompt, *, stream: bool) -> Completion:
        """`prompt` names its limit. The route's deadline runs from now."""
        assert prompt.max_tokens
        route = self.route
        provider = self._provider(route, prompt)
        body = provider.body(stream)
        call = (self._streaming if stream else self._plain).call(
            msgspec.json.encode(_merged(route.extra_body, body) if route.extra_body else body),
            timeout=route.timeout_ms / 1000,
            max_reply_bytes=_MAX_REPLY_BYTES + stream * _STREAM_BYTES_PER_TOKEN * prompt.max_tokens,
        )
        return Completion(call, provider, stream=stream)

    def close(self) -> None:
        self._plain.close()


def _merged(extra: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    body = {**extra, **ours}
    for name in _GROUPS_OF_OPTIONS:
        if isinstance(extra.get(name), dict) and name in ours:
            body[name] = {**extra[name], **ours[name]}
    return body
