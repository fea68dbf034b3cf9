"""The linear parts of boosted models. A missing value is no error in either."""

import numpy as np

from doorkeep.models.tabular.runtime.section import PER_VALUE, Array, Step


class OrderedSum(Step, tag="ordered_sum"):
    """A linear map that adds one term after another in float32, as XGBoost's gblinear does."""

    weights: Array  # a row for each input
    bias: Array

    @property
    def multiplications(self) -> int:
        return 4 * PER_VALUE * self.weights.size

    def __call__(self, values: Array) -> Array:
        present = np.where(np.isnan(values), 0, values).astype(np.float32)
        terms = present[:, :, np.newaxis] * self.weights
        terms[:, 0] += self.bias
        return np.ascontiguousarray(terms.cumsum(axis=1)[:, -1])


class LinearLeaves(Step, tag="linear_leaves"):
    """The sum over trees whose leaves are linear models, with the trees of `groups` in turn."""

    leaves: Step  # gives the number of a leaf for each tree
    # A row for each leaf. The column -1 fills it up.
    columns: Array
    weights: Array
    bias: Array
    # What a leaf gives if one of its columns is missing.
    fallback: Array
    groups: int

    @property
    def multiplications(self) -> int:
        return self.leaves.multiplications * (1 + len(self.columns.T))

    def __call__(self, values: Array) -> Array:
        leaves = self.leaves(values).astype(np.intp)
        padded = np.concatenate([values, np.zeros((len(values), 1))], axis=1)
        inputs = padded[np.arange(len(values))[:, np.newaxis, np.newaxis], self.columns[leaves]]
        linear = self.bias[leaves] + (inputs * self.weights[leaves]).sum(axis=2)
        outputs = np.where(np.isnan(inputs).any(axis=2), self.fallback[leaves], linear)
        rounds = leaves.shape[1] // self.groups
        total: Array = outputs.reshape(len(values), rounds, self.groups).sum(axis=1)
        return total
