"""Calling one route's provider."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec

from doorkeep.errors import ConfigError
from doorkeep.models.llm import failures
from doorkeep.models.llm.exchange import Outcome, Prompt
from doorkeep.models.llm.providers.anthropic import Anthropic
from doorkeep.models.llm.providers.base import ErrorInReply, Provider
from doorkeep.models.llm.providers.gemini import Gemini
from doorkeep.models.llm.providers.ollama import Ollama
from doorkeep.models.llm.providers.openai import OpenAi
from doorkeep.models.llm.settings import LlmRoute, ProviderName
from doorkeep.outbound import Call, CallFailed, Destination

_PROVIDERS: Mapping[ProviderName, type[Provider]] = {
    "ollama": Ollama,
    "openai": OpenAi,
    "anthropic": Anthropic,
    "gemini": Gemini,
}
_MAX_REPLY_BYTES = 4 * 2**20
# A stream wraps every token in an event of its own.
_STREAM_BYTES_PER_TOKEN = 1024


class ProviderClient:
    """Shared between threads. It makes no connection until a completion starts."""

    def __init__(self, route: LlmRoute, api_key: str | None) -> None:
        if api_key is not None and not re.fullmatch(r"[!-~]+", api_key):
            raise ConfigError(
                f"The api_key of {route.path} must be visible ASCII with no blanks or line "
                "breaks. Store it again."
            )
        self._route = route
        self._provider = provider = _PROVIDERS[route.provider]
        headers = {"Content-Type": "application/json", **provider.headers(api_key)}
        self._plain = Destination(route.url + provider.path(route.model, False), headers)
        # llama.cpp drops the connection after a stream, although it promises to keep it.
        self._streaming = Destination(
            route.url + provider.path(route.model, True), headers, keep_alive=False
        )

    def completion(self, prompt: Prompt, *, stream: bool) -> "Completion":
        """The route's deadline runs from now."""
        route = self._route
        body = _merged(route.extra_body or {}, self._provider.body(route, prompt, stream))
        call = (self._streaming if stream else self._plain).call(
            msgspec.json.encode(body),
            timeout=route.timeout_ms / 1000,
            max_reply_bytes=_MAX_REPLY_BYTES + stream * _STREAM_BYTES_PER_TOKEN * prompt.max_tokens,
        )
        return Completion(call, self._provider(), prompt, route.model)

    def close(self) -> None:
        self._plain.close()


class Completion:
    """One call to a model: either `whole`, or `start` and then `next_text` until it gives None.

    Those three block, and raise `UpstreamError`. Always `cancel` at the end.
    """

    def __init__(self, call: Call, reply: Provider, prompt: Prompt, model: str) -> None:
        self._call = call
        self._reply = reply
        self._prompt = prompt
        self._model = model
        self._framing = reply.framing()
        self._rejected = False
        self._exhausted = False
        self._failure: failures.UpstreamError | None = None

    def whole(self) -> str:
        self.start()
        with _explained():
            text = self._reply.read(self._call.read_all())
        if not self._reply.finish_reason:
            raise failures.failed("the reply holds no answer; check provider and base_url")
        return text

    def start(self) -> None:
        """Wait until the provider has accepted the call."""
        with _explained():
            response = self._call.send()
            if (status := response.status_code) == 200:
                return
            self._rejected = failures.rules_out_work(status)
            body = self._call.read_all()
        names = self._reply.sampling_names
        sampling = {name: names[name] for name in self._prompt.sampling if name in names}
        raise failures.from_status(status, response.headers.get("Retry-After"), body, sampling)

    def next_text(self) -> str | None:
        """All the text that has arrived, as soon as there is any."""
        texts: list[str] = []
        try:
            while not (self._failure or self._exhausted or any(texts)):
                self._read_events(texts)
        except failures.UpstreamError as failure:
            # The text that came before the failure is handed over first.
            self._failure = failure
        if any(texts):
            return "".join(texts)
        if self._failure or not self._reply.finish_reason:
            raise self._failure or failures.failed("the stream ended before the answer did")
        return None

    def _read_events(self, texts: list[str]) -> None:
        with _explained():
            piece = self._call.read_some()
            for event in self._framing.feed(piece):
                texts.append(self._reply.read(event))
        self._exhausted = self._reply.ended or not piece

    @property
    def is_complete(self) -> bool:
        """Whether `next_text` would give None at once."""
        return self._exhausted and self._reply.finish_reason is not None

    def cancel(self) -> None:
        """Hang up on the provider, from any thread, without blocking."""
        self._call.cancel()

    @property
    def outcome(self) -> Outcome:
        """For an answer that was read to its end."""
        reply = self._reply
        assert reply.finish_reason
        model = reply.model or self._model
        return Outcome(model, reply.finish_reason, reply.input_tokens, reply.output_tokens)

    @property
    def did_no_work(self) -> bool:
        """Whether the model certainly did not run. To be trusted only after `cancel`."""
        return self._rejected or not self._call.sent


@contextmanager
def _explained() -> Iterator[None]:
    # A decoder's message can quote the reply, so no cause is chained.
    try:
        yield
    except CallFailed as failure:
        raise failures.from_transport(failure) from None
    except ErrorInReply:
        raise failures.failed("the provider gave up after it had accepted the call") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise failures.failed(
            "the reply is not in this provider's format; check provider and base_url"
        ) from None


def _merged(extra: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    body = {**extra, **ours}
    for name, value in extra.items():
        if isinstance(value, dict) and isinstance(ours.get(name), dict):
            body[name] = {**value, **ours[name]}
    return body
