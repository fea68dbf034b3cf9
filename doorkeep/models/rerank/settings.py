"""The `[[reranker]]` table."""

from doorkeep.config.section import Text
from doorkeep.models.encoder.settings import BatchRoute, InputCount, LongInputs


class RerankerRoute(BatchRoute, frozen=True, kw_only=True):
    long_inputs: LongInputs = "windows"
    max_inputs: InputCount = 1000
    # For a model with several outputs: the one that means "relevant".
    label: Text | None = None
