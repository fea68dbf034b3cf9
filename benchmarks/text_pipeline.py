"""The transformers pipeline in a process of its own, so that its memory and start can be told."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import psutil

_loaded: dict[str, Any] = {}


def _load(model: str, threads: int) -> None:
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    torch.set_num_threads(threads)
    _loaded["pipeline"] = transformers.pipeline("text-classification", model, top_k=None)


def _score(texts: list[str], batch_size: int) -> tuple[float, list[dict[str, float]]]:
    began = time.perf_counter()
    results = _loaded["pipeline"](texts, batch_size=batch_size)
    seconds = time.perf_counter() - began
    return seconds, [{each["label"]: each["score"] for each in result} for result in results]


def _memory_mb() -> float:
    return psutil.Process().memory_info().rss / 2**20


class Pipeline(ProcessPoolExecutor):
    """It is timed inside its process: it pays for no HTTP, key or quota."""

    def __init__(self, model: str, threads: int) -> None:
        began = time.perf_counter()
        super().__init__(1, multiprocessing.get_context("spawn"))
        self.submit(_load, model, threads).result()
        self.start_seconds = time.perf_counter() - began

    def seconds(self, texts: list[str], batch_size: int = 1) -> float:
        return self.submit(_score, texts, batch_size).result()[0]

    def scores(self, texts: list[str]) -> list[dict[str, float]]:
        return self.submit(_score, texts, 1).result()[1]

    def memory_mb(self) -> float:
        return self.submit(_memory_mb).result()
