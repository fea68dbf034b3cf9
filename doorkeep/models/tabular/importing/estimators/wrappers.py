"""Estimators around another: pipelines, decision thresholds and transformed targets."""

from dataclasses import replace
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE, RFECV
from sklearn.linear_model import RANSACRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, QuantileTransformer

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing.estimators.tasks import then
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.registry import (
    Converted,
    Unsupported,
    convert_estimator,
    estimator,
    is_passthrough,
)
from doorkeep.models.tabular.importing.transformers.compose import in_turn
from doorkeep.models.tabular.importing.transformers.distributions import (
    own_scaler,
    power_of,
    quantiles_of,
)
from doorkeep.models.tabular.importing.transformers.functions import numpy_function
from doorkeep.models.tabular.importing.transformers.scalers import SCALERS, scaling_of
from doorkeep.models.tabular.importing.transformers.selectors import selector
from doorkeep.models.tabular.runtime.section import Step
from doorkeep.models.tabular.runtime.tasks import Classification, Regression


@estimator(Pipeline)
def _pipeline(fitted: Any, features: Features) -> Converted:
    named = [(name, step) for name, step in fitted.steps if not is_passthrough(step)]
    if not named:
        raise DoorkeepError("The pipeline has no model. Add one as its last step, and fit it.")
    steps, features = in_turn(named[:-1], features)
    last = convert_estimator(named[-1][1], features, named[-1][0])
    origin = " > ".join([*_names(named[:-1]), last.origin])
    return replace(last, steps=steps + last.steps, origin=origin)


@estimator(RFE, RFECV)
def _feature_elimination(fitted: Any, features: Features) -> Converted:
    steps, features = selector(fitted, features)
    inner = _inner(fitted, fitted.estimator_, features)
    return replace(inner, steps=steps + inner.steps)


@estimator(RANSACRegressor)
def _ransac(fitted: Any, features: Features) -> Converted:
    return _inner(fitted, fitted.estimator_, features)


@estimator(FixedThresholdClassifier, TunedThresholdClassifierCV)
def _decision_threshold(fitted: Any, features: Features) -> Converted:
    model = getattr(fitted, "estimator_", fitted.estimator)
    inner = _inner(fitted, model, features)
    by_scores = fitted.response_method == "decision_function" or not hasattr(model, "predict_proba")
    if type(fitted) is FixedThresholdClassifier:
        threshold, label = fitted.threshold, fitted.pos_label
    else:
        # Its scorer knows which class the threshold was tuned for.
        threshold, label = fitted.best_threshold_, fitted._curve_scorer._get_pos_label()
    if isinstance(threshold, str):
        threshold = 0 if by_scores else 0.5
    positive = 1 if label is None else list(fitted.classes_).index(label)
    task = Classification(inner.task.link, by_scores, float(threshold), positive)
    return replace(inner, task=task)


@estimator(TransformedTargetRegressor)
def _transformed_target(fitted: Any, features: Features) -> Converted:
    inner = _inner(fitted, fitted.regressor_, features)
    return replace(inner, task=Regression(then(inner.task.link, *_inverse(fitted.transformer_))))


def _inner(fitted: Any, model: Any, features: Features) -> Converted:
    inner = convert_estimator(model, features)
    return replace(inner, origin=f"{type(fitted).__name__}({inner.origin})")


def _inverse(fitted: Any) -> list[Step]:
    if is_passthrough(fitted):
        return []
    if type(fitted) is Pipeline:
        return [step for _, inner in reversed(fitted.steps) for step in _inverse(inner)]
    if type(fitted) is FunctionTransformer:
        function = fitted.inverse_func
        return [] if function is None else [numpy_function(function, fitted.inv_kw_args)]
    if type(fitted) is PowerTransformer:
        return [*_inverse(own_scaler(fitted)), power_of(fitted, is_inverse=True)]
    if type(fitted) is QuantileTransformer:
        return [quantiles_of(fitted, is_inverse=True)]
    if type(fitted) in SCALERS:
        return [inverse for step in reversed(scaling_of(fitted)) if (inverse := step.inverse())]
    raise Unsupported(f"{type(fitted).__name__} as the transformer of a target")


def _names(named_steps: list[tuple[str, Any]]) -> list[str]:
    return [
        name
        for _, step in named_steps
        if not is_passthrough(step)
        for name in (_names(step.steps) if type(step) is Pipeline else [type(step).__name__])
    ]
