"""The `[[embedding]]` table."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, structs

from doorkeep.config.section import SecretReference, Text
from doorkeep.models.encoder.settings import BatchRoute
from doorkeep.models.llm.address import check_address
from doorkeep.validation import Invalid, rule

PoolingMode = Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
Dimensions = Annotated[int, Meta(ge=1, le=65_536)]
PromptName = Annotated[
    str, Meta(pattern=r"^[\w -]{1,64}\Z"), rule("up to 64 letters, digits, spaces, '_' and '-'")
]

_OLLAMA_PORT = 11434
_FOR_PROVIDERS = ("base_url", "api_key", "concurrency")
_FOR_LOCAL_MODELS = (
    *("revision", "lazy", "max_length", "long_inputs", "pooling", "normalize"),
    *("runtime", "onnx_file", "device", "precision", "threads", "batch_tokens"),
)


class EmbeddingRoute(BatchRoute, frozen=True, kw_only=True):
    # The shorter vectors that the model was trained to give. True stands for any.
    dimensions: bool | tuple[Dimensions, ...] = False

    # These override what the model's folder says.
    prompts: dict[PromptName, Annotated[str, Meta(max_length=4096)]] | None = None
    default_prompt: PromptName | None = None
    pooling: PoolingMode | None = None
    normalize: bool | None = None

    provider: Literal["ollama", "openai"] | None = None
    base_url: Text | None = None
    api_key: SecretReference | None = None
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.provider:
            self._refuse(_FOR_LOCAL_MODELS, "does not apply to a route with a provider")
            check_address(self.provider, self.base_url, self.api_key)
            if self.provider == "openai" and urlsplit(self.base_url or "").port == _OLLAMA_PORT:
                raise Invalid(
                    "provider",
                    f'must be "ollama" at port {_OLLAMA_PORT}, with no /v1 in base_url, since '
                    "Ollama's /v1 cuts long texts without saying so",
                )
        else:
            self._refuse(_FOR_PROVIDERS, 'needs provider = "ollama" or "openai"')

    def _refuse(self, names: tuple[str, ...], problem: str) -> None:
        for field in structs.fields(self):
            if field.name in names and getattr(self, field.name) != field.default:
                raise Invalid(field.name, problem)
