"""Prometheus metrics. Every label value comes from the configuration or from our own code."""

import os
from functools import cache
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, values
from prometheus_client.multiprocess import MultiProcessCollector

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class Metrics:
    def __init__(self, shared_folder: str | None = None) -> None:
        self._registry = CollectorRegistry()
        own = None if shared_folder else self._registry
        if shared_folder:
            MultiProcessCollector(self._registry, shared_folder)  # type: ignore[no-untyped-call]
        self._requests = Counter(
            "doorkeep_requests", "Requests answered", ["route", "status"], registry=own
        )
        self._latency = Histogram(
            "doorkeep_request_seconds", "Time to answer", ["route"], buckets=_SECONDS, registry=own
        )
        self._refusals = Counter("doorkeep_refusals", "Errors sent", ["code"], registry=own)
        self.waiting = Gauge(
            "doorkeep_waiting_requests",
            "Requests waiting for a model",
            multiprocess_mode="livesum",
            registry=own,
        )

    def record(self, route: str, status: int, error_code: str, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._latency.labels(route).observe(seconds)
        if error_code:
            self._refusals.labels(error_code).inc()

    def render(self) -> bytes:
        return generate_latest(self._registry)


@cache
def metrics_of_all_workers(folder: str) -> Metrics:
    """One per process, so that counts outlast a reload."""
    Path(folder).mkdir(mode=0o700, exist_ok=True)
    # The documented way, this variable alone, works only before prometheus-client is imported. An
    # owner's script may have imported it, and /metrics would then be empty. So its undocumented
    # `ValueClass` is set too, and setup.cfg allows only versions that were tested.
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
    values.ValueClass = values.MultiProcessValue()  # type: ignore[no-untyped-call]
    return Metrics(folder)
