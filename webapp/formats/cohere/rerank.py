"""Reranking, in the format of Cohere's versions 1 and 2."""

from msgspec import Struct

from doorkeep.webapp.endpoint import WireFormat
from doorkeep.webapp.formats.by_name import ByNameAdapter


class CohereError(Struct):
    """The message gives the place and the rule, and never repeats what was sent."""

    code: str
    message: str


class RerankAdapter(ByNameAdapter):
    format = WireFormat("cohere", CohereError, lambda error: CohereError(error.code, error.message))
    summary = "Rank documents, in Cohere's format"
