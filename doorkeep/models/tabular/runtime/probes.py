"""Rows with the original's answers, by which a model is checked."""

from typing import Any

import numpy as np

from doorkeep.models.tabular.runtime.section import Array, Section


class Probes(Section, tag="probes"):
    """`rows` are encoded. Free text is no number, so `texts` has it by row and column."""

    rows: Array
    outputs: Array
    tolerance: float
    texts: tuple[tuple[int, int, str], ...] = ()

    @classmethod
    def of(cls, values: Array, outputs: Array, tolerance: float) -> "Probes":
        rows = values.copy()
        cells = np.ndenumerate(values) if values.dtype == object else ()
        texts: Any = tuple((*place, cell) for place, cell in cells if isinstance(cell, str))
        for row, column, _ in texts:
            rows[row, column] = np.nan
        return cls(rows.astype(np.float64), outputs, tolerance, texts)

    def values(self) -> Array:
        values = self.rows.astype(object if self.texts else np.float64)
        for row, column, text in self.texts:
            values[row, column] = text
        return values

    def disagreement(self, outputs: Array) -> float | None:
        return disagreement(outputs, self.outputs, self.tolerance)


def disagreement(outputs: Array, expected: Array, tolerance: float) -> float | None:
    """The largest difference, if it is over the tolerance.

    Probabilities are compared as they are. Other numbers have a unit, so their difference is taken
    relative to their size, or to a typical one's where they are near zero.
    """
    if outputs.shape != expected.shape:
        raise ValueError(f"its answers have the shape {expected.shape}")
    sizes = np.abs(expected)
    # Not np.median, whose first call imports numpy.ma.
    typical = np.sort(sizes, axis=None)[sizes.size // 2] or sizes.max() or 1
    scale = np.maximum(sizes, typical if expected.ndim == 1 else 1)
    difference = float((np.abs(outputs - expected) / scale).max())
    return None if difference <= tolerance else difference
