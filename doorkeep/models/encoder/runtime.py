"""What a runtime is, and what it may use of the machine."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Sequences = Sequence[Sequence[int]]


class Runtime(Protocol):
    def forward(self, sequences: Sequences, types: Sequences | None = None) -> list[Floats]:
        """An output for each sequence of token IDs, whatever their lengths. One thread calls this.

        It has the shape [labels], or [tokens, width]. `types` tell the texts of a pair apart.
        """


class Resources(NamedTuple):
    cache: Path
    threads: int


def cores_per_worker(workers: int) -> int:
    """joblib knows a container's quota, where the runtimes would count the host's cores."""
    from joblib import cpu_count

    return max(1, int(cpu_count(only_physical_cores=True)) // workers)
