"""Word embeddings, read from their file row by row.

They are a third of RoBERTa's weights and two thirds of XLM-R's, and a text uses a few rows. Mapped
into memory, the whole table would soon be resident, since the system maps far more than is asked.
"""

import os
import weakref
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from doorkeep.models.encoder.runtime import Floats, Sequences


class WordTable:
    def __init__(self, path: Path) -> None:
        """Raises ValueError unless `path` is a whole .npy file."""
        table = open_memmap(path, mode="r")  # Checks the file's length, and reads no row.
        self._width, self._start = table.shape[1], table.offset
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    def rows(self, sequences: Sequences) -> Floats:
        """The embeddings of all tokens, end to end, in the shape [1, tokens, width]."""
        file, start, size = self._descriptor, self._start, 4 * self._width
        rows = [os.pread(file, size, start + id * size) for ids in sequences for id in ids]
        return np.frombuffer(b"".join(rows), np.float32).reshape(1, len(rows), self._width)
