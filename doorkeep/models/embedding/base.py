"""The bodies of an embedding route, which are OpenAI's, wherever its vectors are made."""

import re
from abc import abstractmethod
from base64 import b64encode
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
import orjson
from msgspec import Meta, Raw, Struct

from doorkeep.errors import RequestError
from doorkeep.models.contract import Model, Signature
from doorkeep.models.embedding.exchange import Embedded, ToEmbed
from doorkeep.models.embedding.prompts import Prompts
from doorkeep.models.embedding.settings import Dimensions, EmbeddingRoute
from doorkeep.models.encoder.listing import BatchLimits, batch_limits, body_bounds
from doorkeep.models.encoder.runtime import Floats
from doorkeep.models.encoder.settings import LongInputs
from doorkeep.replies import Embedding, EmbeddingList, EmbeddingUsage

# Inside a string, the quote that ends the name would follow a backslash.
_TOKEN_IDS = re.compile(rb'"input"\s*+:\s*+\[\s*+\[?\s*+\d')
# In JSON, with room for a provider's indentation.
_MAX_BYTES_PER_NUMBER = 40
_WIDEST_VECTOR = 8192
_EXAMPLE = ["The cat sleeps on the sofa.", "A kitten is napping on the couch."]
_LONG_INPUTS = {
    "refuse": "A text that is too long for the model is refused.",
    "windows": "A long text gets the mean of its windows, and its index is in `windowed`.",
    "truncate": "A long text is cut short, and its index is in `truncated`.",
}


class Facts(NamedTuple):
    """What is known of the model. That is little, if it is a provider's or not yet downloaded."""

    prompts: Prompts
    width: int | None = None
    is_normalized: bool | None = None
    max_length: int | None = None
    runtime: str | None = None
    precision: str | None = None
    fingerprint: str | None = None
    errors: tuple[str, ...] = ()

    @property
    def max_vector_bytes(self) -> int:
        return (self.width or _WIDEST_VECTOR) * _MAX_BYTES_PER_NUMBER


class _Listing(Struct, kw_only=True):
    dimensions: int | None
    allowed_dimensions: bool | tuple[int, ...]
    normalized: bool | None
    input_types: list[str]
    has_prompts: bool
    long_inputs: LongInputs
    runtime: str | None
    precision: str | None
    limits: BatchLimits


@dataclass(frozen=True, kw_only=True)
class _Signature(Signature):
    facts: Facts


class EmbeddingModel(Model[EmbeddingRoute, ToEmbed, Embedded]):
    is_metered = True
    signature: _Signature

    @abstractmethod
    def facts(self) -> Facts: ...

    def describe(self) -> _Signature:
        route, facts = self.settings, self.facts()
        return _Signature(
            facts=facts,
            summary=f"Embed texts with {self.name}",
            description=f"A vector for each text, in order. {_LONG_INPUTS[route.long_inputs]}",
            request=self._request_type(facts.prompts),
            reply=EmbeddingList,
            example={"input": _EXAMPLE[: route.max_inputs]},
            listing=_Listing(
                dimensions=facts.width,
                allowed_dimensions=route.dimensions,
                normalized=facts.is_normalized,
                input_types=list(facts.prompts.by_name),
                has_prompts=any(facts.prompts.by_name.values()),
                long_inputs=route.long_inputs,
                runtime=facts.runtime,
                precision=facts.precision,
                limits=batch_limits(route, facts.max_length),
            ),
            fingerprint=facts.fingerprint,
            errors=facts.errors,
            extra_reply_bytes=route.max_inputs * facts.max_vector_bytes,
            **body_bounds(route, self.config.limits),
        )

    def from_json(self, data: bytes) -> None:
        """Looks first, since a batch of token IDs may hold too many values to be decoded."""
        if _TOKEN_IDS.search(data):
            raise RequestError(
                "invalid_input",
                "input must be text, since token IDs from another tokenizer mean nothing to this "
                "model; in LangChain's OpenAIEmbeddings, set check_embedding_ctx_length=False",
            )

    def from_request(self, body: Any) -> ToEmbed:
        texts = [body.input] if isinstance(body.input, str) else body.input
        prompt = self.signature.facts.prompts.for_type(body.input_type, "input_type")
        as_base64 = body.encoding_format == "base64"
        return ToEmbed(texts, prompt, self.shortened_to(body.dimensions), as_base64)

    def to_reply(self, output: Embedded) -> EmbeddingList:
        encode = _as_base64 if output.inputs.as_base64 else _as_json
        rows = np.ascontiguousarray(output.vectors, "<f4")
        return EmbeddingList(
            object="list",
            model=self.name,
            data=[Embedding("embedding", index, encode(row)) for index, row in enumerate(rows)],
            usage=EmbeddingUsage(output.tokens, output.tokens),
            truncated=list(output.truncated),
            windowed=list(output.windowed),
        )

    def shortened_to(self, asked: int | None) -> int | None:
        allowed, width = self.settings.dimensions, self.signature.facts.width
        if asked is None or asked == width:
            return None
        if allowed is True:
            if width is None or asked < width:
                return asked
            raise RequestError("invalid_input", f"dimensions must be at most {width}")
        if allowed and asked in allowed:
            return asked
        sizes = ", ".join(map(str, sorted({*(allowed or ()), *([width] if width else [])})))
        rule = f"be left out, or be one of: {sizes}" if sizes else "be left out"
        raise RequestError(
            "invalid_input", f"dimensions must {rule}; this route offers no other size"
        )

    def _request_type(self, prompts: Prompts) -> Any:
        route = self.settings
        text: Any = Annotated[str, Meta(min_length=1, max_length=route.max_characters)]
        texts = Annotated[list[text], Meta(min_length=1, max_length=route.max_inputs)]
        input_type: Any = Annotated[
            str,
            Meta(
                description="Picks the prompt that the model was trained with, if it has any.",
                extra_json_schema={"enum": list(prompts.by_name)},
            ),
        ]
        fields: list[Any] = [
            ("input", text | texts),
            ("input_type", input_type | None, None),
            ("dimensions", Dimensions | None, None),
            ("encoding_format", Literal["float", "base64"] | None, None),
            ("user", Annotated[str, Meta(description="Accepted, and not used.")] | None, None),
        ]
        return msgspec.defstruct(self.schema_name("Request"), fields, forbid_unknown_fields=True)


def _as_base64(vector: Floats) -> str:
    return b64encode(vector.data).decode()


def _as_json(vector: Floats) -> Any:
    """Each number in the fewest digits that give it back, with no Python float made for it."""
    return Raw(orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY))
