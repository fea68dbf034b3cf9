"""MiniLM's published ONNX export in a process of its own, as its model card has it run."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_loaded: dict[str, Any] = {}


def _load(threads: int) -> None:
    os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Or its threads would go on spinning into the next rival's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    export = hf_hub_download(_REPOSITORY, "onnx/model.onnx")
    _loaded["session"] = onnxruntime.InferenceSession(export, options)
    _loaded["tokenizer"] = Tokenizer.from_file(hf_hub_download(_REPOSITORY, "tokenizer.json"))
    _loaded["tokenizer"].no_truncation()
    _loaded["tokenizer"].enable_padding()


def _embed(texts: list[str]) -> tuple[float, Any]:
    began = time.perf_counter()
    encodings = _loaded["tokenizer"].encode_batch(texts)
    ids = np.array([each.ids for each in encodings])
    mask = np.array([each.attention_mask for each in encodings])
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    sums = np.einsum("btw,bt->bw", _loaded["session"].run(None, feed)[0], mask.astype(np.float32))
    vectors = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return time.perf_counter() - began, vectors


def _gigaflops(size: int = 1536) -> float:
    """The best that numpy's BLAS does on all cores, with matrices that suit it."""
    matrix, times = np.ones((size, size), np.float32), []
    for _ in range(6):
        began = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - began)
    time.sleep(0.3)  # Its threads spin for a while.
    return 2 * size**3 / min(times) / 1e9


class Export(ProcessPoolExecutor):
    """It is timed inside its process: it pays for no HTTP, key or quota."""

    def __init__(self, threads: int) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))
        self.submit(_load, threads).result()

    def seconds(self, texts: list[str]) -> float:
        return self.submit(_embed, texts).result()[0]

    def vectors(self, texts: list[str]) -> Any:
        return self.submit(_embed, texts).result()[1]

    def gigaflops(self) -> float:
        return self.submit(_gigaflops).result()
