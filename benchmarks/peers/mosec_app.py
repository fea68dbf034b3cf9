"""mosec, with orjson in place of its JSON hooks. BATCH in the environment turns batching on."""

import os
from typing import Any

import joblib
import mosec
import numpy as np
import orjson


class Plain(mosec.Worker):
    def __init__(self) -> None:
        super().__init__()
        self.pipeline = joblib.load("pipeline.joblib")

    def deserialize(self, data: bytes) -> Any:
        return np.asarray(orjson.loads(data)["inputs"])

    def forward(self, rows: Any) -> Any:
        return self.pipeline.predict_proba(rows)

    def serialize(self, probabilities: Any) -> Any:
        return orjson.dumps({"probabilities": probabilities}, option=orjson.OPT_SERIALIZE_NUMPY)


class Batching(Plain):
    def forward(self, requests: Any) -> Any:
        probabilities = self.pipeline.predict_proba(np.concatenate(requests))
        return np.split(probabilities, np.cumsum([len(rows) for rows in requests])[:-1])


if __name__ == "__main__":
    server = mosec.Server()
    if batch := int(os.environ.get("BATCH", 0)):
        server.append_worker(Batching, max_batch_size=batch, max_wait_time=1)
    else:
        server.append_worker(Plain)
    server.run()
