"""Products of columns."""

import numpy as np

from doorkeep.models.tabular.runtime.section import PER_VALUE, Array, Step


class Polynomial(Step, tag="polynomial"):
    """Each column of `factors` lists the inputs of one product, in the order of multiplying.

    -1 stands for the number 1.
    """

    factors: Array

    @property
    def multiplications(self) -> int:
        return 2 * PER_VALUE * self.factors.size

    def __call__(self, values: Array) -> Array:
        values = np.concatenate([values, np.ones((len(values), 1), values.dtype)], axis=1)
        products: Array = values.take(self.factors[0], axis=1)
        for columns in self.factors[1:]:
            products *= values.take(columns, axis=1)
        return products
