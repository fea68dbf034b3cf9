"""CatBoost, read from its JSON. It compares in float32 and adds in double precision."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from doorkeep.errors import DoorkeepError, needs_extra
from doorkeep.models.tabular.importing.boosters.catboost_categories import (
    Categories,
    mark_as_strings,
)
from doorkeep.models.tabular.importing.boosters.catboost_features import Splits, splits_of
from doorkeep.models.tabular.importing.boosters.wrapper import Booster, ClassifyingBooster
from doorkeep.models.tabular.importing.ensembles import Tree, ensemble_of
from doorkeep.models.tabular.importing.estimators.networks import require_one_target
from doorkeep.models.tabular.importing.estimators.tasks import by_scores, from_log_odds, times
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.precision import HALFWAY_IN_FLOAT32
from doorkeep.models.tabular.importing.registry import Converted, Unsupported
from doorkeep.models.tabular.runtime.compose import Chain
from doorkeep.models.tabular.runtime.functions import Function
from doorkeep.models.tabular.runtime.links import Logistic
from doorkeep.models.tabular.runtime.scaling import Scaling
from doorkeep.models.tabular.runtime.section import Array
from doorkeep.models.tabular.runtime.tasks import Classification, Regression

with needs_extra("catboost", "Importing a CatBoost model"):
    import catboost

_CLASSIFYING = ("CrossEntropy", "Focal", "Logloss", "MultiClass", "MultiClassOneVsAll")


def load(path: Path) -> Any:
    with path.open("rb") as file:
        is_json = file.read(4) != b"CBM1"
    # It reads its options only when they are asked for, so a damaged one shows in `adapted`.
    return adapted(catboost.CatBoost().load_model(str(path), format="json" if is_json else "cbm"))


def adapted(fitted: Any) -> Any:
    if type(fitted) not in (
        catboost.CatBoost, catboost.CatBoostClassifier, catboost.CatBoostRegressor,
    ):  # fmt: skip
        return fitted
    if not fitted.is_fitted():
        raise DoorkeepError(f"{type(fitted).__name__} is not fitted. Call fit() on it first.")
    if type(fitted) is catboost.CatBoost:
        classifies = _loss(fitted) in _CLASSIFYING
        fitted = (catboost.to_classifier if classifies else catboost.to_regressor)(fitted)
    names = fitted.feature_names_
    own = None if names == list(map(str, range(len(names)))) else names
    common = (partial(_convert, fitted), own, len(names), fitted.predict)
    if type(fitted) is catboost.CatBoostRegressor:
        return Booster(*common)
    classes = list(fitted.classes_) or [0, 1]  # fitted on probabilities, it has no classes
    return ClassifyingBooster(*common, fitted.predict_proba, classes)


def _loss(fitted: Any) -> str:
    return str(fitted.get_all_params().get("loss_function", "")).partition(":")[0]


def _convert(fitted: Any, features: Features) -> Converted:
    categories = Categories(features, fitted.get_cat_feature_indices())
    _require_no_texts(fitted, features)
    model = _as_json(fitted, categories.spellings())
    steps, features, splits = splits_of(model, features, categories)
    scale, bias = model["scale_and_bias"]
    bias = np.array(bias or [0], float)
    nodes = [_oblivious(tree) for tree in model.get("oblivious_trees", ())]
    nodes += [_unfolded(tree) for tree in model.get("trees", ())]
    trees = [_tree(*each, splits) for each in nodes]
    more, total = ensemble_of(trees, features, HALFWAY_IN_FLOAT32)
    scores = Chain((total, times(scale), Scaling("add", bias)))
    return Converted(steps + more, scores, _task(fitted, len(bias)), "CatBoost")


def _require_no_texts(fitted: Any, features: Features) -> None:
    texts = fitted.get_text_feature_indices()
    mark_as_strings(features.selected(texts))
    if texts or fitted.get_embedding_feature_indices():
        raise Unsupported(
            "CatBoost with text or embedding features of its own",
            "Put a TfidfVectorizer before it.",
        )


def _as_json(fitted: Any, spellings: Sequence[str]) -> Any:
    """With the hash of each of `spellings`, which it lists if it is given rows that hold them."""
    pool = None
    if spellings:
        positions, names = fitted.get_cat_feature_indices(), fitted.feature_names_
        rows = np.zeros((-(-len(spellings) // len(positions)), len(names)), object)
        rows[:, positions] = np.resize(np.array(spellings, object), (len(rows), len(positions)))
        pool = catboost.Pool(rows, cat_features=positions, feature_names=names, thread_count=1)
    with TemporaryDirectory() as folder:
        fitted.save_model(f"{folder}/model.json", format="json", pool=pool)
        return json.loads(Path(folder, "model.json").read_bytes())


def _task(fitted: Any, outputs: int) -> Classification | Regression:
    loss = _loss(fitted)
    if type(fitted) is catboost.CatBoostRegressor:
        require_one_target("CatBoostRegressor", outputs)
        return Regression(Function("exp") if loss in ("Poisson", "Tweedie") else None)
    if loss not in _CLASSIFYING:
        raise Unsupported(f"a CatBoost classifier with the loss {loss}")
    link = Logistic() if loss == "MultiClassOneVsAll" else from_log_odds(outputs)
    odds = 1 / (1 / fitted.get_probability_threshold() - 1)
    return by_scores(link, outputs, threshold=float(np.nextafter(np.log(odds), np.inf)))


# For each node: its two children (or -1), the number of its split, and its values.
_Nodes = tuple[Array, Array, Array]


def _oblivious(tree: dict[str, Any]) -> _Nodes:
    """Each level has one split. The first one listed is the lowest bit of a leaf's number."""
    levels = [split["split_index"] for split in tree["splits"] or []][::-1]
    sizes = 2 ** np.arange(len(levels) + 1)
    inner = sizes[-1] - 1
    children = np.full((inner + sizes[-1], 2), -1)
    children[:inner] = np.arange(1, len(children)).reshape(-1, 2)
    values = np.pad(np.reshape(tree["leaf_values"], (sizes[-1], -1)), ((inner, 0), (0, 0)))
    return children, np.repeat([*levels, -1], sizes), values


def _unfolded(root: dict[str, Any]) -> _Nodes:
    nodes, children = [root], []
    for node in nodes:
        children.append((len(nodes), len(nodes) + 1) if "split" in node else (-1, -1))
        nodes += [node["left"], node["right"]] if "split" in node else []
    nothing = np.zeros_like(np.atleast_1d(nodes[-1]["value"]))
    return (
        np.array(children),
        np.array([node["split"]["split_index"] if "split" in node else -1 for node in nodes]),
        np.array([np.atleast_1d(node.get("value", nothing)) for node in nodes]),
    )


def _tree(children: Array, numbers: Array, values: Array, splits: Splits) -> Tree:
    left, right = children.T
    feature, threshold, missing_left = (each[numbers] for each in splits)
    return Tree(left, right, feature, threshold, missing_left, values.astype(float))
