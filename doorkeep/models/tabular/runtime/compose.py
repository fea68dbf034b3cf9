"""Steps that arrange other steps, or columns."""

import numpy as np

from doorkeep.models.tabular.runtime.section import PER_VALUE, Array, Step


class _Group(Step):
    steps: tuple[Step, ...]

    @property
    def multiplications(self) -> int:
        return sum(step.multiplications for step in self.steps)


class Chain(_Group, tag="chain"):
    """One step after another."""

    def __call__(self, values: Array) -> Array:
        for step in self.steps:
            values = step(values)
        return values


class Concatenate(_Group, tag="concatenate"):
    """Every step on the same input, with their outputs side by side."""

    def __call__(self, values: Array) -> Array:
        return np.concatenate([step(values) for step in self.steps], axis=1)


class Average(_Group, tag="average"):
    """The mean of the steps' outputs for the same input."""

    def __call__(self, values: Array) -> Array:
        return np.asarray(np.mean([step(values) for step in self.steps], axis=0, dtype=np.float64))


class Select(Step, tag="select"):
    columns: Array
    has_text: bool = False

    @property
    def multiplications(self) -> int:
        return PER_VALUE * len(self.columns)

    def __call__(self, values: Array) -> Array:
        selected = values.take(self.columns, axis=1)
        return selected if self.has_text else selected.astype(np.float64, copy=False)
