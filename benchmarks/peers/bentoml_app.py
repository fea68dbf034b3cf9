"""BentoML. An async API skips its thread pool; a batchable one has to return plain rows."""

import bentoml
import joblib
import numpy as np

service = bentoml.service(
    workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}}
)


@service
class Plain:
    def __init__(self) -> None:
        self.pipeline = joblib.load("pipeline.joblib")

    @bentoml.api
    async def predict(self, inputs: list[list[float]]) -> list[list[float]]:
        return self.pipeline.predict_proba(np.asarray(inputs)).tolist()


@service
class Batching:
    def __init__(self) -> None:
        self.pipeline = joblib.load("pipeline.joblib")

    @bentoml.api(batchable=True, max_batch_size=4096, max_latency_ms=10_000)
    async def predict(self, inputs: list[list[float]]) -> list[list[float]]:
        return self.pipeline.predict_proba(np.asarray(inputs)).tolist()
