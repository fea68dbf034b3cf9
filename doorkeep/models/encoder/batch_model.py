"""An encoder whose requests are batches of texts, and cost their tokens."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from doorkeep.config.service import Config
from doorkeep.cost import FREE, Charge, Cost
from doorkeep.errors import RequestError
from doorkeep.models.contract import Call, Output
from doorkeep.models.encoder.choice import choose_runtime
from doorkeep.models.encoder.loading import Loaded, check_loadable
from doorkeep.models.encoder.memory import return_freed_memory
from doorkeep.models.encoder.model import EncoderModel
from doorkeep.models.encoder.pretrained import Pretrained
from doorkeep.models.encoder.runtime import Resources
from doorkeep.models.encoder.settings import BatchRoute
from doorkeep.models.encoder.text_batch import (
    TextBatch,
    Texts,
    is_quick_to_tokenize,
    tokenize_in_turns,
)

Input = TypeVar("Input", bound=Texts)
Card = TypeVar("Card", bound=Pretrained)


class BatchPipeline(ABC, Generic[Card, Input, Output]):
    """Making one reads no weights."""

    loaded: Loaded | None = None
    _make_batch: Callable[[Input], TextBatch[Output]] | None = None

    def __init__(self, card: Card) -> None:
        self.card = card
        if not card.source.on_hub:
            choose_runtime(card)  # Missing files stop `check` and a lazy route's start too.

    @abstractmethod
    def _load(self, resources: Resources) -> tuple[Loaded, Callable[[Input], TextBatch[Output]]]:
        """The model, and what makes its work of a request."""

    def load(self, cache: Path, threads: int) -> None:
        """Blocks for seconds, or for a download."""
        self.loaded, self._make_batch = self._load(Resources(cache, threads))

    def batch(self, inputs: Input) -> TextBatch[Output]:
        if (make_batch := self._make_batch) is None:
            raise RequestError("unavailable", "the model is not loaded", retry_after=1)
        return make_batch(inputs)

    def close(self) -> None:
        """Requests under way keep the weights until they end."""
        self.loaded = self._make_batch = None
        return_freed_memory()


Settings = TypeVar("Settings", bound=BatchRoute)
Pipeline = TypeVar("Pipeline", bound=BatchPipeline[Any, Any, Any])


class BatchModel(EncoderModel[Settings, Pipeline, Input, Output]):
    is_metered = True
    # A long batch may have to wait for others to end.
    queue_ms = 60_000

    def __init__(self, settings: Settings, config: Config, given: object = None) -> None:
        super().__init__(settings, config)
        self.daily_tokens = settings.daily_tokens

    def check(self) -> None:
        check_loadable(self.settings, self.pipeline.card if self.pipeline else None)

    def cost(self, inputs: Input) -> Cost:
        """Exact, if the texts are quick to count. Others are reserved once `run` has counted."""
        if not (self.pipeline and self.is_loaded and is_quick_to_tokenize(inputs.sizes)):
            return FREE
        try:
            batch = self.pipeline.batch(inputs)
            batch.pieces = list(map(batch.tokenize, range(len(inputs.sizes))))
        except RequestError:  # `run` raises it again, once the request has been charged.
            return FREE
        inputs.tokenized = batch
        return self._cost_of(batch.tokens)

    def run(self, inputs: Input, call: Call) -> Output:
        # The batch refers to its inputs, and a cycle would be freed late.
        batch, inputs.tokenized = inputs.tokenized, None
        with self.turns(call) as (pipeline, run_in_turn):
            if batch is None:
                batch = pipeline.batch(inputs)
                batch.pieces = tokenize_in_turns(batch.tokenize, inputs.sizes, run_in_turn)
            if (tokens := batch.tokens) > call.reserved_tokens:
                call.reserve(self._cost_of(tokens))
            output: Output = run_in_turn(batch)
        call.charge = Charge(tokens)
        return output

    def _cost_of(self, tokens: int) -> Cost:
        return Cost(tokens, max_seconds=math.ceil(self.settings.timeout_ms / 1000))
