"""mosec, with orjson in place of its JSON hooks. BATCH and WORKERS in the environment set it up.

Named rows become one DataFrame for a whole batch.
"""

import os
from itertools import chain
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
        rows = orjson.loads(data)["inputs"]
        return rows if isinstance(rows[0], dict) else np.asarray(rows)

    def forward(self, rows: Any) -> Any:
        if isinstance(rows, list):
            import pandas

            rows = pandas.DataFrame(rows)
        # orjson takes only arrays in C's order, which the boosters do not give.
        return np.ascontiguousarray(self.pipeline.predict_proba(rows))

    def serialize(self, probabilities: Any) -> Any:
        return orjson.dumps({"probabilities": probabilities}, option=orjson.OPT_SERIALIZE_NUMPY)


class Batching(Plain):
    def forward(self, requests: Any) -> Any:
        is_named = isinstance(requests[0], list)
        rows = list(chain(*requests)) if is_named else np.concatenate(requests)
        probabilities = super().forward(rows)
        return np.split(probabilities, np.cumsum([len(rows) for rows in requests])[:-1])


if __name__ == "__main__":
    server, workers = mosec.Server(), int(os.environ.get("WORKERS", 1))
    if batch := int(os.environ.get("BATCH", 0)):
        server.append_worker(Batching, num=workers, max_batch_size=batch, max_wait_time=1)
    else:
        server.append_worker(Plain, num=workers)
    server.run()
