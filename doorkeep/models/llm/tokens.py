"""How many tokens a prompt can be at most, and about how many it is."""

from collections.abc import Callable
from functools import cached_property

import msgspec

from doorkeep.models.llm.exchange import Prompt, Reasoning, Text, ToolCall, ToolResult
from doorkeep.models.llm.settings import LlmRoute
from doorkeep.models.llm.text_tokens import estimate_text_tokens, max_text_tokens

# What a chat template puts around each message, and around each tool, call or result.
_MAX_PER_MESSAGE, _USUAL_PER_MESSAGE = 8, 4
_MAX_PER_TOOL_ITEM, _USUAL_PER_TOOL_ITEM = 48, 12
# The provider's own instructions on how to call tools or follow a schema.
_MAX_FOR_INSTRUCTIONS, _USUAL_FOR_INSTRUCTIONS = 640, 50
_USUAL_PER_IMAGE = 1000

# A shorter prompt's bound keeps little of a budget out of use, and then nothing can overrun.
_LONG_PROMPT_TOKENS = 16_384
_ESTIMATE_MARGIN = 1.5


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

    @cached_property
    def _data(self) -> bytes:
        return b"\n".join(map(str.encode, self._texts + self._json))

    def max_tokens(self, route: LlmRoute) -> int:
        # Templates spread JSON over lines.
        spacing = sum(text.count(",") + text.count(":") for text in self._json) * 2
        return (
            route.template_tokens
            + max_text_tokens(self._data)
            + spacing
            + self._signature_bytes
            + self._messages * _MAX_PER_MESSAGE
            + self._tool_items * _MAX_PER_TOOL_ITEM
            + self._has_instructions * _MAX_FOR_INSTRUCTIONS
            + self.images * route.image_tokens
        )

    def estimate_tokens(self, route: LlmRoute) -> int:
        return (
            estimate_text_tokens(self._data)
            + self._signature_bytes // 6
            + self._messages * _USUAL_PER_MESSAGE
            + self._tool_items * _USUAL_PER_TOOL_ITEM
            + self._has_instructions * _USUAL_FOR_INSTRUCTIONS
            + self.images * min(route.image_tokens, _USUAL_PER_IMAGE)
        )
