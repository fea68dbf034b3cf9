"""What each supported scikit-learn estimator computes, as scaling steps and layers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection._search import BaseSearchCV  # the base of all four; no public name
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.network import Layer, Network, Scaling

# Compared exactly, not with isinstance: a subclass may compute anything.
SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)
MODELS = (MLPClassifier, LogisticRegression, LogisticRegressionCV)
SUPPORTED = (
    "doorkeep imports MLPClassifier and LogisticRegression, alone or in a Pipeline after "
    "StandardScaler, MinMaxScaler, MaxAbsScaler or RobustScaler."
)


def steps_of(fitted: Any) -> list[Any]:
    """The scalers and then the model, out of any pipelines and searches."""
    named = list(_flatten(fitted, ""))
    if not named:
        raise DoorkeepError(f"The pipeline has no model. {SUPPORTED}")
    for position, (name, step) in enumerate(named, 1):
        place = f"{type(step).__name__} (step '{name}')" if name else type(step).__name__
        if type(step) not in (MODELS if position == len(named) else SCALERS):
            role = "the model" if position == len(named) else "a step before the model"
            raise DoorkeepError(f"Cannot import {place} as {role}. {SUPPORTED}")
        try:
            check_is_fitted(step)
        except NotFittedError as error:
            raise DoorkeepError(f"{place} is not fitted. Call fit() on it first.") from error
    return [step for _, step in named]


def network_of(steps: Sequence[Any]) -> Network:
    *scalers, model = steps
    is_mlp = type(model) is MLPClassifier
    layers = _mlp_layers(model) if is_mlp else [_linear_layer(model)]
    if len(layers[-1].bias) == 1:
        layers[-1] = _with_two_outputs(layers[-1])
    dtype = layers[0].weights.dtype
    scaling = [step for scaler in scalers for step in _scaling(scaler, dtype)]
    return Network(scaling, layers, model.activation if is_mlp else "identity")


def _flatten(step: Any, name: str) -> Iterator[tuple[str, Any]]:
    if type(step) is Pipeline:
        for inner_name, inner in step.steps:
            if inner is not None and inner != "passthrough":
                yield from _flatten(inner, inner_name)
    elif isinstance(step, BaseSearchCV):
        if not hasattr(step, "best_estimator_"):
            raise DoorkeepError(
                f"{type(step).__name__} holds no fitted model. Fit it, with refit=True."
            )
        yield from _flatten(step.best_estimator_, name)
    else:
        yield name, step


def _scaling(scaler: Any, dtype: np.dtype[Any]) -> Iterator[Scaling]:
    """The same operations in the same order and precision, so that rounding is the same too."""
    low, high = -1, 1
    if type(scaler) is StandardScaler:
        if scaler.with_mean:
            yield Scaling("subtract", scaler.mean_.astype(dtype))
        if scaler.with_std:
            yield Scaling("divide", scaler.scale_.astype(dtype))
    elif type(scaler) is RobustScaler:
        if scaler.with_centering:
            yield Scaling("subtract", scaler.center_.copy())
        if scaler.with_scaling:
            yield Scaling("divide", scaler.scale_.copy())
    elif type(scaler) is MinMaxScaler:
        yield Scaling("multiply", scaler.scale_.copy())
        yield Scaling("add", scaler.min_.copy())
        low, high = scaler.feature_range
    else:
        yield Scaling("divide", scaler.scale_.copy())
    if getattr(scaler, "clip", False):
        yield Scaling("maximum", np.full(scaler.n_features_in_, low, dtype))
        yield Scaling("minimum", np.full(scaler.n_features_in_, high, dtype))


def _mlp_layers(model: Any) -> list[Layer]:
    if model.out_activation_ == "logistic" and model.n_outputs_ > 1:
        raise DoorkeepError(
            "Cannot import an MLPClassifier with multi-label output: a route gives one class for "
            "each row. Fit it on a single column of labels."
        )
    return [_layer(*pair) for pair in zip(model.coefs_, model.intercepts_, strict=True)]


def _linear_layer(model: Any) -> Layer:
    # scikit-learn 1.8 dropped these modes. It still opens such a model, and predicts otherwise
    # than the release that fitted it, so agreement with it would prove nothing.
    mode = vars(model).get("multi_class")
    if len(model.classes_) == 2:
        retired = "multinomial" if mode == "multinomial" else None
    else:
        retired = "one-vs-rest" if mode == "ovr" or model.solver == "liblinear" else None
    if retired:
        raise DoorkeepError(
            f"Cannot import a {retired} LogisticRegression of {len(model.classes_)} classes. "
            "Fit it again without multi_class, and with a solver other than liblinear."
        )
    weights = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    return _layer(weights.T, np.broadcast_to(model.intercept_, len(weights)))


def _layer(weights: Any, bias: Any) -> Layer:
    """Copies, so that fitting the original again cannot change a model that is being served."""
    return Layer(np.array(weights, order="C"), np.array(bias, weights.dtype))


def _with_two_outputs(layer: Layer) -> Layer:
    """The softmax of (0, z) is (1 - logistic(z), logistic(z)), so two classes need no own path."""
    return Layer(np.pad(layer.weights, ((0, 0), (1, 0))), np.pad(layer.bias, (1, 0)))
