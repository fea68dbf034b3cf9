"""An ONNX model that its owner exported."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.onnx_runtime.session import open_session
from doorkeep.models.encoder.runtime import Logits

_INPUTS: dict[str, Any] = {
    "input_ids": np.asarray,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
}
_TYPES = {"tensor(int32)": np.int32, "tensor(float)": np.float32, "tensor(bool)": np.bool_}
_ALREADY_SCORED = re.compile("prob|score|sigmoid|softmax", re.IGNORECASE)


class ExportedGraph:
    def __init__(self, files: Sequence[Path], device: str, threads: int) -> None:
        path, *tensors = files
        self._session = open_session(path, device, threads, copied=tensors)
        inputs = self._session.get_inputs()
        self._types = {each.name: _TYPES.get(each.type, np.int64) for each in inputs}
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "logits" if "logits" in outputs else outputs[0]
        if self._types.keys() - _INPUTS.keys() or _ALREADY_SCORED.search(self._output):
            raise DoorkeepError(
                f"{path} takes {', '.join(self._types)} and gives {', '.join(outputs)}. "
                f"Export it to take only {', '.join(_INPUTS)} and to give logits."
            )

    def logits(self, sequences: Sequence[list[int]]) -> Logits:
        # One at a time: in a quantized export, the rows of a batch change each other's scores.
        return np.concatenate([self._run(ids) for ids in sequences], dtype=np.float32)

    def _run(self, ids: list[int]) -> Logits:
        feed = {name: _INPUTS[name]([ids], dtype=kind) for name, kind in self._types.items()}
        logits: Logits = self._session.run([self._output], feed)[0]
        return logits
