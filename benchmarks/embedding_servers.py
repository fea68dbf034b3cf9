"""doorkeep and Infinity, serving the same embedding model and reranker, and how each is asked."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from benchmarks import harness

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"

_INFINITY = ["infinity-emb[server,torch]==0.0.78", "torch==2.13.0"]
_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "INFINITY_ANONYMOUS_USAGE_STATS": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


@dataclass(frozen=True)
class Rival:
    server: harness.Server
    # Before /embeddings and /rerank.
    prefix: str = ""
    keys: Sequence[str] = ()

    def embedding(self, texts: Sequence[str]) -> harness.Request:
        return self._request("/embeddings", {"model": "minilm", "input": texts})

    def reranking(self, query: str, documents: Sequence[str]) -> harness.Request:
        return self._request("/rerank", {"model": "marco", "query": query, "documents": documents})

    def vectors(self, texts: Sequence[str]) -> Any:
        return np.array([each["embedding"] for each in answer(self.embedding(texts))["data"]])

    def scores(self, query: str, documents: Sequence[str]) -> Any:
        results = answer(self.reranking(query, documents))["results"]
        return np.array([r["relevance_score"] for r in sorted(results, key=lambda r: r["index"])])

    def load(self, request: harness.Request, connections: int, seconds: int) -> harness.Load:
        load = harness.run_load(request, connections=connections, seconds=seconds)
        if load.failures:
            raise SystemExit(f"{load.failures} of {load.requests} requests to {request.url} failed")
        answer(request)  # What wrk left unfinished must not run in the next rival's turn.
        return load

    def _request(self, path: str, body: object) -> harness.Request:
        url = self.server.url + self.prefix + path
        return harness.Request(url, json.dumps(body).encode(), self.keys)


def answer(request: harness.Request) -> Any:
    reply = request.send(timeout=600)
    reply.raise_for_status()
    return reply.json()


def seconds_for(request: harness.Request) -> float:
    began = time.perf_counter()
    request.send(timeout=600).raise_for_status()
    return time.perf_counter() - began


@contextmanager
def doorkeep(name: str, precision: str, *, with_reranker: bool) -> Iterator[Rival]:
    """The first start prepares the graphs, and the second is the one that is measured."""
    instance = harness.scratch(f"embeddings-{name}")
    tables = {"embedding": [{"path": "/minilm", "model": EMBEDDER, "precision": precision}]}
    if with_reranker:
        tables["reranker"] = [{"path": "/marco", "model": RERANKER, "precision": precision}]
    (instance / "doorkeep.toml").write_bytes(msgspec.toml.encode(tables))
    keys = harness.issue_keys(instance)
    with harness.doorkeep_server(instance):
        pass
    with harness.doorkeep_server(instance) as server:
        yield Rival(server, "/v1", keys)


@contextmanager
def infinity() -> Iterator[Rival]:
    program = harness.peer_environment("infinity", _INFINITY) / "infinity_emb"
    port, folder = harness.free_port(), harness.scratch("embeddings-infinity")
    command: harness.Command = [program, "v2", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--engine", "torch", "--no-bettertransformer", "--device", "cpu"]
    command += ["--dtype", "float32", "--no-model-warmup", "--log-level", "warning"]
    for name, model in (("minilm", EMBEDDER), ("marco", RERANKER)):
        command += ["--model-id", model, "--served-model-name", name]
    env, log = {**_NO_TELEMETRY, "INFINITY_HOME": str(folder)}, folder / "server.log"
    with harness.running(command, port=port, log=log, ready="/health", env=env) as server:
        yield Rival(server)
