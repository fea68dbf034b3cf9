"""An embedding model on this machine."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from doorkeep.errors import DoorkeepError, RequestError
from doorkeep.models.embedding.card import Card
from doorkeep.models.embedding.exchange import Embedded, ToEmbed
from doorkeep.models.embedding.layers import Transform, normalize
from doorkeep.models.encoder.batch_model import BatchPipeline
from doorkeep.models.encoder.choice import choose_runtime, fetch_weights
from doorkeep.models.encoder.files import fingerprint
from doorkeep.models.encoder.loading import Loaded, load
from doorkeep.models.encoder.pieces import Fitter, Piece
from doorkeep.models.encoder.runtime import Floats, Resources
from doorkeep.models.encoder.text_batch import TextBatch


class Embedder(BatchPipeline[Card, ToEmbed, Embedded]):
    def _load(
        self, resources: Resources
    ) -> tuple[Loaded, Callable[[ToEmbed], TextBatch[Embedded]]]:
        card, route = self.card, self.card.route
        folders = [card.root.within(layer.path) for layer in card.layers if layer.path is not None]
        layer_files = fingerprint(path for folder in folders for path in fetch_weights(folder))
        settings = (card.pooling, card.layers, layer_files, card.prompts, card.lowercase)
        loaded = load(
            card,
            choose_runtime(card),
            resources,
            settings=(*settings, card.max_length, route.long_inputs, route.precision),
            check_output=self._check_states,
        )
        return loaded, partial(_Texts, card, _Network(card, loaded))

    def _check_states(self, output: Floats) -> None:
        width = self.card.architecture.hidden_size
        if output.ndim != 2 or output.shape[1] != width:
            raise DoorkeepError(
                f"{self.card.source.name} must give {width} numbers for each token, as its "
                f"config.json says, but gives the shape {list(output.shape)} for a text."
            )


class _Network:
    """From token IDs to vectors. The requests of a route share it, and so share passes."""

    def __init__(self, card: Card, loaded: Loaded) -> None:
        self._runtime = loaded.runtime
        self._pooling = card.pooling
        self._transforms: list[Transform] = [
            layer.load(card.root, width)
            for layer, width in zip(card.layers, card.widths, strict=False)
        ]
        prompts = {"", *card.prompts.by_name.values()}
        self.fitters = {prompt: _fitter(card, loaded, prompt) for prompt in prompts}

    def forward(self, pieces: list[Piece]) -> Floats:
        states = self._runtime.forward([piece.ids.tolist() for piece in pieces])
        lengths = (piece.prefix_length for piece in pieces)
        vectors = np.stack(list(map(self._pooling.pool, states, lengths)))
        for transform in self._transforms:
            vectors = transform(vectors)
        return vectors


def _fitter(card: Card, loaded: Loaded, prompt: str) -> Fitter:
    encode = loaded.tokenizer.encoder(prompt)
    fitter = Fitter(loaded.tokenizer, encode, card.max_length, card.route.long_inputs)
    if fitter.overhead > card.max_length // 2:
        raise DoorkeepError(
            f"A prompt of {card.route.path} takes {fitter.overhead} of the model's "
            f"{card.max_length} tokens. Shorten it to half of them, in the route's prompts."
        )
    return fitter


class _Texts(TextBatch[Embedded]):
    def __init__(self, card: Card, network: _Network, inputs: ToEmbed) -> None:
        self._card = card
        self._inputs = inputs
        if (fitter := network.fitters.get(inputs.prompt)) is None:
            raise RequestError("unavailable", "the model has just changed", retry_after=1)
        self._fitter = fitter
        if fitter.long_inputs == "truncate" and not inputs.may_truncate:
            advice = f"{fitter.advice}, or set truncate to true"
            self._fitter = replace(fitter, long_inputs="refuse", advice=advice)
        self.forward = network.forward
        self.batch_size = card.batch_tokens

    def tokenize(self, index: int) -> list[Piece]:
        return self._fitter.pieces(self._inputs.texts[index], f"{self._inputs.field}[{index}]")

    def combine(self, outputs: list[list[Floats]]) -> Embedded:
        inputs, pieces = self._inputs, self.pieces
        vectors = np.stack(list(map(self._mean_of_windows, pieces, outputs)))
        if inputs.dimensions:
            vectors = self._as_the_model_scales(vectors[:, : inputs.dimensions])
        if not np.isfinite(vectors).all():
            raise FloatingPointError("the model's output is not finite")
        truncated = [n for n, text in enumerate(inputs.texts) if pieces[n][-1].end < len(text)]
        windowed = [n for n, of_text in enumerate(pieces) if len(of_text) > 1]
        return Embedded(inputs, vectors, self.tokens, truncated, windowed)

    def _mean_of_windows(self, windows: Sequence[Piece], vectors: Sequence[Floats]) -> Floats:
        """Each counts for as many tokens as it has of the text."""
        if len(windows) == 1:
            return vectors[0]
        weights = [max(1, len(window) - self._fitter.overhead) for window in windows]
        return self._as_the_model_scales(np.average(vectors, 0, weights).astype(np.float32))

    def _as_the_model_scales(self, vectors: Floats) -> Floats:
        return normalize(vectors) if self._card.is_normalized else vectors
