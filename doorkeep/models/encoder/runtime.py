"""What a runtime is, and what it may use of the machine."""

import ctypes
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Logits = NDArray[np.float32]


class Runtime(Protocol):
    def logits(self, sequences: Sequence[list[int]]) -> Logits:
        """A row for each sequence of token IDs, whatever their lengths. One thread calls this."""


class Resources(NamedTuple):
    cache: Path
    threads: int


def cores_per_worker(workers: int) -> int:
    """joblib knows a container's quota, where the runtimes would count the host's cores."""
    from joblib import cpu_count

    return max(1, int(cpu_count(only_physical_cores=True)) // workers)


def return_freed_memory() -> None:
    """glibc keeps what loading, or an old model, has freed: up to the size of the weights."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
