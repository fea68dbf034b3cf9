"""Google's generateContent API."""

from typing import Any, ClassVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from doorkeep.models.llm.exchange import Prompt, TokenCount
from doorkeep.models.llm.providers.base import ErrorInReply, Provider
from doorkeep.models.llm.settings import LlmRoute

_BLOCKED = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
    *("ESCALATION", "MODEL_ARMOR", "PUP_LIMITED_DISABLED"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)


class _Part(Struct):
    text: str = ""
    thought: bool = False


class _Content(Struct):
    parts: list[_Part] = []


class _Candidate(Struct, rename="camel"):
    content: _Content | None = None
    finish_reason: str | None = None


class _Feedback(Struct, rename="camel"):
    block_reason: str | None = None


class _Usage(Struct, rename="camel"):
    prompt_token_count: TokenCount | None = None
    candidates_token_count: TokenCount | None = None
    thoughts_token_count: TokenCount | None = None


class _Reply(Struct, rename="camel"):
    model_version: str | None = None
    candidates: list[_Candidate] = []
    prompt_feedback: _Feedback | None = None
    usage_metadata: _Usage | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Reply).decode


class Gemini(Provider):
    sampling_names: ClassVar = {
        "temperature": "temperature",
        "top_p": "topP",
        "stop": "stopSequences",
        "seed": "seed",
        "presence_penalty": "presencePenalty",
        "frequency_penalty": "frequencyPenalty",
    }
    finish_reasons: ClassVar = {
        "STOP": "stop",
        "MAX_TOKENS": "length",
        "CONTINUATION": "length",
        **dict.fromkeys(_BLOCKED, "content_filter"),
    }

    @staticmethod
    def path(model: str, stream: bool) -> str:
        method = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/v1beta/models/{quote(model.removeprefix('models/'), safe='')}:{method}"

    @staticmethod
    def headers(api_key: str | None) -> dict[str, str]:
        return {"x-goog-api-key": api_key} if api_key else {}

    @classmethod
    def body(cls, route: LlmRoute, prompt: Prompt, stream: bool) -> dict[str, Any]:
        system = {"systemInstruction": {"parts": [{"text": prompt.system}]}}
        return {
            "contents": [
                {
                    "role": "user" if turn.role == "user" else "model",
                    "parts": [{"text": turn.content}],
                }
                for turn in prompt.turns
            ],
            "generationConfig": {**cls.sampling(prompt), "maxOutputTokens": prompt.max_tokens},
            **(system if prompt.system else {}),
        }

    def read(self, data: bytes) -> str:
        reply = _decode(data)
        if reply.error:
            raise ErrorInReply
        self.model = reply.model_version or self.model
        if reply.usage_metadata:
            self._count(reply.usage_metadata)
        if reply.prompt_feedback and reply.prompt_feedback.block_reason:
            self.finish("SAFETY")
        return self._read_candidate(reply.candidates[0]) if reply.candidates else ""

    def _read_candidate(self, candidate: _Candidate) -> str:
        if candidate.finish_reason:
            self.finish(candidate.finish_reason)
        parts = candidate.content.parts if candidate.content else []
        return "".join(part.text for part in parts if not part.thought)

    def _count(self, usage: _Usage) -> None:
        outputs = (usage.candidates_token_count, usage.thoughts_token_count)
        known = [count for count in outputs if count is not None]
        self.input_tokens = usage.prompt_token_count
        self.output_tokens = sum(known) if known else None
