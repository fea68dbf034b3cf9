"""CalibratedClassifierCV."""

from typing import Any

import numpy as np
import sklearn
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
# Of a model that shows both scores and probabilities, earlier releases calibrate the scores. Later
# ones take the probabilities, and but for the isotonic method their logits.
_TAKES_LOGITS = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10)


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
    model, method, has_two = member.estimator, member.method, len(member.classes) == 2
    is_passed_over = _TAKES_LOGITS and hasattr(model, "predict_proba")
    takes_scores = hasattr(model, "decision_function") and not is_passed_over
    steps = [] if takes_scores else _from_probabilities(inner, method, has_two)
    if method == "temperature":
        inverse = float(member.calibrators[0].beta_)
        both_signs = Scaling("multiply", np.array([-inverse, inverse]))
        return [*steps, both_signs if takes_scores and has_two else times(inverse), Softmax()]
    curves = _sigmoid(member.calibrators) if method == "sigmoid" else _isotonic(member)
    return [*steps, *curves, TwoClasses() if has_two else Proportions()]


def _from_probabilities(inner: Converted, method: str, has_two: bool) -> list[Step]:
    steps: list[Step] = [] if inner.task.link is None else [inner.task.link]
    if _TAKES_LOGITS and method != "isotonic":
        steps.append(Function("open_unit_interval"))
    if _TAKES_LOGITS and method == "sigmoid":
        steps.append(Function("logit"))
    if has_two:
        steps.append(Select(np.array([1], np.int32)))
    if method == "temperature":
        steps += [TwoClasses()] if has_two else []
        steps += [] if _TAKES_LOGITS else [Scaling("add", np.array([_ADDED_BEFORE_LOG]))]
        steps.append(Function("log"))
    return steps


def _sigmoid(calibrators: list[Any]) -> list[Step]:
    slopes, offsets = np.array([(-each.a_, -each.b_) for each in calibrators], float).T
    return [Scaling("multiply", slopes), Scaling("add", offsets), Logistic()]


def _isotonic(member: Any) -> list[Step]:
    inputs = tuple(np.array(each.X_thresholds_, float) for each in member.calibrators)
    outputs = tuple(np.array(each.y_thresholds_, float) for each in member.calibrators)
    return [Interpolate(inputs, outputs)]
