"""Ollama's own chat API."""

from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from doorkeep.models.llm.exchange import SAMPLING_OPTIONS, Prompt, TokenCount
from doorkeep.models.llm.framing import Framing
from doorkeep.models.llm.providers.base import ErrorInReply, Provider
from doorkeep.models.llm.settings import LlmRoute


class _Message(Struct):
    content: str = ""


class _Reply(Struct):
    model: str | None = None
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: TokenCount | None = None
    eval_count: TokenCount | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Reply).decode


class Ollama(Provider):
    framing = Framing
    sampling_names: ClassVar = {name: name for name in SAMPLING_OPTIONS}
    finish_reasons: ClassVar = {"stop": "stop", "length": "length"}

    @staticmethod
    def path(model: str, stream: bool) -> str:
        return "/api/chat"

    @classmethod
    def body(cls, route: LlmRoute, prompt: Prompt, stream: bool) -> dict[str, Any]:
        return {
            "model": route.model,
            "messages": prompt.messages,
            "stream": stream,
            "options": {**cls.sampling(prompt), "num_predict": prompt.max_tokens},
            # Otherwise Ollama silently drops the start of a prompt that outgrows its context.
            "truncate": False,
            "shift": False,
            # Reasoning is never passed on, yet it would use up the caller's tokens.
            "think": (route.extra_body or {}).get("think", False),
        }

    def read(self, data: bytes) -> str:
        reply = _decode(data)
        if reply.error:
            raise ErrorInReply
        if reply.done:
            self.finish(reply.done_reason)
            self.model = reply.model
            self.input_tokens = reply.prompt_eval_count
            self.output_tokens = reply.eval_count
            self.ended = True
        return reply.message.content if reply.message else ""
