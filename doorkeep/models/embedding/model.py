"""An embedding model behind a route."""

from doorkeep.config.service import Config
from doorkeep.models.embedding.base import EmbeddingModel, Facts
from doorkeep.models.embedding.card import read_card
from doorkeep.models.embedding.embedder import Embedder
from doorkeep.models.embedding.exchange import Embedded, ToEmbed
from doorkeep.models.embedding.prompts import Prompts
from doorkeep.models.embedding.settings import EmbeddingRoute
from doorkeep.models.encoder.batch_model import BatchModel


def embedding_model(route: EmbeddingRoute, config: Config, given: object = None) -> EmbeddingModel:
    if route.provider is None:
        return LocalEmbeddingModel(route, config)
    from doorkeep.models.embedding.provider_model import ProviderEmbeddingModel

    return ProviderEmbeddingModel(route, config)


class LocalEmbeddingModel(BatchModel[EmbeddingRoute, Embedder, ToEmbed, Embedded], EmbeddingModel):
    def read_pipeline(self, *, online: bool) -> Embedder:
        return Embedder(read_card(self.settings, self.home, online=online))

    def facts(self) -> Facts:
        if self.pipeline is None:
            return Facts(Prompts({"query": "", "document": ""}, ""))
        card, loaded = self.pipeline.card, self.pipeline.loaded
        return Facts(
            card.prompts,
            card.widths[-1],
            card.is_normalized,
            card.max_length,
            runtime=loaded.runtime_name if loaded else None,
            precision=loaded.precision if loaded else self.settings.precision,
            fingerprint=loaded.fingerprint if loaded else None,
        )
