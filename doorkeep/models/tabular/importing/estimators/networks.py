"""MLPClassifier and MLPRegressor, and what linear models share with them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing.estimators.tasks import from_log_odds
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.registry import Converted, Unsupported, estimator
from doorkeep.models.tabular.importing.transformers.scalers import rounded
from doorkeep.models.tabular.runtime.functions import Function
from doorkeep.models.tabular.runtime.network import Activation, Layer, Network
from doorkeep.models.tabular.runtime.scaling import Scaling
from doorkeep.models.tabular.runtime.section import Step
from doorkeep.models.tabular.runtime.tasks import Classification, Regression


@estimator(MLPClassifier, MLPRegressor)
def _mlp(fitted: Any, features: Features) -> Converted:
    if fitted.out_activation_ != "softmax":
        require_one_target(type(fitted).__name__, fitted.n_outputs_)
    layers = zip(fitted.coefs_, fitted.intercepts_, strict=True)
    network = network_of(features, layers, fitted.activation)
    if type(fitted) is MLPClassifier:
        return Converted([], network, Classification(from_log_odds(fitted.n_outputs_)))
    link = Function("exp") if fitted.out_activation_ == "exp" else None
    return Converted([], network, Regression(link))


def require_one_target(name: str, targets: int) -> None:
    if targets > 1:
        raise DoorkeepError(
            f"Cannot import a multi-label or multi-output {name}: a route gives one answer for "
            "each row. Fit it for a single target."
        )


def network_of(
    features: Features, layers: Iterable[tuple[Any, Any]], activation: Activation = "identity"
) -> Network:
    """Copies, so that fitting the original again cannot change a model that is being served."""
    features.require_numbers()
    features.require_complete()
    copies = []
    for weights, bias in layers:
        if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
            raise Unsupported("weights that hold NaN or infinity", "Check the data and fit again.")
        features.inputs.has_float32_weights = weights.dtype == np.float32
        copies.append(Layer(np.array(weights, float, order="C"), np.array(bias, float)))
    return Network((), tuple(copies), activation)


def with_own_scaling(steps: Sequence[Step], last: Step) -> tuple[Sequence[Step], Step]:
    """Hand a network the scalers just before it, which it applies in place."""
    steps, scaling = list(steps), list[Scaling]()
    if not isinstance(last, Network):
        return steps, last
    while steps and isinstance(step := steps[-1], Scaling):
        scaling.insert(0, step)
        steps.pop()
    return steps, Network(tuple(scaling), last.layers, last.activation)


def in_float32(network: Network) -> Network:
    layers = (
        Layer(layer.weights.astype(np.float32), layer.bias.astype(np.float32))
        for layer in network.layers
    )
    return Network(tuple(map(rounded, network.scaling)), tuple(layers), network.activation)
