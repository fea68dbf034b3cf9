"""A cross-encoder behind a route. Its bodies are Cohere's."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from doorkeep.models.contract import Signature
from doorkeep.models.encoder.batch_model import BatchModel
from doorkeep.models.encoder.listing import BatchLimits, batch_limits, body_bounds
from doorkeep.models.encoder.settings import LongInputs
from doorkeep.models.rerank.card import read_card
from doorkeep.models.rerank.reranker import Ranked, Reranker, ToRank
from doorkeep.models.rerank.settings import RerankerRoute
from doorkeep.replies import BilledUnits, Ranking, RankingMeta

Count = Annotated[int, Meta(ge=1)]

_MAX_BYTES_PER_RESULT = 256
_EXAMPLE_QUERY = "How many people live in Berlin?"
_EXAMPLE_DOCUMENTS = [
    "Berlin is well known for its museums.",
    "Berlin had 3.7 million inhabitants in 2023.",
    "Paris lies on the Seine.",
]
_LONG_INPUTS = {
    "refuse": "A document that is too long for the model is refused.",
    "windows": "A long document gets the score of its best window.",
    "truncate": "A long document is cut short, and its result has `truncated`.",
}


class _Listing(Struct, kw_only=True):
    long_inputs: LongInputs
    runtime: str | None
    precision: str
    limits: BatchLimits


class RerankerModel(BatchModel[RerankerRoute, Reranker, ToRank, Ranked]):
    def read_pipeline(self, *, online: bool) -> Reranker:
        return Reranker(read_card(self.settings, self.home, online=online))

    def describe(self) -> Signature:
        route, pipeline = self.settings, self.pipeline
        loaded = pipeline.loaded if pipeline else None
        return Signature(
            summary=f"Rank documents with {self.name}",
            description=(
                f"Scores from 0 to 1, the best first. {_LONG_INPUTS[route.long_inputs]} "
                "`start` and `end` give the part that was scored, in code points."
            ),
            request=self._request_type(),
            reply=Ranking,
            example={"query": _EXAMPLE_QUERY, "documents": _EXAMPLE_DOCUMENTS[: route.max_inputs]},
            listing=_Listing(
                long_inputs=route.long_inputs,
                runtime=loaded.runtime_name if loaded else None,
                precision=loaded.precision if loaded else route.precision,
                limits=batch_limits(route, pipeline.card.max_length if pipeline else None),
            ),
            fingerprint=loaded.fingerprint if loaded else None,
            extra_reply_bytes=route.max_body_bytes + route.max_inputs * _MAX_BYTES_PER_RESULT,
            **body_bounds(route, self.config.limits),
        )

    def from_request(self, body: Any) -> ToRank:
        documents = [each if isinstance(each, str) else each.text for each in body.documents]
        return ToRank(
            body.query, documents, body.top_n, bool(body.return_documents), body.max_tokens_per_doc
        )

    def to_reply(self, output: Ranked) -> Ranking:
        return Ranking(self.name, output.results, RankingMeta(BilledUnits(output.tokens)))

    def _request_type(self) -> Any:
        route = self.settings
        text: Any = Annotated[str, Meta(max_length=route.max_characters)]
        wrapped = msgspec.defstruct(
            self.schema_name("Document"), [("text", text)], forbid_unknown_fields=True
        )
        document: Any = text | wrapped
        cut = Meta(description="Read only so many tokens of each document.")
        fields: list[Any] = [
            ("query", Annotated[str, Meta(min_length=1, max_length=route.max_characters)]),
            (
                "documents",
                Annotated[list[document], Meta(min_length=1, max_length=route.max_inputs)],
            ),
            ("top_n", Count | None, None),
            ("return_documents", bool | None, None),
            ("max_tokens_per_doc", Annotated[Count, cut] | None, None),
            # Cohere's version 1 has these. They are accepted with values that ask for nothing.
            ("rank_fields", list[Literal["text"]] | None, None),
            ("max_chunks_per_doc", None, None),
        ]
        return msgspec.defstruct(self.schema_name("Request"), fields, forbid_unknown_fields=True)
