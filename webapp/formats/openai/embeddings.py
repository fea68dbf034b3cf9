"""Embeddings."""

from doorkeep.webapp.formats.by_name import ByNameAdapter
from doorkeep.webapp.formats.openai.errors import OPENAI


class EmbeddingsAdapter(ByNameAdapter):
    format = OPENAI
    summary = "Embed texts, in OpenAI's format"
