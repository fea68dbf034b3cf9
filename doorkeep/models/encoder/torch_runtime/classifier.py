"""Any sequence classifier that transformers implements."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.architecture import is_leftover
from doorkeep.models.encoder.pretrained import Pretrained
from doorkeep.models.encoder.runtime import Logits
from doorkeep.models.encoder.tokenizer import Tokenizer
from doorkeep.models.encoder.torch_runtime.loading import load_model, run_unpadded


class TorchClassifier:
    def __init__(self, model: Pretrained, tokenizer: Tokenizer, threads: int) -> None:
        folder, self._device = model.source.folder, model.route.device
        auto_class = transformers.AutoModelForSequenceClassification
        self._model, unused = load_model(auto_class, folder, model.route)
        if strays := sorted(name for name in unused if not is_leftover(name)):
            raise DoorkeepError(
                f"The weights in {folder} hold {strays[0]}, which {type(self._model).__name__} "
                "does not use, so its scores would not be those of training. Export the model to "
                "ONNX, and name that file in the route's onnx_file."
            )
        self._tokenizer = tokenizer
        self._threads = threads
        self._takes_types = "token_type_ids" in inspect.signature(self._model.forward).parameters

    def logits(self, sequences: Sequence[list[int]]) -> Logits:
        return run_unpadded(self._forward, sequences, self._device, self._threads)

    def _forward(self, ids: Any) -> Any:
        config = self._model.config.get_text_config()
        if len(ids) > 1 and getattr(config, "pad_token_id", None) is None:
            # Such a decoder refuses any batch, even one with no padding.
            return torch.cat([self._forward(row[None]) for row in ids])
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        types = self._tokenizer.type_ids(ids.shape[1])
        if self._takes_types and any(types):
            inputs["token_type_ids"] = ids.new_tensor(types).expand_as(ids)
        return self._model(**inputs).logits
