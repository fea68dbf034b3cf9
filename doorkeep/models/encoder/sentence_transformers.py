"""What a folder that sentence-transformers saved says of its modules, length and prompts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.architecture import Architecture, Size
from doorkeep.models.encoder.files import read_json
from doorkeep.models.encoder.settings import MIN_WINDOW, EncoderRoute
from doorkeep.models.encoder.source import Source
from doorkeep.validation import Invalid, rule

MODULES = "modules.json"
_PACKAGE = "sentence_transformers."
# Older releases named this file after the architecture.
_TRANSFORMER_CONFIG = "sentence_*_config.json"

T = TypeVar("T")


class Module(Struct):
    type: str
    path: Annotated[str, Meta(pattern=r"^(\w[\w.-]*)?\Z"), rule("the name of a folder")] = ""

    @property
    def kind(self) -> str:
        """The class of one of the library's own modules, which each release keeps elsewhere."""
        return self.type.rpartition(".")[2] if self.type.startswith(_PACKAGE) else self.type


class ModelConfig(Struct):
    model_type: str | None = None
    prompts: dict[str, str | None] | None = None
    default_prompt_name: str | None = None
    truncate_dim: Size | None = None

    def __post_init__(self) -> None:
        if self.default_prompt_name not in (None, *(self.prompts or ())):
            raise Invalid("default_prompt_name", "must be one of its prompts")


class _TransformerConfig(Struct):
    max_seq_length: Size | None = None
    do_lower_case: bool = False
    modality_config: dict[str, Any] = {}
    processing_kwargs: Any = None
    query_length: Any = None
    document_length: Any = None
    query_expansion: Any = None


class _TokenizerConfig(Struct):
    model_max_length: int | float | None = None


@dataclass(frozen=True)
class SavedModel:
    # Where the transformer and its tokenizer are.
    transformer: Source
    # Those that follow the transformer. None if the folder has no list.
    modules: list[Module] | None
    config: ModelConfig
    max_length: int | None
    lowercase: bool

    @property
    def prompts(self) -> dict[str, str]:
        return {name: text for name, text in (self.config.prompts or {}).items() if text}

    def longest_input(self, route: EncoderRoute, architecture: Architecture) -> int:
        most = architecture.longest_input
        length = min(route.max_length or self.max_length or most, most)
        if length < MIN_WINDOW:
            raise DoorkeepError(
                f"{route.model} takes only {length} tokens, and a route needs {MIN_WINDOW}. "
                "Check max_seq_length and max_position_embeddings in its files."
            )
        return length


def read_saved_model(source: Source) -> SavedModel:
    modules, transformer = None, source
    if (path := source.folder / MODULES).exists():
        listed = read_json(path, list[Module])
        if not listed or listed[0].kind != "Transformer":
            raise DoorkeepError(f"{path} must begin with a Transformer module. Use another model.")
        modules, transformer = listed[1:], source.within(listed[0].path)
    own = _transformer_config(transformer.folder)
    tokenizer = read_if_there(transformer.folder / "tokenizer_config.json", _TokenizerConfig)
    length = own.max_seq_length or min(tokenizer.model_max_length or 0, 2**31)
    config = read_if_there(source.folder / "config_sentence_transformers.json", ModelConfig)
    return SavedModel(transformer, modules, config, int(length) or None, own.do_lower_case)


def read_if_there(path: Path, schema: type[T]) -> T:
    return read_json(path, schema) if path.exists() else schema()


def _transformer_config(folder: Path) -> _TransformerConfig:
    if (path := min(folder.glob(_TRANSFORMER_CONFIG), default=None)) is None:
        return _TransformerConfig()
    config = read_json(path, _TransformerConfig)
    options = ("processing_kwargs", "query_length", "document_length", "query_expansion")
    unknown = [name for name in options if getattr(config, name)]
    unknown += ["a chat template"] if "message" in config.modality_config else []
    if unknown:
        raise DoorkeepError(f"{path} asks for {unknown[0]}, which is not implemented.")
    return config
