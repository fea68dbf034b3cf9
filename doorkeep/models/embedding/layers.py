"""The modules that may follow pooling. Each is described at once, and loaded with the weights."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.architecture import Size
from doorkeep.models.encoder.files import read_json
from doorkeep.models.encoder.runtime import Floats
from doorkeep.models.encoder.sentence_transformers import Module, read_if_there
from doorkeep.models.encoder.source import Source

if TYPE_CHECKING:
    from doorkeep.models.encoder.weights import Weights

# On a row for each text.
Transform = Callable[[Floats], Floats]

_POOLED = "sentence_embedding"
_LAYER_NORM_EPSILON = 1e-5
_erf = np.vectorize(math.erf, otypes=[np.float32])
_ACTIVATIONS: Mapping[str, Transform] = {
    "Identity": lambda rows: rows,
    "Tanh": np.tanh,
    "ReLU": lambda rows: np.maximum(rows, 0),
    "GELU": lambda rows: rows * (1 + _erf(rows / math.sqrt(2))) / 2,
    "Sigmoid": lambda rows: (1 + np.tanh(rows / 2)) / 2,
}


def normalize(rows: Floats) -> Floats:
    lengths = np.sqrt(np.square(rows).sum(axis=-1, keepdims=True))
    return np.asarray(rows / np.maximum(lengths, 1e-12))


class Layer(Struct, frozen=True, kw_only=True, tag=True):
    # Its folder, if it has weights.
    path: str | None = None
    module_input_name: str = _POOLED
    module_output_name: str | None = None

    def output_width(self, width: int) -> int:
        return width

    def load(self, root: Source, width: int) -> Transform:
        raise NotImplementedError

    def _weights(self, root: Source) -> "Weights":
        from doorkeep.models.encoder.weights import Weights

        return Weights(root.within(self.path or "").folder)


class Normalize(Layer, frozen=True):
    def load(self, root: Source, width: int) -> Transform:
        return normalize


class Truncate(Layer, frozen=True):
    size: int

    def output_width(self, width: int) -> int:
        return min(width, self.size)

    def load(self, root: Source, width: int) -> Transform:
        return lambda rows: rows[:, : self.size]


class LayerNorm(Layer, frozen=True):
    def load(self, root: Source, width: int) -> Transform:
        weights = self._weights(root)
        scale, shift = (weights.read(f"norm.{part}", width) for part in ("weight", "bias"))

        def transform(rows: Floats) -> Floats:
            spread = np.sqrt(rows.var(axis=1, keepdims=True) + _LAYER_NORM_EPSILON)
            return np.asarray((rows - rows.mean(axis=1, keepdims=True)) / spread * scale + shift)

        return transform


class Dense(Layer, frozen=True):
    out_features: Size
    bias: bool = True
    activation_function: str = "torch.nn.Tanh"
    use_residual: bool = False

    @property
    def activation(self) -> Transform | None:
        package, _, name = self.activation_function.rpartition(".")
        return _ACTIVATIONS.get(name) if package.startswith("torch.nn") else None

    def output_width(self, width: int) -> int:
        return self.out_features

    def load(self, root: Source, width: int) -> Transform:
        weights, size, activation = self._weights(root), self.out_features, self.activation
        weight = weights.read("linear.weight", size, width).T
        bias = weights.read("linear.bias", size) if self.bias else np.zeros(size, np.float32)
        projects = self.use_residual and size != width
        projection = weights.read("residual.weight", size, width).T if projects else None
        weights.require_all_read()
        assert activation

        def transform(rows: Floats) -> Floats:
            output = activation(rows @ weight + bias)
            if self.use_residual:
                return output + (rows if projection is None else rows @ projection)
            return output

        return transform


def read_layer(root: Source, module: Module) -> Layer:
    path = root.folder / module.path / "config.json"
    layer: Layer
    match module.kind:
        case "Normalize":
            layer = read_if_there(path, Normalize)
        case "LayerNorm":
            layer = LayerNorm(path=module.path)
        case "Dense":
            layer = dense = replace(read_json(path, Dense), path=module.path)
            if dense.activation is None:
                raise DoorkeepError(
                    f"{path}: activation_function must be torch's {', '.join(_ACTIVATIONS)}."
                )
        case _:
            raise DoorkeepError(
                f"{root.name} has a {module.kind} module after its pooling, where only Dense, "
                "LayerNorm, Dropout and Normalize are implemented. Use another model."
            )
    if {layer.module_input_name, layer.module_output_name} - {_POOLED, None}:
        raise DoorkeepError(f"{path} works on something else than the pooled vector.")
    return layer
