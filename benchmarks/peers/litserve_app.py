"""LitServe, with its ZeroMQ queue. Arguments: the port."""

import sys
from typing import Any

import joblib
import litserve
import numpy as np


class Classifier(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self.pipeline = joblib.load("pipeline.joblib")

    def decode_request(self, request):
        return np.asarray(request["inputs"])

    def predict(self, rows: Any) -> Any:
        return self.pipeline.predict_proba(rows)

    def encode_response(self, probabilities):
        return {"probabilities": probabilities.tolist()}


if __name__ == "__main__":
    server = litserve.LitServer(Classifier(), accelerator="cpu", fast_queue=True)
    server.run(
        host="127.0.0.1", port=int(sys.argv[1]), log_level="warning", generate_client_file=False
    )
