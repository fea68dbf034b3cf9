"""CalibratedClassifierCV."""

from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV

from doorkeep.models.tabular.importing.estimators.tasks import times
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.registry import (
    Converted,
    Unsupported,
    convert_estimator,
    estimator,
)
from doorkeep.models.tabular.runtime.calibration import Interpolate
from doorkeep.models.tabular.runtime.compose import Average, Chain, Select
from doorkeep.models.tabular.runtime.functions import Function
from doorkeep.models.tabular.runtime.links import Logistic, Proportions, Softmax, TwoClasses
from doorkeep.models.tabular.runtime.scaling import Scaling
from doorkeep.models.tabular.runtime.section import Step
from doorkeep.models.tabular.runtime.tasks import Classification

_ADDED_BEFORE_LOG = 1e-12


@estimator(CalibratedClassifierCV)
def _calibrated(fitted: Any, features: Features) -> Converted:
    chains = []
    for member in fitted.calibrated_classifiers_:
        if len(member.estimator.classes_) != len(fitted.classes_):
            raise Unsupported("a CalibratedClassifierCV of which one fold lacks a class")
        inner = convert_estimator(member.estimator, features)
        chains.append(Chain((*inner.steps, inner.estimator, *_calibration(member, inner))))
    origin = f"CalibratedClassifierCV({inner.origin})"
    return Converted([], Average(tuple(chains)), Classification(None), origin)


def _calibration(member: Any, inner: Converted) -> list[Step]:
    """It works on the scores where the model shows them, and else on its probabilities."""
    has_scores, has_two = hasattr(member.estimator, "decision_function"), len(member.classes) == 2
    steps = [] if has_scores or inner.task.link is None else [inner.task.link]
    if member.method == "temperature":
        return steps + _temperature(float(member.calibrators[0].beta_), has_scores, has_two)
    if has_two and not has_scores:
        steps.append(Select(np.array([1], np.int32)))
    curves = _sigmoid(member.calibrators) if member.method == "sigmoid" else _isotonic(member)
    return [*steps, *curves, TwoClasses() if has_two else Proportions()]


def _sigmoid(calibrators: list[Any]) -> list[Step]:
    slopes, offsets = np.array([(-each.a_, -each.b_) for each in calibrators], float).T
    return [Scaling("multiply", slopes), Scaling("add", offsets), Logistic()]


def _isotonic(member: Any) -> list[Step]:
    inputs = tuple(np.array(each.X_thresholds_, float) for each in member.calibrators)
    outputs = tuple(np.array(each.y_thresholds_, float) for each in member.calibrators)
    return [Interpolate(inputs, outputs)]


def _temperature(inverse: float, has_scores: bool, has_two: bool) -> list[Step]:
    if has_scores and has_two:
        return [Scaling("multiply", np.array([-inverse, inverse])), Softmax()]
    to_scores = [Scaling("add", np.array([_ADDED_BEFORE_LOG])), Function("log")]
    second_alone = [Select(np.array([1], np.int32)), TwoClasses()] if has_two else []
    return [*([] if has_scores else [*second_alone, *to_scores]), times(inverse), Softmax()]
