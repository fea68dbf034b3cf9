"""The arithmetic of fitted scalers."""

from typing import Literal

import numpy as np

from doorkeep.models.tabular.runtime.section import PER_VALUE, Array, Step

# Named after the numpy functions that do them; `maximum` and `minimum` make up a clip.
Operation = Literal["add", "subtract", "multiply", "divide", "maximum", "minimum"]
_OPERATIONS: dict[Operation, np.ufunc] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
}
_INVERSES: dict[Operation, Operation] = {
    "add": "subtract",
    "subtract": "add",
    "multiply": "divide",
    "divide": "multiply",
}


class Scaling(Step, tag="scaling"):
    """One element-wise operation. `operand` has a value for each column, or one for all."""

    operation: Operation
    operand: Array

    @property
    def multiplications(self) -> int:
        return PER_VALUE * len(self.operand)

    def __call__(self, values: Array) -> Array:
        result: Array = _OPERATIONS[self.operation](values, self.operand)
        return result

    def inverse(self) -> "Scaling | None":
        """A clip has none."""
        operation = _INVERSES.get(self.operation)
        return Scaling(operation, self.operand) if operation else None


class Normalize(Step, tag="normalize"):
    """Each row divided by its norm, unless that is `smallest` or less."""

    norm: Literal["l1", "l2", "max"]
    smallest: float = 0.0

    def __call__(self, values: Array) -> Array:
        if self.norm == "l2":
            norms = np.sqrt(np.einsum("ij,ij->i", values, values))
        else:
            norms = (np.sum if self.norm == "l1" else np.max)(np.abs(values), axis=1)
        # An infinite norm would hide an overflow behind zeros.
        norms[np.isinf(norms)] = np.nan
        result: Array = values / np.where(norms <= self.smallest, 1, norms)[:, np.newaxis]
        return result
