"""The replies of doorkeep's own format. The service writes these types, and `Client` reads them."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, field

Label = str | int | float | bool

ColumnType = Literal["number", "string", "boolean"]
Mode = Literal["sliding", "chunks"]
FinishReason = Literal["stop", "length", "refusal", "content_filter", "other"]
Status = Literal["pending", "approved", "denied", "revoked", "expired"]


def _open_enum(choices: object) -> Meta:
    """Described, but not checked, so that a client also takes the values of a later service."""
    return Meta(extra_json_schema={"enum": list(get_args(choices))})


class ErrorDetail(Struct, frozen=True):
    code: str
    message: str


class Error(Struct, frozen=True):
    """The message gives the place and the rule, and never repeats what was sent."""

    error: ErrorDetail


class NewKey(Struct, frozen=True):
    """The key is shown this once."""

    request_id: str
    api_key: str
    status: Annotated[str, _open_enum(Status)]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(request_id={self.request_id!r}, status={self.status!r})"


class DayOfUse(Struct, frozen=True):
    """One UTC day on one route. Cached tokens are part of the input, and estimated ones of all."""

    day: str
    route: str
    requests: int
    tokens: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    estimated_tokens: int
    cost: float


class Usage(Struct, frozen=True):
    """Days without use are left out. Each `cost` is in `currency`."""

    currency: str
    days: list[DayOfUse]


class ListedModel(Struct, frozen=True):
    """What /v1/models says of every model. Each kind adds fields of its own."""

    id: str
    path: str
    fingerprint: str | None


class Column(Struct, frozen=True, omit_defaults=True):
    """What a table model takes in one cell of a row. `categories` are shown to approved keys."""

    name: str | None
    type: ColumnType
    nullable: bool
    categories: list[Label] | None = None
    # The model drops this column. It takes any cell, and a named row may leave it out.
    ignored: bool = False


class Unseen(Struct, frozen=True):
    """A cell with a category that the model was not fitted on."""

    row: int
    feature: str | int


class Predictions(Struct, frozen=True, omit_defaults=True):
    """For each row: the index of its class, every class's probability, and its label."""

    predictions: list[int]
    probabilities: list[list[float]]
    labels: list[Label]
    unseen: list[Unseen] = field(default_factory=list)


class Labels(Struct, frozen=True, omit_defaults=True):
    """From a classifier that has no probabilities: each row's class, as an index and a label."""

    predictions: list[int]
    labels: list[Label]
    unseen: list[Unseen] = field(default_factory=list)


class Estimates(Struct, frozen=True, omit_defaults=True):
    """A regressor's number for each row."""

    predictions: list[float]
    unseen: list[Unseen] = field(default_factory=list)


class Window(Struct, frozen=True):
    start: int
    end: int
    text: str
    scores: dict[str, float]
    labels: list[str]


class Summary(Struct, frozen=True):
    max: dict[str, float]
    mean: dict[str, float]


class TextScores(Struct, frozen=True):
    """What a model made of one text."""

    model: str
    mode: Annotated[str, _open_enum(Mode)]
    window_size: int
    overlap: int
    tokens: int
    labels: list[str]
    windows: list[Window]
    summary: Summary


class TextResults(Struct, frozen=True):
    """For each of `texts`, what it would have got by itself."""

    results: list[TextScores]


class Generation(Struct, frozen=True):
    """The text may be empty. A count that the provider left out is null."""

    text: str
    model: str
    finish_reason: Annotated[str, _open_enum(FinishReason)]
    input_tokens: int | None
    output_tokens: int | None


class Embedding(Struct, frozen=True):
    """With `encoding_format` "base64", the vector is its little-endian float32 bytes."""

    object: Literal["embedding"]
    index: int
    embedding: list[float] | str


class EmbeddingUsage(Struct, frozen=True):
    prompt_tokens: int
    total_tokens: int


class EmbeddingList(Struct, frozen=True, omit_defaults=True):
    """`truncated` and `windowed` are the indexes of texts that were too long for one pass."""

    object: Literal["list"]
    model: str
    data: list[Embedding]
    usage: EmbeddingUsage
    truncated: list[int] = field(default_factory=list)
    windowed: list[int] = field(default_factory=list)


class RankedDocument(Struct, frozen=True):
    text: str


class RerankResult(Struct, frozen=True, omit_defaults=True):
    """The score is that of `documents[index][start:end]`."""

    index: int
    relevance_score: float
    start: int
    end: int
    # The document's end was not read.
    truncated: bool = False
    document: RankedDocument | None = None


class BilledUnits(Struct, frozen=True):
    input_tokens: int


class RankingMeta(Struct, frozen=True):
    billed_units: BilledUnits


class Ranking(Struct, frozen=True):
    """The most relevant document comes first."""

    model: str
    results: list[RerankResult]
    meta: RankingMeta
