"""Any number of texts through an embedding model or a reranker, in as many requests as it takes."""

import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from doorkeep.client.batches import batches_within
from doorkeep.client.errors import ClientError, InvalidRequest, UnexpectedReply
from doorkeep.client.replies import Embeddings, Model, Ranking
from doorkeep.client.rows import ENCODER
from doorkeep.client.transport import Send
from doorkeep.replies import EmbeddingList
from doorkeep.replies import Ranking as RankingReply

T = TypeVar("T")

# So that a slow model answers each request within the client's timeout.
_MAX_BODY_BYTES = 512 * 1024
_KINDS = {"input": "embedding", "documents": "reranker"}
_TEXT_IN_MESSAGE = re.compile(r"\b(input|documents)\[(\d{1,9})\]")


def embed_all(
    texts: Sequence[str], options: dict[str, Any], model: Model, send: Send
) -> Embeddings:
    """A failure carries the vectors so far, which were paid for, as its `partial`."""
    body = {**options, "encoding_format": "base64"}
    rows: list[bytes] = []
    whole = Embeddings(_as_vectors([]), 0, [], [], model.fingerprint)
    try:
        replies = _replies(texts, "input", body, model, send, EmbeddingList)
        for indexes, reply, fingerprint in replies:
            if [item.index for item in reply.data] != list(range(len(indexes))):
                raise UnexpectedReply("The service's reply does not fit the texts that were sent.")
            rows += [b64decode(str(item.embedding)) for item in reply.data]
            whole.truncated.extend(indexes[place] for place in reply.truncated)
            whole.windowed.extend(indexes[place] for place in reply.windowed)
            tokens = whole.tokens + reply.usage.total_tokens
            whole = replace(whole, tokens=tokens, fingerprint=fingerprint)
    except ClientError as error:
        error.partial = replace(whole, vectors=_as_vectors(rows)) if rows else None
        raise
    width = options.get("dimensions") or model.dimensions or 0
    return replace(whole, vectors=_as_vectors(rows, width))


def rank_all(documents: Sequence[str], body: dict[str, Any], model: Model, send: Send) -> Ranking:
    """A document's score does not depend on the others, so the parts' results can be merged."""
    parts = list(_replies(documents, "documents", body, model, send, RankingReply))
    results = [
        replace(result, index=indexes[result.index])
        for indexes, reply, _ in parts
        for result in reply.results
    ]
    tokens = sum(reply.meta.billed_units.input_tokens for _, reply, _ in parts)
    fingerprint = parts[0][2] if parts else model.fingerprint
    results.sort(key=lambda result: -result.relevance_score)
    return Ranking(results[: body.get("top_n")], tokens, fingerprint)


def _replies(
    texts: Sequence[str],
    field: str,
    body: dict[str, Any],
    model: Model,
    send: Send,
    reply_type: type[T],
) -> Iterator[tuple[list[int], T, str | None]]:
    """Each with the indexes of its texts, and the fingerprint of the model that gave it."""
    if model.kind != _KINDS[field]:
        raise InvalidRequest(
            f"{model.path} is a route of the kind {model.kind}, not {_KINDS[field]}."
        )
    max_bytes = min(model.limits["body_bytes"], _MAX_BODY_BYTES)
    room = max_bytes - len(ENCODER.encode({**body, field: []}))
    encoded = enumerate(map(ENCODER.encode, texts))
    for batch in batches_within(encoded, model.limits["max_inputs"], room):
        try:
            yield batch.sent, *send(reply_type, {**body, field: batch.inputs})
        except InvalidRequest as error:
            error.message = _renumbered(error.message, batch.sent[0])
            raise


def _renumbered(message: str, first: int) -> str:
    """The service counts a request's texts, and the caller all of them."""
    return _TEXT_IN_MESSAGE.sub(lambda found: f"{found[1]}[{first + int(found[2])}]", message)


def _as_vectors(rows: list[bytes], width: int = 0) -> Any:
    import numpy as np  # Here, so that the client's other uses start without it.

    numbers = np.frombuffer(bytearray().join(rows), "<f4")
    return numbers.reshape(len(rows), -1 if rows else width)
