"""An ONNX model that its owner exported."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.onnx_runtime.session import open_session
from doorkeep.models.encoder.pretrained import Pretrained
from doorkeep.models.encoder.runtime import Floats, Sequences

_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
_TYPES = {"tensor(int32)": np.int32, "tensor(float)": np.float32, "tensor(bool)": np.bool_}
_ALREADY_SCORED = re.compile("prob|score|sigmoid|softmax", re.IGNORECASE)


class ExportedGraph:
    def __init__(self, model: Pretrained, files: Sequence[Path], threads: int) -> None:
        path, *tensors = files
        self._session = open_session(path, model.route.device, threads, copied=tensors)
        inputs = self._session.get_inputs()
        self._types = {each.name: _TYPES.get(each.type, np.int64) for each in inputs}
        outputs = [each.name for each in self._session.get_outputs()]
        wanted = "logits" if model.output == "logits" else "last_hidden_state"
        self._output = wanted if wanted in outputs else outputs[0]
        if self._types.keys() - _INPUTS or _ALREADY_SCORED.search(self._output):
            raise DoorkeepError(
                f"{path} takes {', '.join(self._types)} and gives {', '.join(outputs)}. "
                f"Export it to take only {', '.join(_INPUTS)} and to give {wanted}."
            )

    def forward(self, sequences: Sequences, types: Sequences | None = None) -> list[Floats]:
        # One at a time: in a quantized export, the rows of a batch change each other's outputs.
        return list(map(self._run, sequences, types or [[0] * len(ids) for ids in sequences]))

    def _run(self, ids: Sequence[int], types: Sequence[int]) -> Floats:
        given = dict(zip(_INPUTS, (ids, [1] * len(ids), types), strict=True))
        feed: dict[str, Any] = {
            name: np.array([given[name]], kind) for name, kind in self._types.items()
        }
        return np.asarray(self._session.run([self._output], feed)[0][0], np.float32)
