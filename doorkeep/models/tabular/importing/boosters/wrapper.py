"""A library's own model object, with the few parts of scikit-learn's interface that we ask for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.registry import Converted, estimator
from doorkeep.models.tabular.runtime.section import Array


@dataclass(eq=False)
class Booster:
    convert: Callable[[Features], Converted]
    feature_names_in_: Sequence[str] | None
    n_features_in_: int
    predict: Callable[[Any], Array]


@dataclass(eq=False)
class ClassifyingBooster(Booster):
    predict_proba: Callable[[Any], Array]
    classes_: Sequence[Any]


def wrapped(
    convert: Callable[[Features], Converted],
    names: Sequence[str] | None,
    width: int,
    outputs: Callable[[Any], Array],
    classes: int,
) -> Booster:
    """`outputs` gives a regressor's numbers, or probabilities: of the second class, or of each."""
    if not classes:
        return Booster(convert, names, width, outputs)

    def probabilities(rows: Any) -> Array:
        found = outputs(rows)
        return np.column_stack([1 - found, found]) if found.ndim == 1 else found

    def labels(rows: Any) -> Array:
        return np.asarray(probabilities(rows).argmax(axis=1))

    return ClassifyingBooster(convert, names, width, labels, probabilities, range(classes))


@estimator(Booster, ClassifyingBooster)
def _booster(fitted: Booster, features: Features) -> Converted:
    return fitted.convert(features)
