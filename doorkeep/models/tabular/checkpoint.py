"""A table model as one safetensors file. docs/importing.md describes the format."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from msgspec.structs import replace

from doorkeep.errors import DoorkeepError
from doorkeep.files import written_atomically
from doorkeep.models.tabular import format_1
from doorkeep.models.tabular.info import ModelInfo
from doorkeep.models.tabular.predictor import Predictor
from doorkeep.models.tabular.runtime.section import Array, OutOfRange
from doorkeep.models.tabular.runtime.storage import UnknownSection, from_stored, to_stored

FORMAT = 2
_KEY = "doorkeep"
_BLANK = "0" * 64
_FINGERPRINT_LENGTH = 16
_SECTIONS = ("steps", "estimator", "task", "probes")


class _Version(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]


class _Description(_Version, forbid_unknown_fields=True):
    # Of the whole file, with zeros in its own place, so that no byte is left uncovered.
    sha256: str
    model: ModelInfo
    steps: msgspec.Raw
    estimator: msgspec.Raw
    task: msgspec.Raw
    probes: msgspec.Raw

    def assemble(self, info: ModelInfo, tensors: Mapping[str, Array]) -> Predictor:
        stored = [msgspec.json.decode(getattr(self, name)) for name in _SECTIONS]
        return Predictor(info, *from_stored(stored, tensors))


def describe_model(path: str | Path) -> ModelInfo:
    """Read the header alone. Only `load_model` proves that the file is intact."""
    return _info(_read_description(Path(path)))


def load_model(path: str | Path) -> Predictor:
    """Open a checkpoint, check its digest and replay its probe rows."""
    path = Path(path)
    description = _read_description(path)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise DoorkeepError(f"Cannot read {path}: {error.strerror}.") from error
    if _digest(content.replace(description.sha256.encode(), _BLANK.encode(), 1)) != (
        description.sha256
    ):
        raise _damaged(path, "its content does not match its digest")
    try:
        predictor = description.assemble(_info(description), safetensors.numpy.load(content))
        difference = _replay(predictor)
    except UnknownSection as error:
        raise DoorkeepError(
            f"{path} holds a step that this doorkeep does not know ({error}). Upgrade doorkeep."
        ) from error
    except (
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        safetensors.SafetensorError,
    ) as error:
        raise _damaged(path, "its tensors do not match its description") from error
    if difference:
        raise _damaged(path, f"its probe rows are off from the original's by {difference:.2g}")
    return predictor


load_classifier = load_model


def save_model(predictor: Predictor, path: str | Path, *, overwrite: bool = False) -> None:
    """Write a checkpoint, whole or not at all."""
    content = _encode(predictor)
    with written_atomically(Path(path), overwrite=overwrite) as draft:
        draft.write_bytes(content.replace(_BLANK.encode(), _digest(content).encode(), 1))


def fingerprint_of(predictor: Predictor) -> str:
    """The fingerprint that its checkpoint has, whether saved or not."""
    return _digest(_encode(predictor))[:_FINGERPRINT_LENGTH]


def _info(description: _Description | format_1.Description) -> ModelInfo:
    return replace(description.model, fingerprint=description.sha256[:_FINGERPRINT_LENGTH])


def _replay(predictor: Predictor) -> float | None:
    """How far the answers to the probes are off, if that is more than rounding explains."""
    info, probes = predictor.info, predictor.probes
    if probes is None or probes.rows.shape[1] != info.width:
        raise ValueError("probes")
    if info.has_probabilities and probes.outputs.shape[1:] not in [(), (len(info.classes),)]:
        raise ValueError("classes")
    try:
        return probes.disagreement(predictor.run(probes.values())[0])
    except OutOfRange:
        return np.inf


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _encode(predictor: Predictor) -> bytes:
    tensors: dict[str, Array] = {}
    sections = [
        msgspec.Raw(msgspec.json.encode(to_stored(getattr(predictor, name), name, tensors)))
        for name in _SECTIONS
    ]
    description = _Description(FORMAT, _BLANK, replace(predictor.info, fingerprint=""), *sections)
    # One key, because safetensors writes several in a random order.
    return safetensors.numpy.save(tensors, {_KEY: msgspec.json.encode(description).decode()})


def _read_description(path: Path) -> _Description | format_1.Description:
    text = _read_metadata(path).get(_KEY)
    if text is None:
        raise DoorkeepError(
            f"{path} is a safetensors file, but not a doorkeep checkpoint. "
            "Make one with `doorkeep train` or `doorkeep import`."
        )
    try:
        version = msgspec.json.decode(text, type=_Version).format
        if version > FORMAT:
            raise DoorkeepError(
                f"{path} is in checkpoint format {version}, and this doorkeep reads formats up to "
                f"{FORMAT}. Upgrade doorkeep."
            )
        if version == 1:
            return msgspec.json.decode(text, type=format_1.Description)
        return msgspec.json.decode(text, type=_Description)
    except (msgspec.DecodeError, RecursionError) as error:
        raise _damaged(path, "its description cannot be read") from error


def _read_metadata(path: Path) -> Mapping[str, str]:
    try:
        if not path.is_file():
            raise DoorkeepError(
                f"There is no checkpoint file at {path}. "
                "Correct the path, or make one with `doorkeep train` or `doorkeep import`."
            )
        path.open("rb").close()  # safetensors reports every failure to open as "not found"
        with safetensors.safe_open(path, "numpy") as file:
            return file.metadata() or {}
    except OSError as error:
        raise DoorkeepError(f"Cannot read {path}: {error.strerror or error}.") from error
    except safetensors.SafetensorError as error:
        raise DoorkeepError(
            f"{path} is cut short, damaged or not a checkpoint. Copy it again; or, if it is a "
            "pickle, joblib or skops file, convert it with `doorkeep import`."
        ) from error


def _damaged(path: Path, reason: str) -> DoorkeepError:
    return DoorkeepError(
        f"The checkpoint {path} is damaged or was altered: {reason}. "
        "Restore it from a copy, or train or import the model again."
    )
