"""Any sequence classifier or text encoder that transformers implements."""

import inspect
from typing import Any

import torch
import transformers

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.architecture import is_leftover
from doorkeep.models.encoder.pretrained import Pretrained
from doorkeep.models.encoder.runtime import Floats, Sequences
from doorkeep.models.encoder.tokenizer import Tokenizer
from doorkeep.models.encoder.torch_runtime.loading import load_model, run_unpadded

# For these, AutoModel would also want a decoder.
_WITH_A_DECODER = ("t5", "mt5", "umt5")


class Transformer:
    def __init__(self, model: Pretrained, tokenizer: Tokenizer, threads: int) -> None:
        is_classifier = model.output == "logits"
        self._model = _classifier(model) if is_classifier else _encoder(model)
        self._output = "logits" if is_classifier else "last_hidden_state"
        self._device = model.route.device
        self._tokenizer = tokenizer
        self._threads = threads
        config = self._model.config.get_text_config()
        # Such a decoder's classifier refuses any batch, even one with no padding.
        self._takes_batches = not is_classifier or getattr(config, "pad_token_id", None) is not None
        self._takes_types = (
            "token_type_ids" in inspect.signature(self._model.forward).parameters
            and getattr(config, "type_vocab_size", None) != 1
        )

    def forward(self, sequences: Sequences, types: Sequences | None = None) -> list[Floats]:
        types = types or [self._tokenizer.type_ids(len(ids)) for ids in sequences]
        return run_unpadded(self._forward, [sequences, types], self._device, self._threads)

    def _forward(self, ids: Any, types: Any) -> Any:
        if len(ids) > 1 and not self._takes_batches:
            return torch.cat(list(map(self._forward, ids[:, None], types[:, None])))
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        if self._takes_types and types.any():
            inputs["token_type_ids"] = types
        return self._model(**inputs)[self._output]


def _classifier(model: Pretrained) -> Any:
    folder = model.source.folder
    auto_class = transformers.AutoModelForSequenceClassification
    classifier, unused = load_model(auto_class, folder, model.route)
    if strays := sorted(name for name in unused if not is_leftover(name)):
        raise DoorkeepError(
            f"The weights in {folder} hold {strays[0]}, which {type(classifier).__name__} "
            "does not use, so its scores would not be those of training. Export the model to "
            "ONNX, and name that file in the route's onnx_file."
        )
    return classifier


def _encoder(model: Pretrained) -> Any:
    has_decoder = model.architecture.model_type in _WITH_A_DECODER
    auto_class = transformers.AutoModelForTextEncoding if has_decoder else transformers.AutoModel
    return load_model(auto_class, model.source.folder, model.route, unused=("pooler.",))[0]
