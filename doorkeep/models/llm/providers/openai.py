"""OpenAI's chat completions, which vLLM, llama.cpp and many others also speak."""

from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from doorkeep.models.llm.exchange import SAMPLING_OPTIONS, Prompt, TokenCount
from doorkeep.models.llm.providers.base import ErrorInReply, Provider
from doorkeep.models.llm.settings import LlmRoute


class _Message(Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: TokenCount | None = None
    completion_tokens: TokenCount | None = None
    total_tokens: TokenCount | None = None


class _Reply(Struct):
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Reply).decode


class OpenAi(Provider):
    sampling_names: ClassVar = {name: name for name in SAMPLING_OPTIONS}
    finish_reasons: ClassVar = {
        "stop": "stop",
        "length": "length",
        "content_filter": "content_filter",
        "refusal": "refusal",
    }
    _refused = False

    @staticmethod
    def path(model: str, stream: bool) -> str:
        return "/chat/completions"

    @classmethod
    def body(cls, route: LlmRoute, prompt: Prompt, stream: bool) -> dict[str, Any]:
        streaming = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        return {
            "model": route.model,
            "messages": prompt.messages,
            route.ceiling_field: prompt.max_tokens,
            **cls.sampling(prompt),
            **streaming,
        }

    def read(self, data: bytes) -> str:
        if data == b"[DONE]":
            self.finish(None)
            self.ended = True
            return ""
        reply = _decode(data)
        if reply.error:
            raise ErrorInReply
        self.model = reply.model or self.model
        if reply.usage:
            self._count(reply.usage)
        return self._read_choice(reply.choices[0]) if reply.choices else ""

    def _read_choice(self, choice: _Choice) -> str:
        message = choice.message or choice.delta or _Message()
        self._refused |= bool(message.refusal)
        if choice.finish_reason or choice.message:
            self.finish("refusal" if self._refused else choice.finish_reason)
        return message.content or message.refusal or ""

    def _count(self, usage: _Usage) -> None:
        self.input_tokens = usage.prompt_tokens
        self.output_tokens = usage.completion_tokens
        if usage.prompt_tokens and usage.total_tokens:
            # Some compatible servers count reasoning in the total only.
            billed = usage.total_tokens - usage.prompt_tokens
            self.output_tokens = max(billed, usage.completion_tokens or 0)
