"""Checkpoint format 1, which is read but no longer written: scalers and a network, on numbers."""

from collections.abc import Mapping
from typing import Annotated

import msgspec
import numpy as np

from doorkeep.models.tabular.info import Column, Label, ModelInfo, Scores
from doorkeep.models.tabular.predictor import Predictor
from doorkeep.models.tabular.runtime.links import Softmax
from doorkeep.models.tabular.runtime.network import Activation, Layer, Network
from doorkeep.models.tabular.runtime.probes import Probes
from doorkeep.models.tabular.runtime.scaling import Operation, Scaling
from doorkeep.models.tabular.runtime.section import Array
from doorkeep.models.tabular.runtime.tasks import Classification


class _Model(msgspec.Struct, kw_only=True):
    width: int
    features: tuple[str, ...] | None
    classes: tuple[Label, ...]
    example: tuple[float, ...] | None = None
    origin: str = ""
    scores: Scores | None = None


class Description(msgspec.Struct, forbid_unknown_fields=True):
    format: int
    sha256: str
    scaling: tuple[Operation, ...]
    layers: Annotated[int, msgspec.Meta(ge=1)]
    activation: Activation
    stored: _Model = msgspec.field(name="model")

    @property
    def model(self) -> ModelInfo:
        stored = self.stored
        return ModelInfo(
            task="classifier",
            columns=tuple(map(Column, stored.features or [None] * stored.width)),
            classes=stored.classes,
            example=stored.example,
            origin=stored.origin,
            scores=stored.scores,
        )

    def assemble(self, info: ModelInfo, tensors: Mapping[str, Array]) -> Predictor:
        scaling = tuple(
            Scaling(operation, tensors[f"scaling.{index}"])
            for index, operation in enumerate(self.scaling)
        )
        layers = tuple(
            Layer(tensors[f"layers.{index}.weights"], tensors[f"layers.{index}.bias"])
            for index in range(self.layers)
        )
        network = Network(scaling, layers, self.activation)
        tolerance = 1e-9 if network.dtype == np.float64 else 1e-4
        probes = Probes(tensors["probes.rows"], tensors["probes.probabilities"], tolerance)
        return Predictor(info, (), network, Classification(Softmax()), probes)
