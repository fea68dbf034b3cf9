"""A folder's tokenizer, read as transformers reads it, where that can be done without it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tokenizers
from msgspec import Struct
from msgspec.structs import asdict
from tokenizers import models, normalizers, pre_tokenizers, processors

from doorkeep.errors import DoorkeepError, needs_extra
from doorkeep.models.encoder.files import read_json
from doorkeep.models.encoder.tokenizer import Tokenizer

_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_COMPANIONS = ("tokenizer_config.json", "merges.txt", "added_tokens.json")
_BERT_SPECIALS = ("[CLS]", "[SEP]", "[PAD]", "[UNK]", "[MASK]")
_ROBERTA_SPECIALS = ("<s>", "</s>", "<pad>", "<unk>", "<mask>")


class _Added(Struct):
    content: str
    special: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = True
    single_word: bool = False


class _Options(Struct):
    tokenizer_class: str | None = None
    do_lower_case: bool | None = None
    strip_accents: bool | None = None
    tokenize_chinese_chars: bool | None = None
    add_prefix_space: bool | None = None
    added_tokens_decoder: dict[int, _Added] = {}


def tokenizer_files(folder: Path, names: Sequence[str] = _VOCABULARIES + _COMPANIONS) -> list[Path]:
    return [path for name in names for path in sorted(folder.glob(name))]


def load_tokenizer(
    folder: Path, model_type: str, *, with_transformers: bool, lowercase: bool = False
) -> Tokenizer:
    # From no files at all, transformers would make up an empty vocabulary.
    if not tokenizer_files(folder, _VOCABULARIES):
        raise DoorkeepError(
            f"{folder} has no tokenizer.json. Save the tokenizer there with save_pretrained."
        )
    try:
        backend = None if with_transformers else _read(folder, model_type)
        return Tokenizer(backend or _ask_transformers(folder), lowercase=lowercase)
    except DoorkeepError:
        raise
    except Exception as error:  # The tokenizers library raises nothing more exact.
        raise DoorkeepError(
            f"Cannot read the tokenizer in {folder}: {error}. Save it again as tokenizer.json, "
            "with save_pretrained."
        ) from error


def _read(folder: Path, model_type: str) -> tokenizers.Tokenizer | None:
    path = folder / "tokenizer_config.json"
    options = read_json(path, _Options) if path.exists() else _Options()
    backend: tokenizers.Tokenizer | None
    if (folder / "tokenizer.json").exists():
        backend = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    else:
        backend = _from_vocabulary(folder, options, model_type)
    if backend:
        _apply(options, backend)
    return backend


def _from_vocabulary(
    folder: Path, options: _Options, model_type: str
) -> tokenizers.Tokenizer | None:
    """Older folders have only vocab.txt, or vocab.json and merges.txt."""
    kind = (options.tokenizer_class or model_type).lower().removesuffix("fast")
    kind = kind.removesuffix("tokenizer")
    if kind in ("bert", "distilbert"):
        backend = tokenizers.Tokenizer(models.WordPiece.from_file(str(folder / "vocab.txt")))
        backend.normalizer = normalizers.BertNormalizer()
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        specials = _BERT_SPECIALS
    elif kind == "roberta":
        files = str(folder / "vocab.json"), str(folder / "merges.txt")
        backend = tokenizers.Tokenizer(models.BPE.from_file(*files))
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        specials = _ROBERTA_SPECIALS
    else:
        return None
    vocabulary = backend.get_vocab()
    opening, closing = ((token, vocabulary[token]) for token in specials[:2])
    backend.post_processor = (
        processors.RobertaProcessing(closing, opening, trim_offsets=False, add_prefix_space=False)
        if kind == "roberta"
        else processors.BertProcessing(closing, opening)
    )
    backend.add_special_tokens([token for token in specials if token in vocabulary])
    _add_tokens(backend, folder, options)
    return backend


def _add_tokens(backend: tokenizers.Tokenizer, folder: Path, options: _Options) -> None:
    path = folder / "added_tokens.json"
    listed = read_json(path, dict[str, int]) if path.exists() else {}
    added = {id_: _Added(content) for content, id_ in listed.items()} | options.added_tokens_decoder
    for id_, token in sorted(added.items()):
        backend.add_tokens([tokenizers.AddedToken(**asdict(token))])
        if backend.token_to_id(token.content) != id_:
            raise ValueError(f"the added token {id_} does not follow on from the vocabulary")


def _apply(options: _Options, backend: tokenizers.Tokenizer) -> None:
    """Where tokenizer_config.json and tokenizer.json differ, transformers obeys the former."""
    changes: dict[str, tuple[Any, Any]] = {
        "lowercase": (backend.normalizer, options.do_lower_case),
        "strip_accents": (backend.normalizer, options.strip_accents),
        "handle_chinese_chars": (backend.normalizer, options.tokenize_chinese_chars),
        "add_prefix_space": (backend.pre_tokenizer, options.add_prefix_space),
    }
    for attribute, (step, value) in changes.items():
        if value is not None and hasattr(step, attribute):
            setattr(step, attribute, value)


def _ask_transformers(folder: Path) -> Any:
    with needs_extra("adapters", f"The tokenizer in {folder}, which has no tokenizer.json,"):
        from doorkeep.models.encoder.torch_runtime.loading import load_backend_tokenizer
    return load_backend_tokenizer(folder)
