"""Anthropic's Messages API."""

from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from doorkeep.models.llm.exchange import Prompt, TokenCount
from doorkeep.models.llm.providers.base import ErrorInReply, Provider
from doorkeep.models.llm.settings import LlmRoute


class _Block(Struct):
    """A block of content, or a stream's change to a block or to the message."""

    type: str = ""
    text: str = ""
    stop_reason: str | None = None


class _Usage(Struct, omit_defaults=True):
    input_tokens: TokenCount | None = None
    cache_creation_input_tokens: TokenCount | None = None
    cache_read_input_tokens: TokenCount | None = None
    output_tokens: TokenCount | None = None


class _Reply(Struct):
    """A whole message, or an event of a stream."""

    type: str = "message"
    model: str | None = None
    content: list[_Block] | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None
    message: "_Reply | None" = None
    delta: _Block | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Reply).decode


class Anthropic(Provider):
    sampling_names: ClassVar = {
        "temperature": "temperature",
        "top_p": "top_p",
        "stop": "stop_sequences",
    }
    finish_reasons: ClassVar = {
        "end_turn": "stop",
        "stop_sequence": "stop",
        "max_tokens": "length",
        "model_context_window_exceeded": "length",
        "refusal": "refusal",
    }

    def __init__(self) -> None:
        self._inputs: dict[str, int] = {}

    @staticmethod
    def path(model: str, stream: bool) -> str:
        return "/v1/messages"

    @staticmethod
    def headers(api_key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01", **({"x-api-key": api_key} if api_key else {})}

    @classmethod
    def body(cls, route: LlmRoute, prompt: Prompt, stream: bool) -> dict[str, Any]:
        return {
            "model": route.model,
            "messages": prompt.turns,
            "max_tokens": prompt.max_tokens,
            "stream": stream,
            **({"system": prompt.system} if prompt.system else {}),
            **cls.sampling(prompt),
        }

    def read(self, data: bytes) -> str:
        match reply := _decode(data):
            case _ if reply.error:
                raise ErrorInReply
            case _Reply(type="message", content=list(blocks)):
                self.model = reply.model
                self._count(reply.usage)
                self.finish(reply.stop_reason)
                return "".join(block.text for block in blocks if block.type == "text")
            case _Reply(type="message_start", message=_Reply() as message):
                self.model = message.model
                self._count(message.usage)
                # The count so far is no measure of the answer that follows.
                self.output_tokens = None
            case _Reply(type="content_block_delta", delta=_Block(type="text_delta", text=text)):
                return text
            case _Reply(type="message_delta", delta=_Block(stop_reason=reason)):
                self._count(reply.usage)
                if reason:
                    self.finish(reason)
            case _Reply(type="message_stop"):
                self.finish(None)
                self.ended = True
        return ""

    def _count(self, usage: _Usage | None) -> None:
        """Each count is a running total, and an event may repeat only some of them."""
        counts = msgspec.to_builtins(usage or _Usage())
        self.output_tokens = counts.pop("output_tokens", self.output_tokens)
        self._inputs.update(counts)
        if "input_tokens" in self._inputs:
            self.input_tokens = sum(self._inputs.values())
