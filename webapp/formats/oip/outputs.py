"""One model's answer as tensors: `predict`, and `predict_proba` where it has probabilities."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import orjson

from doorkeep.models.tabular.info import Label, ModelInfo
from doorkeep.models.tabular.runtime.section import Array
from doorkeep.models.tabular.runtime.tasks import Answer
from doorkeep.webapp.formats.oip.errors import invalid
from doorkeep.webapp.formats.oip.messages import (
    BinaryData,
    Datatype,
    InferenceParameters,
    InferenceRequest,
    OutputTensor,
    TensorMetadata,
)
from doorkeep.webapp.formats.oip.tensors import DTYPES, to_binary

_PREDICT, _PROBABILITIES = "predict", "predict_proba"
_NO_PARAMETERS = InferenceParameters()


class Outputs:
    def __init__(self, info: ModelInfo) -> None:
        datatype = _datatype_of(info.classes) if info.classes else "FP64"
        labels = list(map(str, info.classes)) if datatype == "BYTES" else info.classes
        self._labels = np.array(labels, DTYPES[datatype])
        self._offered = {_PREDICT: TensorMetadata(_PREDICT, datatype, [-1, 1])}
        if info.classes and info.has_probabilities:
            shape = [-1, len(info.classes)]
            self._offered[_PROBABILITIES] = TensorMetadata(_PROBABILITIES, "FP64", shape)

    def describe(self) -> list[TensorMetadata]:
        return list(self._offered.values())

    def chosen(self, body: InferenceRequest) -> dict[str, bool]:
        """The outputs that a request asks for, and whether in binary."""
        parameters = body.parameters or _NO_PARAMETERS
        if not body.outputs:
            # MLServer's codecs name a content type, and take only its own default of one output.
            names = [_PREDICT] if parameters.content_type else self._offered
            return dict.fromkeys(names, parameters.binary_data_output)
        chosen = {}
        for index, output in enumerate(body.outputs):
            if output.name not in self._offered:
                raise invalid(f"outputs[{index}].name must be {' or '.join(self._offered)}")
            is_binary = output.parameters.binary_data if output.parameters else None
            chosen[output.name] = parameters.binary_data_output if is_binary is None else is_binary
        return chosen

    def write(self, name: str, answer: Answer, is_binary: bool) -> tuple[OutputTensor, bytes]:
        """The tensor, and what follows the JSON for it."""
        numbers, indexes = answer
        values = self._labels[indexes] if name == _PREDICT and indexes is not None else numbers
        offered = self._offered[name]
        tensor = OutputTensor(name, [len(values), offered.shape[1]], offered.datatype)
        if not is_binary:
            tensor.data = _as_json(values.astype(DTYPES[offered.datatype], copy=False).ravel())
            return tensor, b""
        data = to_binary(values, offered.datatype)
        tensor.parameters = BinaryData(len(data))
        return tensor, data


def _datatype_of(classes: Sequence[Label]) -> Datatype:
    kinds = set(map(type, classes))
    if kinds == {bool}:
        return "BOOL"
    if kinds == {int} and all(-(2**63) <= int(each) < 2**63 for each in classes):
        return "INT64"
    return "FP64" if kinds == {float} else "BYTES"


def _as_json(values: Array) -> Any:
    if values.dtype == object:
        return values.tolist()
    return msgspec.Raw(orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY))
