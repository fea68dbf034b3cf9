"""What every part of a model has in common."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from doorkeep.errors import DoorkeepError

Array = NDArray[Any]
# One pass of numpy over one value takes about as long as this many multiplications in BLAS.
PER_VALUE = 20


class OutOfRange(DoorkeepError, ArithmeticError):
    """Rows whose numbers leave the range in which the model can compute."""

    problem = "holds numbers too large, or otherwise out of range, for this model to compute"

    def __init__(self, rows: Array) -> None:
        self.rows, self.row = rows, int(rows[0])
        super().__init__(f"Row {self.row} {self.problem}.")

    @classmethod
    def unless(cls, in_range: Array) -> None:
        """`in_range` has a flag for each row, or for each value of each row."""
        if np.count_nonzero(in_range) < in_range.size:  # a third of the time of `all` on one row
            raise cls(np.flatnonzero(~in_range.reshape(len(in_range), -1).all(axis=1)))


class Section(msgspec.Struct, dict=True, eq=False, omit_defaults=True):
    """A checkpoint stores its tag and its fields: arrays, sections, JSON's scalars, or tuples."""


class Step(Section):
    """A function of a matrix, with a row of output for each row of input."""

    def __call__(self, values: Array) -> Array:
        """Leaves `values` as it is."""
        raise NotImplementedError

    @property
    def multiplications(self) -> int:
        """Roughly the time that a row takes, as a number of multiplications in BLAS."""
        return PER_VALUE
