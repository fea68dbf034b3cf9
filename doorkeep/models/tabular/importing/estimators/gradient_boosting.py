"""GradientBoosting and HistGradientBoosting."""

from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from doorkeep.models.tabular.importing.ensembles import Tree, ensemble_of, members_of
from doorkeep.models.tabular.importing.estimators.forests import tree_of
from doorkeep.models.tabular.importing.estimators.tasks import by_scores, from_log_odds
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.precision import AT_A_VALUE, HALFWAY
from doorkeep.models.tabular.importing.registry import (
    Converted,
    Transformed,
    Unsupported,
    convert_transformer,
    estimator,
)
from doorkeep.models.tabular.importing.transformers.compose import selection
from doorkeep.models.tabular.runtime.compose import Chain, Concatenate
from doorkeep.models.tabular.runtime.functions import Function
from doorkeep.models.tabular.runtime.tasks import Regression


@estimator(ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
def _gradient_boosting(fitted: Any, features: Features) -> Converted:
    if fitted.init_ != "zero" and type(fitted.init_) not in (DummyClassifier, DummyRegressor):
        raise Unsupported(f"gradient boosting that starts from {type(fitted.init_).__name__}")
    check = features.range_check(np.float32)
    # scikit-learn has no public name for the scores that boosting starts from.
    start = fitted._raw_predict_init(_any_row(fitted))[0]
    trees = [tree_of(member, fitted.learning_rate) for member in fitted.estimators_.flat]
    trees = [*map(Tree.constant, start), *trees]
    steps, scores = ensemble_of(trees, features, HALFWAY, len(start))
    if not is_classifier(fitted):
        return Converted([check, *steps], scores, Regression())
    link = from_log_odds(len(start), 2 if fitted.loss == "exponential" else 1)
    return Converted([check, *steps], scores, by_scores(link, len(start), threshold=0.0))


@estimator(ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
def _histogram_boosting(fitted: Any, features: Features) -> Converted:
    # It shows its trees under private names only. The proof notices if their meaning changes.
    encoding, features = _own_encoding(fitted, features)
    check = features.range_check(allow_nan=True)
    start = fitted._baseline_prediction.ravel()
    trees = [_histogram_tree(each) for predictors in fitted._predictors for each in predictors]
    trees = [*map(Tree.constant, start), *trees]
    steps, scores = ensemble_of(trees, features, AT_A_VALUE, len(start))
    steps = [*encoding, check, *steps]
    if is_classifier(fitted):
        return Converted(steps, scores, by_scores(from_log_odds(len(start)), len(start)))
    link = Function("exp") if fitted.loss in ("gamma", "poisson") else None
    return Converted(steps, scores, Regression(link))


def _any_row(fitted: Any) -> Any:
    return np.zeros((1, fitted.n_features_in_))


def _own_encoding(fitted: Any, features: Features) -> Transformed:
    """It numbers its categorical features, and moves them to the front."""
    if fitted.is_categorical_ is None:
        return Transformed([], features)
    select, categorical = selection(features, np.flatnonzero(fitted.is_categorical_).tolist())
    encoder = fitted._preprocessor.named_transformers_["encoder"]
    steps, codes = convert_transformer(encoder, categorical)
    for feature in categorical:
        if feature.column and feature.gaps:  # it has a side for gaps, whether it met any or not
            feature.column.null_is_unseen = False
    others, numbers = selection(features, np.flatnonzero(~fitted.is_categorical_).tolist())
    both = Concatenate((Chain((*select, *steps)), *others))
    return Transformed([both], features.replaced([*codes, *numbers]))


def _histogram_tree(predictor: Any) -> Tree:
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"].astype(bool)
    categorical = np.flatnonzero(nodes["is_categorical"].astype(bool) & ~is_leaf)
    bitsets = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][categorical]]
    return Tree(
        left=np.where(is_leaf, -1, nodes["left"].astype(int)),
        right=nodes["right"],
        feature=nodes["feature_idx"],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"].astype(bool),
        value=nodes["value"][:, np.newaxis],
        members=dict(zip(categorical.tolist(), map(members_of, bitsets), strict=True)),
    )
