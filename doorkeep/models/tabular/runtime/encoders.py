"""Categories as numbers."""

import numpy as np

from doorkeep.models.tabular.runtime.section import PER_VALUE, Array, Step


class Lookup(Step, tag="lookup"):
    """Replaces each column with a row of its table.

    A table has a row for each of the column's sorted keys, then one for any other value, then one
    for NaN.
    """

    keys: tuple[Array, ...]
    tables: tuple[Array, ...]

    def __post_init__(self) -> None:
        # NaN sorts last, so that one search finds every row.
        self._searched = [np.append(keys, [np.inf, np.nan]) for keys in self.keys]

    @property
    def multiplications(self) -> int:
        return PER_VALUE * sum(20 + table.shape[1] for table in self.tables)

    def __call__(self, values: Array) -> Array:
        found = []
        for column, keys, table in zip(values.T, self._searched, self.tables, strict=True):
            rows = keys.searchsorted(column)
            rows[keys[rows] > column] = len(keys) - 2
            found.append(table.take(rows, axis=0))
        return np.concatenate(found, axis=1, dtype=np.float64)


class OneHot(Step, tag="one_hot"):
    """`width` zeros, with a 1 at each position that the row names. -1 names none."""

    width: int

    @property
    def multiplications(self) -> int:
        return PER_VALUE * self.width

    def __call__(self, values: Array) -> Array:
        result = np.zeros((len(values), self.width + 1))
        result[np.arange(len(values))[:, np.newaxis], values.astype(np.intp)] = 1
        return result[:, :-1]
