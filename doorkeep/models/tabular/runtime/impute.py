"""Missing values. A column's marker is the value that counts as missing there, usually NaN."""

import numpy as np

from doorkeep.models.tabular.runtime.section import PER_VALUE, Array, Step


class MissingIndicator(Step, tag="missing_indicator"):
    """1 for each missing value, and 0 for any other."""

    markers: Array

    @property
    def multiplications(self) -> int:
        return 4 * PER_VALUE * len(self.markers)

    def __call__(self, values: Array) -> Array:
        return self._is_missing(values).astype(np.float64)

    def _is_missing(self, values: Array) -> Array:
        found: Array = (values == self.markers) | (np.isnan(values) & np.isnan(self.markers))
        return found


class Impute(MissingIndicator, tag="impute"):
    fills: Array

    def __call__(self, values: Array) -> Array:
        return np.where(self._is_missing(values), self.fills, values)
