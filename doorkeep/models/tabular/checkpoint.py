"""A classifier as one safetensors file. docs/classifiers.md describes the format."""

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
from doorkeep.models.tabular.classifier import Classifier, ClassifierInfo, Probes
from doorkeep.models.tabular.network import Activation, Floats, Layer, Network, Operation, Scaling

FORMAT = 1
_KEY = "doorkeep"
_BLANK = "0" * 64
_FINGERPRINT_LENGTH = 16


class _Version(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]


class _Description(_Version, forbid_unknown_fields=True):
    # Of the whole file, with zeros in its own place, so that no byte is left uncovered.
    sha256: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]
    scaling: tuple[Operation, ...]
    layers: Annotated[int, msgspec.Meta(ge=1)]
    activation: Activation
    model: ClassifierInfo

    def info(self) -> ClassifierInfo:
        return replace(self.model, fingerprint=self.sha256[:_FINGERPRINT_LENGTH])


def describe_classifier(path: str | Path) -> ClassifierInfo:
    """Read the header alone. Only `load_classifier` proves that the file is intact."""
    return _read_description(Path(path)).info()


def load_classifier(path: str | Path) -> Classifier:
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
        classifier = _assemble(description, safetensors.numpy.load(content))
    except (KeyError, ValueError, safetensors.SafetensorError) as error:
        raise _damaged(path, "its tensors do not match its description") from error
    if difference := classifier.probes.disagreement(classifier.network):
        raise _damaged(path, f"its probe rows are off from scikit-learn's by {difference:.2g}")
    return classifier


def save_classifier(classifier: Classifier, path: str | Path, *, overwrite: bool = False) -> None:
    """Write a checkpoint, whole or not at all."""
    content = _encode(classifier)
    with written_atomically(Path(path), overwrite=overwrite) as draft:
        draft.write_bytes(content.replace(_BLANK.encode(), _digest(content).encode(), 1))


def with_fingerprint(info: ClassifierInfo, network: Network, probes: Probes) -> Classifier:
    """A classifier with the fingerprint that its checkpoint has, whether saved or not."""
    digest = _digest(_encode(Classifier(info, network, probes)))
    return Classifier(replace(info, fingerprint=digest[:_FINGERPRINT_LENGTH]), network, probes)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _encode(classifier: Classifier) -> bytes:
    network, probes = classifier.network, classifier.probes
    tensors: dict[str, Floats] = {
        "probes.rows": probes.rows,
        "probes.probabilities": probes.probabilities,
    }
    for index, step in enumerate(network.scaling):
        tensors[f"scaling.{index}"] = step.operand
    for index, layer in enumerate(network.layers):
        tensors[f"layers.{index}.weights"] = layer.weights
        tensors[f"layers.{index}.bias"] = layer.bias
    description = _Description(
        format=FORMAT,
        sha256=_BLANK,
        scaling=tuple(step.operation for step in network.scaling),
        layers=len(network.layers),
        activation=network.activation,
        model=replace(classifier.info, fingerprint=""),
    )
    # One key, because safetensors writes several in a random order.
    metadata = {_KEY: msgspec.json.encode(description).decode()}
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    return safetensors.numpy.save(contiguous, metadata)


def _read_description(path: Path) -> _Description:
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
                f"{path} is in checkpoint format {version}, and this doorkeep reads format "
                f"{FORMAT}. Upgrade doorkeep."
            )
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


def _assemble(description: _Description, tensors: Mapping[str, Floats]) -> Classifier:
    info = description.info()

    def tensor(name: str, *shape: int | None) -> Floats:
        found = tensors[name]
        fits = all(size in (None, actual) for size, actual in zip(shape, found.shape, strict=True))
        if not (fits and found.size and found.dtype in (np.float32, np.float64)):
            raise ValueError(name)
        return found

    scaling = [
        Scaling(operation, tensor(f"scaling.{index}", info.width))
        for index, operation in enumerate(description.scaling)
    ]
    layers, size = [], info.width
    for index in range(description.layers):
        weights = tensor(f"layers.{index}.weights", size, None)
        size = weights.shape[1]
        layers.append(Layer(weights, tensor(f"layers.{index}.bias", size)))
    rows = tensor("probes.rows", None, info.width).astype(np.float64)
    expected = tensor("probes.probabilities", len(rows), size).astype(np.float64)
    per_feature = [values for values in (info.features, info.example) if values is not None]
    if size != len(info.classes) or any(len(values) != info.width for values in per_feature):
        raise ValueError("model")
    network = Network(scaling, layers, description.activation)
    return Classifier(info, network, Probes(rows, expected))


def _damaged(path: Path, reason: str) -> DoorkeepError:
    return DoorkeepError(
        f"The checkpoint {path} is damaged or was altered: {reason}. "
        "Restore it from a copy, or train or import the model again."
    )
