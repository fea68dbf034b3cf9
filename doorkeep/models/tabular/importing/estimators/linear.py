"""The linear models."""

from typing import Any

import numpy as np
from sklearn import linear_model, svm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from doorkeep.models.tabular.importing.estimators.networks import network_of, require_one_target
from doorkeep.models.tabular.importing.estimators.tasks import by_scores, from_log_odds, times
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.registry import Converted, Unsupported, estimator
from doorkeep.models.tabular.runtime.compose import Chain
from doorkeep.models.tabular.runtime.functions import Function
from doorkeep.models.tabular.runtime.links import Logistic, Proportions, TwoClasses
from doorkeep.models.tabular.runtime.network import Network
from doorkeep.models.tabular.runtime.scaling import Scaling
from doorkeep.models.tabular.runtime.section import Step
from doorkeep.models.tabular.runtime.tasks import Regression

_REGRESSORS = """
    ARDRegression BayesianRidge ElasticNet ElasticNetCV GammaRegressor HuberRegressor Lars LarsCV
    Lasso LassoCV LassoLars LassoLarsCV LassoLarsIC LinearRegression OrthogonalMatchingPursuit
    OrthogonalMatchingPursuitCV PassiveAggressiveRegressor PoissonRegressor QuantileRegressor Ridge
    RidgeCV SGDRegressor TheilSenRegressor TweedieRegressor
"""
_CLASSIFIERS = """
    PassiveAggressiveClassifier Perceptron RidgeClassifier RidgeClassifierCV SGDClassifier
"""


def _in_this_release(names: str) -> list[type]:
    return [getattr(linear_model, name) for name in names.split() if hasattr(linear_model, name)]


@estimator(*_in_this_release(_REGRESSORS), svm.LinearSVR)
def _regressor(fitted: Any, features: Features) -> Converted:
    network = _network(fitted, features)
    require_one_target(type(fitted).__name__, network.sizes[-1])
    link = Function("exp") if _has_log_link(fitted) else None
    return Converted([], network, Regression(link))


@estimator(
    linear_model.LogisticRegression, linear_model.LogisticRegressionCV, LinearDiscriminantAnalysis
)
def _logistic_regression(fitted: Any, features: Features) -> Converted:
    _refuse_retired_modes(fitted)
    network = _network(fitted, features)
    outputs = network.sizes[-1]
    return Converted([], network, by_scores(from_log_odds(outputs), outputs))


@estimator(*_in_this_release(_CLASSIFIERS), svm.LinearSVC)
def _one_against_the_rest(fitted: Any, features: Features) -> Converted:
    network = _network(fitted, features)
    outputs = network.sizes[-1]
    if getattr(getattr(fitted, "_label_binarizer", None), "y_type_", "").startswith("multilabel"):
        require_one_target(type(fitted).__name__, outputs)
    link = None
    if hasattr(fitted, "predict_proba"):
        each = [Logistic()] if fitted.loss == "log_loss" else _modified_huber()
        link = Chain((*each, TwoClasses() if outputs == 1 else Proportions()))
    return Converted([], network, by_scores(link, outputs))


def _network(fitted: Any, features: Features) -> Network:
    weights = fitted.coef_.toarray() if hasattr(fitted.coef_, "toarray") else fitted.coef_
    weights = np.atleast_2d(weights)
    return network_of(features, [(weights.T, np.broadcast_to(fitted.intercept_, len(weights)))])


def _has_log_link(fitted: Any) -> bool:
    if type(fitted) is linear_model.TweedieRegressor:
        return bool(fitted.link == "log" or (fitted.link == "auto" and fitted.power > 0))
    return type(fitted) in (linear_model.PoissonRegressor, linear_model.GammaRegressor)


def _modified_huber() -> list[Step]:
    one = np.ones(1)
    return [Scaling("maximum", -one), Scaling("minimum", one), Scaling("add", one), times(0.5)]


def _refuse_retired_modes(fitted: Any) -> None:
    # scikit-learn 1.8 dropped these modes. It still opens such a model, and predicts otherwise
    # than the release that fitted it, so agreement with it would prove nothing.
    mode = vars(fitted).get("multi_class")
    if len(fitted.classes_) == 2:
        retired = "multinomial" if mode == "multinomial" else None
    else:
        retired = "one-vs-rest" if mode == "ovr" or fitted.solver == "liblinear" else None
    if retired:
        raise Unsupported(
            f"a {retired} LogisticRegression of {len(fitted.classes_)} classes",
            "Fit it again without multi_class, and with a solver other than liblinear.",
        )
