"""Fitted curves, one for each column."""

import numpy as np

from doorkeep.models.tabular.runtime.section import PER_VALUE, Array, Step


class Interpolate(Step, tag="interpolate"):
    """Straight lines between each column's points, and flat beyond the first and the last."""

    inputs: tuple[Array, ...]
    outputs: tuple[Array, ...]

    @property
    def multiplications(self) -> int:
        return 20 * PER_VALUE * len(self.inputs)

    def __call__(self, values: Array) -> Array:
        curves = zip(values.T, self.inputs, self.outputs, strict=True)
        return np.column_stack([np.interp(*curve) for curve in curves])
