"""From a fitted scikit-learn model to a classifier that is proved to agree with it."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.checkpoint import with_fingerprint
from doorkeep.models.tabular.classifier import Classifier, ClassifierInfo, Label, Probes, Scores
from doorkeep.models.tabular.estimators import network_of, steps_of
from doorkeep.models.tabular.network import Network

PROOF_ROWS = 192
_STORED_PROBES = 9
# In units of the scaled features: near the centre, typical, and far enough out to meet a clip.
_SPREADS = (0.1, 1.0, 3.0)
_INVERSE = {"add": np.subtract, "subtract": np.add, "multiply": np.divide, "divide": np.multiply}


def from_sklearn(
    fitted: Any, *, scores: Scores | None = None, example: tuple[float, ...] | None = None
) -> Classifier:
    """Convert `fitted`, or raise a DoorkeepError that names what cannot be reproduced."""
    steps = steps_of(fitted)
    classes = _classes(steps[-1])
    network = network_of(steps)
    _check_finite(network)
    info = ClassifierInfo(
        width=network.sizes[0],
        features=_features(steps[0]),
        classes=classes,
        example=example,
        origin=" > ".join(type(step).__name__ for step in steps),
        scores=scores,
    )
    rows = _synthetic_rows(network)
    proof = Probes(rows, _original_probabilities(fitted, rows.astype(network.dtype)))
    if difference := proof.disagreement(network):
        raise DoorkeepError(
            f"Cannot reproduce {info.origin}: its own predict_proba differs by {difference:.2g}. "
            "Was it changed after fitting, or saved by another release of scikit-learn?"
        )
    return with_fingerprint(
        info, network, Probes(rows[:_STORED_PROBES], proof.probabilities[:_STORED_PROBES])
    )


def _classes(model: Any) -> tuple[Label, ...]:
    classes = tuple(
        label.item() if isinstance(label, np.generic) else label for label in model.classes_
    )
    if model.classes_.dtype.kind in "mM" or not all(isinstance(c, Label) for c in classes):
        raise DoorkeepError(
            f"The model's classes are of type {type(model.classes_[0]).__name__}, which JSON "
            "cannot carry. Fit it on labels that are strings, numbers or booleans."
        )
    if len(classes) < 2:
        raise DoorkeepError("The model was fitted on a single class. Fit it on two or more.")
    return classes


def _features(first_step: Any) -> tuple[str, ...] | None:
    if not hasattr(first_step, "feature_names_in_"):
        return None
    names = tuple(map(str, first_step.feature_names_in_))
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise DoorkeepError(f"The model has {count} features named '{name}'. Rename and refit.")
    return names


def _check_finite(network: Network) -> None:
    arrays = [step.operand for step in network.scaling]
    arrays += [array for layer in network.layers for array in (layer.weights, layer.bias)]
    if not all(np.isfinite(array).all() for array in arrays):
        raise DoorkeepError(
            "The model's weights or scaler hold NaN or infinity. Check its data and fit it again."
        )


def _synthetic_rows(network: Network) -> NDArray[np.float64]:
    """Noise, taken backwards through the scalers to where the model's answers vary."""
    rows = np.random.default_rng(0).standard_normal((PROOF_ROWS, network.sizes[0]))
    rows *= np.resize(_SPREADS, (PROOF_ROWS, 1))
    for step in reversed(network.scaling):
        if inverse := _INVERSE.get(step.operation):
            inverse(rows, step.operand, out=rows)
    return rows.astype(network.dtype).astype(np.float64)


def _original_probabilities(fitted: Any, rows: NDArray[Any]) -> NDArray[np.float64]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        try:
            return np.array(fitted.predict_proba(rows), np.float64)
        except (AttributeError, ImportError, TypeError, ValueError) as error:
            raise DoorkeepError(
                f"The model's own predict_proba fails here ({error}). "
                "Install the release of scikit-learn that saved it, and import it again."
            ) from error
