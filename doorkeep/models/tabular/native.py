"""An object from the owner's Python program, served as it is."""

from collections.abc import Callable

import numpy as np

from doorkeep.models.tabular.info import Cell, ModelInfo
from doorkeep.models.tabular.runtime.section import Array, OutOfRange
from doorkeep.models.tabular.runtime.tasks import Answer


class RefusedRows(OutOfRange):
    problem = "holds values that this model refuses"


class NativePredictor:
    # Nothing is known of its speed, or of whether one row's answer depends on the others.
    multiplications_per_row = 10**12
    may_join_requests = False

    def __init__(self, info: ModelInfo, ask: Callable[[list[list[Cell]]], Answer]) -> None:
        """`ask` takes each column's cells."""
        self.info, self._ask = info, ask

    def run(self, cells: Array) -> Answer:
        try:
            outputs, indexes = self._answer(cells)
        except ValueError:  # how scikit-learn and its kin refuse input
            raise RefusedRows(np.array([self._refused_row(cells)])) from None
        OutOfRange.unless(np.isfinite(outputs))
        return np.ascontiguousarray(outputs, np.float64), indexes

    def _answer(self, cells: Array) -> Answer:
        return self._ask([[None if c != c else c for c in column] for column in cells.T.tolist()])

    def _refused_row(self, cells: Array) -> int:
        """By halves, which costs about as much as the request itself."""
        start, end = 0, len(cells)
        while end - start > 1:
            middle = (start + end) // 2
            try:
                self._answer(cells[start:middle])
                start = middle
            except ValueError:
                end = middle
        return start
