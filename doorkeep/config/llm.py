"""The `[[llm]]` table."""

from typing import Annotated, Literal

from msgspec import Meta

from doorkeep.config.section import Milliseconds, Route, SecretReference, Text


class LlmRoute(Route, frozen=True, kw_only=True):
    provider: Literal["ollama", "openai", "anthropic", "gemini"]
    model: Text
    base_url: Text | None = None
    api_key: SecretReference | None = None
    max_tokens: Annotated[int, Meta(ge=1, le=16_384)] = 512
    timeout_ms: Milliseconds = 120_000
