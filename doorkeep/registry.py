"""Every kind of model, and every path of another wire format.

Config tables, reserved paths, routes and the API description follow from these tables. They
hold import paths, so that a service imports only what it serves.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    # A `Route` subclass. Reading any configuration imports it, so its module must be light.
    settings: str
    # A `Model` subclass, or a function with the arguments of one.
    model: str


class FormatPath(NamedTuple):
    # The path exists when a route of this kind does, and reaches all such routes. It is also
    # served under /KIND, beside a list of those routes, for clients that offer all that is listed.
    kind: str
    # An `Adapter` subclass.
    adapter: str


def _built_in(folder: str, settings: str, model: str) -> Kind:
    package = f"doorkeep.models.{folder}"
    return Kind(f"{package}.settings:{settings}", f"{package}.model:{model}")


# By the name of their table in doorkeep.toml.
KINDS = {
    "classifier": _built_in("tabular", "ClassifierRoute", "TabularModel"),
    "regressor": _built_in("tabular", "RegressorRoute", "TabularModel"),
    "text": _built_in("text", "TextRoute", "TextModel"),
    "embedding": _built_in("embedding", "EmbeddingRoute", "embedding_model"),
    "reranker": _built_in("rerank", "RerankerRoute", "RerankerModel"),
    "llm": _built_in("llm", "LlmRoute", "LlmModel"),
}

_FORMATS = "doorkeep.webapp.formats"

FORMAT_PATHS = {
    "/v1/chat/completions": FormatPath("llm", f"{_FORMATS}.openai.chat:ChatAdapter"),
    "/v1/responses": FormatPath("llm", f"{_FORMATS}.openai.responses:ResponsesAdapter"),
    "/v1/messages": FormatPath("llm", f"{_FORMATS}.anthropic.messages:MessagesAdapter"),
    "/v1/messages/count_tokens": FormatPath("llm", f"{_FORMATS}.anthropic.messages:CountAdapter"),
    "/v1/embeddings": FormatPath("embedding", f"{_FORMATS}.openai.embeddings:EmbeddingsAdapter"),
    "/v1/rerank": FormatPath("reranker", f"{_FORMATS}.cohere.rerank:RerankAdapter"),
    "/v2/rerank": FormatPath("reranker", f"{_FORMATS}.cohere.rerank:RerankAdapter"),
}

# By kind, the `OtherBody` subclasses for what a route's own path takes beside its own body.
OTHER_BODIES = {
    "text": (
        f"{_FORMATS}.text_batches:TextsBody",
        f"{_FORMATS}.huggingface:TextClassificationBody",
    ),
    "embedding": (f"{_FORMATS}.huggingface:FeatureExtractionBody",),
}
