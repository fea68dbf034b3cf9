"""Reading the files of a model folder, which hold data and never code."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from safetensors import SafetensorError

from doorkeep.errors import DoorkeepError
from doorkeep.validation import explain

WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"

T = TypeVar("T")


class _Index(msgspec.Struct):
    weight_map: dict[str, str]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise DoorkeepError(f"{path} is missing. Copy it there from the saved model.") from error
    except OSError as error:
        raise DoorkeepError(f"Cannot read {path}: {error.strerror or error}.") from error
    except SafetensorError as error:
        raise DoorkeepError(
            f"{path} is not a whole safetensors file. Copy it again; in a git clone, "
            "run: git lfs pull"
        ) from error


def read_json(path: Path, schema: type[T]) -> T:
    # The standard parser, because transformers writes Infinity and 10**30 into these files.
    with reading(path):
        content = path.read_bytes()
    try:
        parsed = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise DoorkeepError(f"{path} is not valid JSON: {error}.") from error
    return checked(parsed, schema, path)


def checked(value: Any, schema: type[T], path: Path, whole: str = "the file") -> T:
    try:
        return msgspec.convert(value, schema, str_keys=True)
    except msgspec.ValidationError as error:
        raise DoorkeepError(f"{path}: {explain(error, schema, whole, value)}.") from error


def weight_files(folder: Path) -> list[Path]:
    """The folder's safetensors file, or its shards, or nothing."""
    if (folder / WEIGHTS).exists():
        return [folder / WEIGHTS]
    if not (folder / WEIGHTS_INDEX).exists():
        return []
    shards = read_json(folder / WEIGHTS_INDEX, _Index).weight_map.values()
    return [folder / Path(name).name for name in sorted(set(shards))]


def fingerprint(paths: Iterable[Path], *settings: object) -> str:
    """A digest of the files' contents, wherever they lie, and of the settings given."""
    total = hashlib.sha256(msgspec.json.encode(settings))
    for path in paths:
        with reading(path), path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:32]
