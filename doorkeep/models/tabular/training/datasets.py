"""Labelled rows to train on, and the sets that ship with scikit-learn."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.info import Label

BUILTIN = ("iris", "digits", "wine", "breast_cancer")


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    features: tuple[str, ...]
    classes: tuple[Label, ...]
    rows: NDArray[np.float64]
    targets: NDArray[np.intp]  # indexes into `classes`
    example: tuple[float, ...] | None = None


def builtin_dataset(name: str) -> Dataset:
    from sklearn import datasets

    if name not in BUILTIN:
        raise DoorkeepError(f"The built-in data sets are {', '.join(BUILTIN)}; not '{name}'.")
    bunch = getattr(datasets, f"load_{name}")()
    return Dataset(
        features=tuple(map(_as_key, bunch.feature_names)),
        classes=tuple(bunch.target_names.tolist()),
        rows=bunch.data,
        targets=bunch.target,
        example=tuple(bunch.data[0].tolist()),
    )


def _as_key(name: str) -> str:
    """From "sepal length (cm)" to sepal_length_cm."""
    return "_".join(re.findall("[a-z0-9]+", name))
