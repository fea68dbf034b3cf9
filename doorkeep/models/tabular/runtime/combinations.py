"""Numbers that were learnt for combinations of categories and conditions."""

import numpy as np

from doorkeep.models.tabular.runtime.section import PER_VALUE, Array, Step


class Exceeds(Step, tag="exceeds"):
    """For each of `columns`, 1 if it is above its limit and else 0. A gap gives `for_gaps`."""

    columns: Array
    limits: Array
    for_gaps: Array

    @property
    def multiplications(self) -> int:
        return 4 * PER_VALUE * len(self.columns)

    def __call__(self, values: Array) -> Array:
        chosen = values.take(self.columns, axis=1)
        return np.where(np.isnan(chosen), self.for_gaps, chosen > self.limits).astype(np.float64)


class HashedLookup(Step, tag="hashed_lookup", kw_only=True):
    """Looks up combinations of whole numbers, for all tables in one search.

    A table's key is its salt plus the sum of its `columns` times its `factors`, wrapped to 64 bits.
    """

    columns: Array  # a row for each table
    factors: Array
    salts: Array
    # The sorted keys of all tables, and where in `numbers` the row of each begins.
    keys: Array
    starts: Array
    # Where each table's row for any other key begins.
    defaults: Array
    numbers: Array
    # For each output, its table and its place in that table's rows.
    tables: Array
    places: Array

    @property
    def multiplications(self) -> int:
        return PER_VALUE * (3 * self.columns.size + 40 * len(self.salts) + 4 * len(self.tables))

    def __call__(self, values: Array) -> Array:
        wanted = (values.take(self.columns, axis=1).astype(np.int64) * self.factors).sum(axis=2)
        wanted += self.salts
        found = self.keys.searchsorted(wanted)
        is_known = self.keys.take(found, mode="clip") == wanted
        starts = np.where(is_known, self.starts.take(found, mode="clip"), self.defaults)
        return self.numbers.take(starts.take(self.tables, axis=1) + self.places).astype(np.float64)
