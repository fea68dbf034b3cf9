"""Opening an ONNX Runtime session on the device that was asked for, and on no other."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from doorkeep.errors import DoorkeepError

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_FATAL_ONLY = 4
# The fused operator is not vectorized, and takes several times as long as its parts.
_SLOWER = ["SkipLayerNormFusion"]


class UnusableGraph(DoorkeepError):
    """A file that ONNX Runtime refuses."""


def require_device(device: str) -> None:
    if device == "cuda" and _CUDA not in onnxruntime.get_available_providers():
        raise DoorkeepError(
            'device = "cuda" needs a GPU build of ONNX Runtime. Run: pip uninstall onnxruntime && '
            'pip install onnxruntime-gpu. Or set device = "cpu".'
        )


def open_session(
    path: Path | bytes,
    device: str,
    threads: int,
    *,
    unsigned_weights: bool = False,
    copied: Sequence[Path] = (),
) -> onnxruntime.InferenceSession:
    """`copied` are tensor files not to be left mapped, as their owner may overwrite them."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # It would keep a memory plan for every shape of batch that it ever saw.
    options.enable_mem_pattern = False
    # Its errors reach us as exceptions, and its own log could quote token IDs.
    options.log_severity_level = _FATAL_ONLY
    # Threads may spin between the steps of one run, and sleep as soon as it ends.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if unsigned_weights:
        options.add_session_config_entry("session.x64quantprecision", "1")
    # Without use_tf32, a GPU multiplies "fp32" with ten bits of precision.
    providers = [(_CUDA, {"use_tf32": 0})] if device == "cuda" else [_CPU]
    try:
        if contents := [np.memmap(file, mode="r") for file in copied]:
            names, sizes = [file.name for file in copied], list(map(len, contents))
            options.add_external_initializers_from_files_in_memory(names, contents, sizes)
        session = onnxruntime.InferenceSession(
            path, options, providers, enable_fallback=0, disabled_optimizers=_SLOWER
        )
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise UnusableGraph(f"ONNX Runtime cannot load {path!s} on {device}: {error}") from error
    if device == "cuda" and session.get_providers()[0] != _CUDA:
        raise DoorkeepError(
            'device = "cuda", but ONNX Runtime could not start on a GPU. Check the driver, CUDA '
            'and cuDNN, or set device = "cpu".'
        )
    return session
