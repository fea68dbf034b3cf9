"""Google's generateContent API."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from doorkeep.models.llm.exchange import (
    Effort,
    Message,
    NamedTool,
    Piece,
    Reasoning,
    Text,
    TokenCount,
    Tool,
    ToolCall,
    images_in,
)
from doorkeep.models.llm.providers.base import (
    ErrorInReply,
    Json,
    Provider,
    results_in,
    without_empty,
)

_SOURCE = "gemini"
# Google's word for a call that its models did not make, which they refuse without a signature.
_UNSIGNED = b64encode(b"skip_thought_signature_validator").decode()
# Every thinking model takes a budget, and only the later ones take a level.
_BUDGETS: Mapping[Effort | None, int] = {
    None: -1,
    "none": 0,
    "minimal": 512,
    "low": 1024,
    "medium": 8192,
    "high": 24_576,
    "xhigh": 24_576,
    "max": 24_576,
}
_BLOCKED = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
    *("ESCALATION", "MODEL_ARMOR", "PUP_LIMITED_DISABLED"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)


class _FunctionCall(Struct):
    name: str
    id: str | None = None
    args: dict[str, Any] | None = None


class _Part(Struct, rename="camel"):
    text: str = ""
    thought: bool = False
    thought_signature: str | None = None
    function_call: _FunctionCall | None = None


class _Content(Struct):
    parts: list[_Part] = []


class _Candidate(Struct, rename="camel"):
    content: _Content | None = None
    finish_reason: str | None = None


class _Feedback(Struct, rename="camel"):
    block_reason: str | None = None


class _Usage(Struct, rename="camel"):
    prompt_token_count: TokenCount | None = None
    tool_use_prompt_token_count: TokenCount | None = None
    cached_content_token_count: TokenCount | None = None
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
    option_names: ClassVar = {
        "temperature": "temperature",
        "top_p": "topP",
        "top_k": "topK",
        "stop": "stopSequences",
        "seed": "seed",
        "presence_penalty": "presencePenalty",
        "frequency_penalty": "frequencyPenalty",
    }
    lacks = ("verbosity",)
    reasoning_sources = (_SOURCE,)
    finish_reasons: ClassVar = {
        "STOP": "stop",
        "MAX_TOKENS": "length",
        "CONTINUATION": "length",
        **dict.fromkeys(_BLOCKED, "content_filter"),
    }
    failure_reasons = (
        *("MALFORMED_RESPONSE", "MALFORMED_FUNCTION_CALL"),
        *("UNEXPECTED_TOOL_CALL", "MISSING_THOUGHT_SIGNATURE"),
    )

    @staticmethod
    def path(model: str, stream: bool) -> str:
        method = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/v1beta/models/{quote(model.removeprefix('models/'), safe='')}:{method}"

    @staticmethod
    def headers(api_key: str | None) -> dict[str, str]:
        return {"x-goog-api-key": api_key} if api_key else {}

    def body(self, stream: bool) -> Json:
        prompt, output = self.prompt, self.options.response_format
        declarations = [_declaration(tool) for tool in prompt.tools]
        calling = self._calling_config()
        return {
            "contents": [_content(turn) for turn in prompt.turns],
            "generationConfig": {
                **self.plain_options(),
                "maxOutputTokens": prompt.max_tokens,
                **without_empty(
                    responseMimeType=output and "application/json",
                    responseJsonSchema=output and output.schema,
                    thinkingConfig=self._thinking_config(),
                ),
            },
            **without_empty(
                systemInstruction=prompt.system and {"parts": [{"text": prompt.system}]},
                tools=declarations and [{"functionDeclarations": declarations}],
                toolConfig=calling and {"functionCallingConfig": calling},
            ),
        }

    def _calling_config(self) -> Json | None:
        choice = self.options.tool_choice
        if isinstance(choice, NamedTool):
            return {"mode": "ANY", "allowedFunctionNames": [choice.name]}
        if choice:
            return {"mode": "NONE" if choice == "none" else "ANY"}
        return {"mode": "VALIDATED"} if any(tool.strict for tool in self.prompt.tools) else None

    def _thinking_config(self) -> Json | None:
        thinking, level = self.options.thinking, self.options.reasoning_level
        if not (thinking or level):
            return None
        budget = (thinking and thinking.budget_tokens) or _BUDGETS[level]
        return {"thinkingBudget": budget, "includeThoughts": budget != 0}

    def read(self, data: bytes) -> list[Piece]:
        reply = _decode(data)
        if reply.error:
            raise ErrorInReply(reply.error)
        self.model = reply.model_version or self.model
        if reply.usage_metadata:
            self._count(reply.usage_metadata)
        if reply.prompt_feedback and reply.prompt_feedback.block_reason:
            self.finish("SAFETY")
            self.counts.output = self.counts.output or (0 if self.counts.input else None)
        return self._read_candidate(reply.candidates[0]) if reply.candidates else []

    def _read_candidate(self, candidate: _Candidate) -> list[Piece]:
        if candidate.finish_reason:
            self.finish(candidate.finish_reason)
        parts = candidate.content.parts if candidate.content else []
        return [piece for part in parts for piece in self._read_part(part)]

    def _read_part(self, part: _Part) -> list[Piece]:
        """Only a call's signature has to come back."""
        if (call := part.function_call) is None:
            return [(Reasoning if part.thought else Text)(part.text)] if part.text else []
        pieces = self.whole_call(call.id, call.name, call.args)
        if pieces and part.thought_signature:
            pieces.insert(0, Reasoning("", _SOURCE, part.thought_signature))
        return pieces

    def _count(self, usage: _Usage) -> None:
        counts = self.counts
        counts.input = _total(usage.prompt_token_count, usage.tool_use_prompt_token_count)
        counts.output = _total(usage.candidates_token_count, usage.thoughts_token_count)
        counts.cache_read = usage.cached_content_token_count
        counts.reasoning = usage.thoughts_token_count


def _total(*counts: int | None) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _declaration(tool: Tool) -> Json:
    described = without_empty(name=tool.name, description=tool.description)
    return {**described, "parametersJsonSchema": tool.parameters}


def _content(turn: Message) -> Json:
    if turn.role == "user":
        return {"role": "user", "parts": list(_user_parts(turn))}
    return {"role": "model", "parts": list(_model_parts(turn))}


def _user_parts(turn: Message) -> Iterator[Json]:
    for result in results_in(turn):
        response = {"error" if result.is_error else "output": result.text}
        yield {
            "functionResponse": {"id": result.call_id, "name": result.name, "response": response}
        }
    for part in turn.parts:
        if isinstance(part, Text):
            yield {"text": part.text}
        for image in images_in([part]):
            yield {"inlineData": {"mimeType": image.media_type, "data": image.base64}}


def _model_parts(turn: Message) -> Iterator[Json]:
    signature = _UNSIGNED
    for part in turn.parts:
        if isinstance(part, Text):
            yield {"text": part.text}
        elif isinstance(part, Reasoning):
            signature = part.signature
        elif isinstance(part, ToolCall):
            call = {"id": part.id, "name": part.name, "args": msgspec.Raw(part.arguments)}
            yield without_empty(functionCall=call, thoughtSignature=signature)
            signature = ""
