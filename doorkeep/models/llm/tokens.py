"""How many tokens a prompt can be at most, and about how many it is, without a tokenizer."""

import math
import re
import string
import unicodedata
from collections.abc import Callable

import msgspec

from doorkeep.models.llm.exchange import Prompt, Reasoning, Text, ToolCall, ToolResult
from doorkeep.models.llm.settings import LlmRoute

# What a chat template puts around each message, and around each tool, call or result.
_MAX_PER_MESSAGE, _USUAL_PER_MESSAGE = 8, 4
_MAX_PER_TOOL_ITEM, _USUAL_PER_TOOL_ITEM = 48, 12
# The provider's own instructions on how to call tools or follow a schema.
_MAX_FOR_INSTRUCTIONS, _USUAL_FOR_INSTRUCTIONS = 640, 50
_USUAL_PER_IMAGE = 1000

# A shorter prompt's bound keeps little of a budget out of use, and then nothing can overrun.
_LONG_PROMPT_TOKENS = 16_384
_ESTIMATE_MARGIN = 1.5

# Byte-pair encoding ends only when no two neighbours form a token. Vocabularies hold both pairs
# in each of these triples, so each triple makes its text at least one token shorter than its bytes.
_SHRINKING_TRIPLE = re.compile(
    rb"[ a-ik-pr-uwy][aeiou][a-ik-pr-uwy]|[ aeiou][a-ik-pr-uwy][aeiou]"
    rb"|[ acdeil-pr-u][acdeil-pr-u]{2}| {3}"
)
# Normalising a long run of combining marks takes quadratic time.
_NORMALISED_AT_ONCE = 128

# Tokens for each character, by its first byte in UTF-8. `benchmarks/estimates.py` measures them.
_WEIGHTS = (
    (0.24, (string.ascii_letters + " \t").encode()),
    (1.0, string.digits.encode()),
    (0.42, (string.punctuation + "\r\n").encode()),
    (1.7, bytes(range(0xC2, 0xCC))),  # accented Latin, which also splits its word
    (0.45, bytes(range(0xCC, 0xE1))),  # Greek, Cyrillic, Arabic, Indic, Thai
    (0.8, b"\xe1\xe2\xe3\xee\xef"),  # symbols, kana, full-width forms
    (1.1, bytes(range(0xE4, 0xEA))),  # Han
    (0.9, bytes(range(0xEA, 0xEE))),  # Hangul
    (2.0, bytes([*range(0x09), *range(0xF0, 0xF5)])),  # control characters, emoji
)


def max_text_tokens(text: str) -> int:
    """Some tokenizers first apply NFC, which can make a character three times as long."""
    if text.isascii():
        return _max_tokens(text)
    starts = range(0, len(text), _NORMALISED_AT_ONCE)
    pieces = (unicodedata.normalize("NFC", text[at : at + _NORMALISED_AT_ONCE]) for at in starts)
    return max(map(_max_tokens, {text, "".join(pieces)}))


def _max_tokens(text: str) -> int:
    data = text.encode()
    return len(data) - _SHRINKING_TRIPLE.subn(b"", data)[1]


def estimate_text_tokens(text: str) -> int:
    data = text.encode()
    return math.ceil(
        sum(weight * (len(data) - len(data.translate(None, kind))) for weight, kind in _WEIGHTS)
    )


def likely_tokens(bound: int, estimate: Callable[[], int]) -> int | None:
    """For `Cost.likely_input_tokens`."""
    return min(bound, round(estimate() * _ESTIMATE_MARGIN)) if bound > _LONG_PROMPT_TOKENS else None


class PromptSize:
    """A prompt as a model reads it."""

    def __init__(self, prompt: Prompt) -> None:
        self._texts = [prompt.system] if prompt.system else []
        self._messages = len(prompt.turns) + len(self._texts)
        self._json = [msgspec.json.encode(tool).decode() for tool in prompt.tools]
        if output := prompt.options.response_format:
            self._json.append(msgspec.json.encode(output.schema).decode())
        self._has_instructions = bool(self._json)
        self._tool_items = len(self._json)
        # These can hold the whole reasoning, encrypted.
        self._signature_bytes = 0
        self.images = 0
        for part in prompt.parts:
            if isinstance(part, Text):
                self._texts.append(part.text)
            elif isinstance(part, Reasoning):
                self._texts.append(part.text)
                self._signature_bytes += len(part.signature)
            elif isinstance(part, ToolCall):
                self._json.append(f"{part.id} {part.name} {part.arguments}")
                self._tool_items += 1
            elif isinstance(part, ToolResult):
                self._texts.append(f"{part.call_id} {part.name} {part.text}")
                self._tool_items += 1
                self.images += len(part.images)
            else:
                self.images += 1

    @property
    def characters(self) -> int:
        return sum(map(len, self._texts)) + sum(map(len, self._json))

    def max_tokens(self, route: LlmRoute) -> int:
        # Templates spread JSON over lines.
        spacing = sum(text.count(",") + text.count(":") for text in self._json) * 2
        return (
            route.template_tokens
            + max_text_tokens("\n".join(self._texts + self._json))
            + spacing
            + self._signature_bytes
            + self._messages * _MAX_PER_MESSAGE
            + self._tool_items * _MAX_PER_TOOL_ITEM
            + self._has_instructions * _MAX_FOR_INSTRUCTIONS
            + self.images * route.image_tokens
        )

    def estimate_tokens(self, route: LlmRoute) -> int:
        return (
            estimate_text_tokens("\n".join(self._texts + self._json))
            + self._signature_bytes // 6
            + self._messages * _USUAL_PER_MESSAGE
            + self._tool_items * _USUAL_PER_TOOL_ITEM
            + self._has_instructions * _USUAL_FOR_INSTRUCTIONS
            + self.images * min(route.image_tokens, _USUAL_PER_IMAGE)
        )
