"""Decision trees, random forests and extra trees."""

from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from doorkeep.models.tabular.importing.ensembles import Tree, ensemble_of
from doorkeep.models.tabular.importing.estimators.networks import require_one_target
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.precision import HALFWAY
from doorkeep.models.tabular.importing.registry import Converted, estimator
from doorkeep.models.tabular.importing.thresholds import for_float32_inputs
from doorkeep.models.tabular.runtime.compose import Chain
from doorkeep.models.tabular.runtime.scaling import Scaling
from doorkeep.models.tabular.runtime.tasks import Classification, Regression


@estimator(
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    tree.ExtraTreeClassifier,
    tree.ExtraTreeRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
)
def _forest(fitted: Any, features: Features) -> Converted:
    require_one_target(type(fitted).__name__, fitted.n_outputs_)
    members = getattr(fitted, "estimators_", [fitted])
    allows_nan = get_tags(members[0]).input_tags.allow_nan and not features.is_sparse
    check = features.range_check(np.float32, allow_nan=allows_nan)
    steps, votes = ensemble_of(list(map(tree_of, members)), features, HALFWAY)
    mean = Chain((votes, Scaling("divide", np.array([len(members)], float))))
    task = Classification(None) if is_classifier(fitted) else Regression()
    return Converted([check, *steps], mean, task)


def tree_of(fitted: Any, scale: float = 1) -> Tree:
    nodes = fitted.tree_
    return Tree(
        left=nodes.children_left,
        right=nodes.children_right,
        feature=nodes.feature,
        threshold=for_float32_inputs(nodes.threshold),
        missing_left=nodes.missing_go_to_left.astype(bool),
        value=scale * nodes.value[:, 0],
    )
