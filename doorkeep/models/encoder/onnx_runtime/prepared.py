"""Our own graph for a model: prepared once, kept in the cache, and run."""

import logging
from pathlib import Path

import numpy as np
import onnxruntime
from filelock import FileLock

from doorkeep.errors import DoorkeepError
from doorkeep.files import make_private_folder, written_atomically
from doorkeep.models.encoder.files import fingerprint
from doorkeep.models.encoder.onnx_runtime.session import UnusableGraph, open_session
from doorkeep.models.encoder.onnx_runtime.word_table import WordTable
from doorkeep.models.encoder.pretrained import Pretrained
from doorkeep.models.encoder.runtime import Floats, Resources, Sequences

log = logging.getLogger("doorkeep.encoder")

_LOCK = "lock"
_FOLDERS = {"logits": "text", "tokens": "embedding", "first_token": "embedding-cls"}
# A change to any of these may change the graph, so they are part of its name in the cache.
_RECIPE = [
    *(
        Path(__file__).with_name(f"{name}.py")
        for name in ("attention", "encoder", "graph", "int8", "layouts")
    ),
    Path(__file__).parent.with_name("weights.py"),
]


class PreparedGraph:
    def __init__(self, model: Pretrained, weights_id: str, resources: Resources) -> None:
        route, self._output = model.route, model.output
        # One folder for each model as the owner names it, so that a new version replaces the old.
        slot = fingerprint([], model.source.name, route.revision, route.precision)
        folder = make_private_folder(resources.cache / _FOLDERS[model.output] / slot)
        path = folder / f"{fingerprint(_RECIPE, weights_id, model.architecture)}.onnx"
        try:
            with FileLock(folder / _LOCK):  # One worker prepares; the others wait for it.
                self._words, self._session = _open(path, model, resources.threads)
        except OSError as error:
            raise DoorkeepError(f"Cannot use the cache {folder}: {error.strerror}.") from error

    def forward(self, sequences: Sequences, types: Sequences | None = None) -> list[Floats]:
        lengths = np.array([len(ids) for ids in sequences], dtype=np.int64)
        ends = lengths.cumsum()
        starts = ends - lengths
        feed = {
            "words": self._words.rows(sequences),
            "positions": (np.arange(ends[-1]) - starts.repeat(lengths))[None],
            "types": (np.concatenate(types) if types else np.zeros(ends[-1]))[None].astype(
                np.int64
            ),
            "starts": starts,
            "ends": ends,
        }
        [[rows]] = self._session.run(None, feed)
        if self._output == "tokens":
            return [rows[start:end] for start, end in zip(starts, ends, strict=True)]
        return list(rows if self._output == "logits" else rows[:, None])


def _open(
    path: Path, model: Pretrained, threads: int
) -> tuple[WordTable, onnxruntime.InferenceSession]:
    unsigned = False
    if model.route.precision == "int8":
        from doorkeep.models.encoder.onnx_runtime.int8 import signed_products_saturate

        unsigned = signed_products_saturate()

    def opened() -> tuple[WordTable, onnxruntime.InferenceSession]:
        words = WordTable(path.with_suffix(".words"))
        return words, open_session(path, model.route.device, threads, unsigned_weights=unsigned)

    if path.exists():
        try:
            return opened()
        except (UnusableGraph, FileNotFoundError, ValueError):
            log.warning("The prepared graph %s is damaged", path)
    _prepare(path, model)
    return opened()


def _prepare(path: Path, model: Pretrained) -> None:
    from doorkeep.models.encoder.onnx_runtime.encoder import Encoder
    from doorkeep.models.encoder.onnx_runtime.graph import Graph
    from doorkeep.models.encoder.weights import Weights

    log.info("Preparing %s for ONNX Runtime; later starts skip this", model.source.name)
    int8 = model.route.precision == "int8"
    weights, tensors = Weights(model.source.folder), path.with_suffix(".tensors")
    for old in path.parent.iterdir():
        if old.name != _LOCK:
            old.unlink()
    # The graph takes its name last, so a graph in the cache always has its tensors.
    with (
        written_atomically(path, overwrite=True) as graph_draft,
        written_atomically(tensors, overwrite=True) as tensors_draft,
        tensors_draft.open("wb") as file,
    ):
        encoder = Encoder(Graph(file, tensors.name), weights, model.architecture, int8=int8)
        with (
            written_atomically(path.with_suffix(".words"), overwrite=True) as words_draft,
            words_draft.open("wb") as words,
        ):
            np.save(words, np.ascontiguousarray(encoder.embedding_table("word")))
        graph_draft.write_bytes(encoder.serialize(model.output))
