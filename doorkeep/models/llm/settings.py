"""The `[[llm]]` table."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from msgspec import Meta

from doorkeep.config.section import Milliseconds, Route, RouteName, SecretReference, Text
from doorkeep.models.llm.address import ProviderName, check_address, provider_url
from doorkeep.validation import Invalid

CeilingField = Literal["max_tokens", "max_completion_tokens"]
OutputTokens = Annotated[int, Meta(ge=1, le=131_072)]
Droppable = Literal[
    "temperature",
    "top_p",
    "top_k",
    "stop",
    "seed",
    "presence_penalty",
    "frequency_penalty",
    "verbosity",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "reasoning_effort",
    "thinking",
    "effort",
    "strict",
    "stream_options",
]

DEFAULT_CEILING = 512
_DEFAULT_PROMPT_CHARACTERS = 32_000
# The longest that JSON can make a character: an escaped surrogate pair.
_MAX_BYTES_PER_CHARACTER = 12

_OPENAI_DOMAINS = (
    *(".openai.com", ".openai.azure.com"),
    *(".services.ai.azure.com", ".cognitiveservices.azure.com"),
)

# These decide what a call costs or how its reply is read.
_FIELDS_SET_BY_DOORKEEP = frozenset(
    {
        *("model", "messages", "contents", "system", "systemInstruction", "truncate", "shift"),
        *("stream", "stream_options", "n", "best_of", "generationConfig.candidateCount"),
        *("max_tokens", "max_completion_tokens", "n_predict"),
        *("options.num_predict", "generationConfig.maxOutputTokens"),
    }
)


class LlmRoute(Route, frozen=True, kw_only=True, dict=True):
    provider: ProviderName
    model: Text
    base_url: Text | None = None
    api_key: SecretReference | None = None
    system: Annotated[str, Meta(min_length=1, max_length=32_000)] | None = None
    max_tokens: OutputTokens = DEFAULT_CEILING
    # For a request to the route's own path that names no limit; at most the ceiling.
    default_max_tokens: OutputTokens = 512
    max_prompt_characters: Annotated[int, Meta(ge=1, le=4_000_000)] = _DEFAULT_PROMPT_CHARACTERS
    # Of all images in a request together.
    max_image_bytes: Annotated[int, Meta(ge=0, le=32 * 2**20)] = 0
    # Reserved for each image.
    image_tokens: Annotated[int, Meta(ge=1, le=100_000)] = 5000
    # Reserved on top of the messages, for the text that the model's chat template adds.
    template_tokens: Annotated[int, Meta(ge=0, le=100_000)] = 128
    # For all keys together, per UTC day.
    daily_tokens: Annotated[int, Meta(ge=1, le=10**15)] | None = None
    concurrency: Annotated[int, Meta(ge=1, le=4096)] = 8
    timeout_ms: Milliseconds = 120_000
    max_tokens_field: CeilingField | None = None
    # The routes to try, in order, when this one's provider is down or overloaded.
    fallback: Annotated[tuple[RouteName, ...], Meta(max_length=8)] = ()
    # Callers' options that this provider must not get.
    drop: frozenset[Droppable] = frozenset()
    # The provider's own options, added to every call.
    extra_body: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        check_address(self.provider, self.base_url, self.api_key)
        if self.max_tokens_field and self.provider != "openai":
            raise Invalid("max_tokens_field", 'applies only to provider = "openai"')
        if taken := _FIELDS_SET_BY_DOORKEEP.intersection(_dotted_names(self.extra_body or {})):
            raise Invalid("extra_body", f"must leave out {min(taken)}, which doorkeep controls")

    @property
    def url(self) -> str:
        return provider_url(self.provider, self.base_url)

    @property
    def extra_body_bytes(self) -> int:
        """The room that a longer prompt than usual, and images, need beyond limits.body_bytes."""
        characters = max(0, self.max_prompt_characters - _DEFAULT_PROMPT_CHARACTERS)
        return characters * _MAX_BYTES_PER_CHARACTER + self.max_image_bytes * 4 // 3

    @cached_property
    def ceiling_field(self) -> CeilingField:
        """OpenAI's reasoning models refuse the old name, and Ollama silently ignores the new."""
        is_openai = (urlsplit(self.url).hostname or "").endswith(_OPENAI_DOMAINS)
        return self.max_tokens_field or ("max_completion_tokens" if is_openai else "max_tokens")


def _dotted_names(table: Mapping[str, Any]) -> Iterator[str]:
    for name, value in table.items():
        yield name
        if isinstance(value, Mapping):
            yield from (f"{name}.{inner}" for inner in value)
