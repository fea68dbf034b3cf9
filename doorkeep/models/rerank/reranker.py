"""Scoring documents against a query, each by its best window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from doorkeep.errors import RequestError
from doorkeep.models.encoder.batch_model import BatchPipeline
from doorkeep.models.encoder.choice import choose_runtime
from doorkeep.models.encoder.loading import Loaded, load, require_logits
from doorkeep.models.encoder.pieces import Fitter, Piece
from doorkeep.models.encoder.runtime import Floats, Resources
from doorkeep.models.encoder.text_batch import TextBatch, Texts
from doorkeep.models.encoder.windows import cut_points
from doorkeep.models.rerank.card import Card
from doorkeep.replies import RankedDocument, RerankResult

if TYPE_CHECKING:
    from doorkeep.models.encoder.tokenizer import Tokenizer

# So that an answer which one window's edge cuts through lies whole in the next.
_OVERLAP = 0.25


@dataclass
class ToRank(Texts):
    query: str
    documents: Sequence[str]
    top_n: int | None = None
    return_documents: bool = False
    # The caller's own wish to have only the start of each document read.
    max_tokens_per_document: int | None = None

    @cached_property
    def sizes(self) -> list[int]:
        return [len(self.query) + len(document) for document in self.documents]


class Ranked(NamedTuple):
    results: list[RerankResult]
    tokens: int


class Reranker(BatchPipeline[Card, ToRank, Ranked]):
    def _load(self, resources: Resources) -> tuple[Loaded, Callable[[ToRank], TextBatch[Ranked]]]:
        card, route = self.card, self.card.route
        settings = (card.relevant, card.prompt, card.lowercase, card.max_length)
        loaded = load(
            card,
            choose_runtime(card),
            resources,
            settings=(*settings, route.long_inputs, route.precision),
            check_output=partial(require_logits, card, card.output_count),
        )
        return loaded, partial(_Documents, card, loaded.tokenizer, partial(_forward, loaded))


def _forward(loaded: Loaded, pieces: list[Piece]) -> list[Floats]:
    pair = loaded.tokenizer.pair
    types = [pair.type_ids(piece.prefix_length, len(piece)) for piece in pieces]
    return loaded.runtime.forward([piece.ids.tolist() for piece in pieces], types)


class _Documents(TextBatch[Ranked]):
    def __init__(
        self,
        card: Card,
        tokenizer: "Tokenizer",
        forward: Callable[[list[Piece]], list[Floats]],
        inputs: ToRank,
    ) -> None:
        self._card = card
        self._tokenizer = tokenizer
        self._inputs = inputs
        self.forward = forward
        self.batch_size = card.batch_tokens

    def tokenize(self, index: int) -> list[Piece]:
        fitter, text = self._fitter, self._wanted_part(self._inputs.documents[index])
        limit = fitter.max_length
        if fitter.overhead > limit // 2 and len(fitter.encode(text)) > limit:
            raise RequestError(
                "invalid_input",
                f"query has {fitter.overhead} tokens, which leaves too few of the model's {limit} "
                f"for documents[{index}]; shorten it to {limit // 2}",
            )
        return fitter.pieces(text, f"documents[{index}], with the query,")

    def combine(self, outputs: list[list[Floats]]) -> Ranked:
        odds = [_log_odds(logits, self._card.relevant) for logits in outputs]
        # By the odds, which still differ where the scores have reached 1.
        order = sorted(range(len(odds)), key=lambda index: -odds[index].max())
        results = [self._result(index, odds[index]) for index in order[: self._inputs.top_n]]
        return Ranked(results, self.tokens)

    @cached_property
    def _fitter(self) -> Fitter:
        card = self._card
        encode = self._tokenizer.pair_encoder(card.prompt + self._inputs.query)
        return Fitter(self._tokenizer, encode, card.max_length, card.route.long_inputs, _OVERLAP)

    def _wanted_part(self, text: str) -> str:
        if (most := self._inputs.max_tokens_per_document) is None:
            return text
        offsets = self._tokenizer.offsets(text)
        return text if len(offsets) <= most else text[: cut_points(offsets, len(text))[most]]

    def _result(self, index: int, odds: Floats) -> RerankResult:
        text, windows = self._inputs.documents[index], self.pieces[index]
        best = windows[odds.argmax()]
        return RerankResult(
            index=index,
            relevance_score=float(np.exp(-np.logaddexp(0, -float(odds.max())))),
            start=best.start,
            end=best.end,
            truncated=windows[-1].end < len(text),
            document=RankedDocument(text) if self._inputs.return_documents else None,
        )


def _log_odds(logits: Sequence[Floats], relevant: int) -> Floats:
    """For each window. Their sigmoid is the one output's, or the softmax of several."""
    rows = np.array(logits)
    if not np.isfinite(rows).all():
        raise FloatingPointError("the model's output is not finite")
    if rows.shape[1] == 1:
        return rows[:, 0]
    return np.asarray(rows[:, relevant] - np.logaddexp.reduce(np.delete(rows, relevant, 1), axis=1))
