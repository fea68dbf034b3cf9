"""Asking Ollama, or a server with OpenAI's API, for vectors."""

import re
from base64 import b64decode
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw, Struct

from doorkeep.models.embedding.exchange import ToEmbed
from doorkeep.models.encoder.runtime import Floats
from doorkeep.models.llm import failures
from doorkeep.models.llm.exchange import TokenCount
from doorkeep.outbound import Call, CallFailed
from doorkeep.scheduling.waiting import blocking

_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|input length|input.{0,30} too (long|large)"
    r"|must have less than \d+ tokens"
)
_TOO_MANY = re.compile(r"tokens.per.request|batch size|request too large|too many (inputs|tokens)")
_CAN_BE_THE_CALLERS = (400, 413, 422, 429, 500)
_QUICK_TO_READ_BYTES = 128 * 1024

_decode_vector = msgspec.json.Decoder(str | list[float]).decode


class Answer(NamedTuple):
    vectors: Floats
    # None if the provider did not count.
    tokens: int | None


class Reply(Struct):
    """A provider's reply. Its class also knows how to ask for one."""

    path: ClassVar[str]
    options: ClassVar[Mapping[str, Any]]

    error: Any = None

    @classmethod
    def request(cls, model: str, inputs: ToEmbed) -> bytes:
        texts = [inputs.prompt + text for text in inputs.texts]
        size = {"dimensions": inputs.dimensions} if inputs.dimensions else {}
        return msgspec.json.encode({"model": model, "input": texts, **size, **cls.options})

    def read(self) -> tuple[list[Raw], int | None]:
        """Each input's vector, still encoded, and the count of tokens."""
        raise NotImplementedError


class _OllamaReply(Reply):
    path: ClassVar[str] = "/api/embed"
    # Otherwise Ollama silently drops the end of a long text.
    options: ClassVar[Mapping[str, Any]] = {"truncate": False}

    embeddings: list[Raw] = []
    prompt_eval_count: TokenCount | None = None

    def read(self) -> tuple[list[Raw], int | None]:
        return self.embeddings, self.prompt_eval_count


class _Item(Struct):
    embedding: Raw
    # Some servers leave a zero out.
    index: int = 0


class _Usage(Struct):
    prompt_tokens: TokenCount | None = None
    total_tokens: TokenCount | None = None


class _OpenAiReply(Reply):
    path: ClassVar[str] = "/embeddings"
    # As OpenAI's own client asks. A server that ignores it sends numbers.
    options: ClassVar[Mapping[str, Any]] = {"encoding_format": "base64"}

    data: list[_Item] = []
    usage: _Usage | None = None

    def read(self) -> tuple[list[Raw], int | None]:
        items, usage = sorted(self.data, key=lambda item: item.index), self.usage or _Usage()
        if [item.index for item in items] not in ([*range(len(items))], [0] * len(items)):
            raise ValueError("the indexes have gaps")
        return [item.embedding for item in items], usage.prompt_tokens or usage.total_tokens


REPLIES: Mapping[str, type[Reply]] = {"ollama": _OllamaReply, "openai": _OpenAiReply}


def fetch(call: Call, reply_type: type[Reply], inputs: ToEmbed) -> Answer:
    """Raises `UpstreamError`, with no cause chained, since that could quote the reply."""
    try:
        head, body = call.send(), call.read_all()
    except CallFailed as failure:
        if failure.problem == "timeout":
            raise failures.timed_out("send fewer texts at once") from None
        raise failures.from_transport(failure) from None
    if head.status_code != 200:
        raise _refusal(head.status_code, head.headers.get("retry-after"), body, inputs)
    read = partial(_answer, body, reply_type, inputs)
    try:
        return blocking(read) if len(body) > _QUICK_TO_READ_BYTES else read()
    except (ValueError, RecursionError):
        raise failures.failed(failures.NOT_ITS_FORMAT) from None


def _answer(body: bytes, reply_type: type[Reply], inputs: ToEmbed) -> Answer:
    reply = msgspec.json.decode(body, type=reply_type)
    if reply.error:
        raise failures.failed("the provider gave up after it had accepted the call")
    encoded, tokens = reply.read()
    if len(encoded) != len(inputs.texts):
        raise failures.failed("the reply does not hold a vector for each text; check base_url")
    vectors = np.stack([_vector(each) for each in encoded])
    if not (vectors.size and np.isfinite(vectors).all()):
        raise failures.failed("the reply holds empty vectors, NaN or infinity; check model")
    width = vectors.shape[1]
    if inputs.dimensions and inputs.dimensions > width:  # Ollama then gives all that it has.
        mistake = f"dimensions must be at most {width}"
        raise failures.UpstreamError("invalid_input", mistake, mistake)
    if inputs.dimensions not in (None, width):
        raise failures.failed("the provider ignored dimensions; check the route's dimensions")
    return Answer(vectors, tokens or None)


def _vector(encoded: Raw) -> Floats:
    vector = _decode_vector(encoded)
    if isinstance(vector, str):
        return np.frombuffer(b64decode(vector, validate=True), "<f4")
    with np.errstate(over="ignore"):
        return np.array(vector, np.float32)


def _refusal(
    status: int, retry_after: str | None, body: bytes, inputs: ToEmbed
) -> failures.UpstreamError:
    error_text = failures.error_text_of(body)
    if status in _CAN_BE_THE_CALLERS and (mistake := _callers_mistake(status, error_text, inputs)):
        return failures.UpstreamError("invalid_input", mistake, f"HTTP {status}: {mistake}")
    return failures.not_the_callers(status, retry_after, error_text)


def _callers_mistake(status: int, error_text: str, inputs: ToEmbed) -> str | None:
    if _TOO_LONG.search(error_text):
        longest = inputs.sizes.index(max(inputs.sizes))
        return (
            "a text has more tokens than the model takes, and the longest is "
            f"{inputs.field}[{longest}]; split it into shorter texts"
        )
    if status == 413 or _TOO_MANY.search(error_text):
        return "input is more than the provider takes in one request; send fewer texts at once"
    if status in (400, 422) and inputs.dimensions and "dimension" in error_text:
        return "dimensions is not accepted by this model with that value; leave it out"
    return None
