"""Labelled rows to train on, and the sets that ship with scikit-learn."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doorkeep.errors import DoorkeepError
from doorkeep.replies import Label
from doorkeep.tables.frame import TypedColumn

BUILTIN = ("iris", "digits", "wine", "breast_cancer")
MAX_CATEGORIES = 256  # of one column; its rarest ones share the last


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    columns: tuple[TypedColumn, ...]
    targets: NDArray[Any]  # indexes into `classes`, or without those the numbers to predict
    classes: tuple[Label, ...] | None = None
    example: tuple[float, ...] | None = None

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def encoded_width(self) -> int:
        """With a feature for each category."""
        return sum(min(len(column.categories), MAX_CATEGORIES) or 1 for column in self.columns)

    def rows(self) -> NDArray[Any]:
        """Of objects, if any column holds strings."""
        return np.column_stack([column.values for column in self.columns])


def builtin_dataset(name: str) -> Dataset:
    from sklearn import datasets

    if name not in BUILTIN:
        raise DoorkeepError(f"The built-in data sets are {', '.join(BUILTIN)}; not '{name}'.")
    bunch = getattr(datasets, f"load_{name}")()
    named = zip(bunch.feature_names, bunch.data.T, strict=True)
    return Dataset(
        columns=tuple(TypedColumn(_as_key(name), "number", values) for name, values in named),
        classes=tuple(bunch.target_names.tolist()),
        targets=bunch.target,
        example=tuple(bunch.data[0].tolist()),
    )


def _as_key(name: str) -> str:
    """From "sepal length (cm)" to sepal_length_cm."""
    return "_".join(re.findall("[a-z0-9]+", name))
