"""XGBoost. It compares and adds in float32, and goes left if a value is strictly less."""

import json
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from doorkeep.errors import needs_extra
from doorkeep.models.tabular.importing.boosters.categories import as_codes, as_missing
from doorkeep.models.tabular.importing.boosters.wrapper import wrapped
from doorkeep.models.tabular.importing.ensembles import Tree, ensemble_of
from doorkeep.models.tabular.importing.estimators.networks import require_one_target
from doorkeep.models.tabular.importing.estimators.tasks import from_log_odds
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.precision import BELOW_A_FLOAT32
from doorkeep.models.tabular.importing.registry import Converted, Unsupported, estimator
from doorkeep.models.tabular.importing.thresholds import for_float32_inputs, just_below
from doorkeep.models.tabular.runtime.boosting import OrderedSum
from doorkeep.models.tabular.runtime.functions import Function
from doorkeep.models.tabular.runtime.links import Logistic, RoundedSoftmax
from doorkeep.models.tabular.runtime.section import Array, Step
from doorkeep.models.tabular.runtime.tasks import Classification, Regression

with needs_extra("xgboost", "Importing an XGBoost model"):
    import xgboost

_LINKS = {
    "identity": """reg:squarederror reg:squaredlogerror reg:pseudohubererror reg:absoluteerror
        reg:quantileerror rank:ndcg rank:map rank:pairwise""",
    "log": "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    "logit": "binary:logistic reg:logistic",
    "softmax": "multi:softprob multi:softmax",
}
_LINK_BY_OBJECTIVE = {name: link for link, names in _LINKS.items() for name in names.split()}


def load(path: Path) -> Any:
    content = path.read_bytes()
    if not content.startswith(b"{L"):  # as UBJSON does
        # Its own parser leaves the escapes that another program wrote as they are.
        content = json.dumps(json.loads(content), ensure_ascii=False).encode()
    # As bytes, since XGBoost would go by the file's name.
    return xgboost.Booster(model_file=bytearray(content))


def adapted(fitted: Any) -> Any:
    if type(fitted) is not xgboost.Booster:
        return fitted
    learner = json.loads(fitted.save_config())["learner"]
    objective = learner["objective"]["name"]
    classes = int(learner["learner_model_param"]["num_class"])
    classes = 2 if objective.startswith("binary:") else classes

    def outputs(rows: Any) -> Array:
        matrix = xgboost.DMatrix(rows, enable_categorical=True)
        rounds, gives_labels = (0, _best_rounds(fitted) or 0), objective == "multi:softmax"
        found: Array = fitted.predict(matrix, iteration_range=rounds, output_margin=gives_labels)
        return from_log_odds(classes)(found) if gives_labels else found

    convert = partial(_convert, fitted, bool(classes))
    return wrapped(convert, fitted.feature_names, fitted.num_features(), outputs, classes)


@estimator(
    xgboost.XGBClassifier, xgboost.XGBRegressor, xgboost.XGBRFClassifier, xgboost.XGBRFRegressor
)
def _estimator(fitted: Any, features: Features) -> Converted:
    return _convert(
        fitted.get_booster(), isinstance(fitted, xgboost.XGBClassifier), features, fitted
    )


def _convert(booster: Any, classifies: bool, features: Features, owner: Any = None) -> Converted:
    """`owner` is the estimator around the booster, if there is one."""
    if (rounds := _best_rounds(booster)) and rounds < booster.num_boosted_rounds():
        features.inputs.note(f"It stops early, after its best {rounds} rounds.")
        booster = booster[:rounds]
    learner = json.loads(booster.save_raw("json"))["learner"]
    link, model = _link(learner, classifies), _model(learner)
    require_one_target("XGBoost model", int(learner["learner_model_param"].get("num_target", 1)))
    groups = max(int(learner["learner_model_param"]["num_class"]), 1)
    steps, features = as_codes(features, _categories(learner, model, features), refuses_others=True)
    steps += [features.range_check(np.float32, allow_nan=True), *_gaps(features, owner)]
    scores: Step
    if "weights" in model:
        scores = _linear(booster, model, groups)
    else:
        start = _start(learner, link, groups)
        trees = [*map(Tree.constant, start), *_trees(learner, model, start, owner is not None)]
        to_codes = [Function("float32"), Function("floor")]
        more, scores = ensemble_of(trees, features, BELOW_A_FLOAT32, groups, to_codes)
        steps += more
    features.inputs.computes_in_float32 = True
    to_probabilities = RoundedSoftmax() if groups > 1 else from_log_odds(1)
    task = Classification(to_probabilities) if classifies else _regression(link)
    return Converted(steps, scores, task, "XGBoost" if owner is None else "")


def _best_rounds(booster: Any) -> int | None:
    """A linear booster has one set of weights, and so only its last round."""
    best = booster.attr("best_iteration")
    kind = json.loads(booster.save_config())["learner"]["gradient_booster"]["name"]
    return None if best is None or kind == "gblinear" else int(best) + 1


def _link(learner: dict[str, Any], classifies: bool) -> str:
    objective = learner["objective"]["name"]
    link = _LINK_BY_OBJECTIVE.get(objective)
    if link not in (("logit", "softmax") if classifies else ("identity", "log", "logit")):
        raise Unsupported(f"XGBoost with the objective {objective}")
    return str(link)


def _regression(link: str) -> Regression:
    return Regression({"log": Function("rounded_exp"), "logit": Logistic()}.get(link))


def _model(learner: dict[str, Any]) -> Any:
    booster = learner["gradient_booster"]
    model = booster.get("gbtree", booster)["model"]
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in model.get("trees", ())):
        raise Unsupported("XGBoost with the strategy multi_output_tree")
    return model


def _gaps(features: Features, owner: Any) -> list[Step]:
    """What a sparse matrix does not store is missing to XGBoost, and not zero."""
    steps = [as_missing(features, 0)] if features.is_sparse else []
    if (missing := getattr(owner, "missing", None)) is not None and not np.isnan(missing):
        steps += [Function("float32"), as_missing(features, float(np.float32(missing)))]
    return steps


def _linear(booster: Any, model: Any, groups: int) -> OrderedSum:
    weights = np.array(model["weights"], np.float32).reshape(-1, groups)[:-1]
    # Releases differ in which start they add to the bias, so it is asked for a row of gaps.
    gaps = xgboost.DMatrix(np.full((1, len(weights)), np.nan))
    bias = booster.predict(gaps, output_margin=True, validate_features=False)
    return OrderedSum(weights, bias.ravel())


def _start(learner: dict[str, Any], link: str, groups: int) -> Array:
    base = np.array(json.loads(learner["learner_model_param"]["base_score"]), np.float32)
    if link == "logit":
        base = -np.log(np.float32(1) / base - np.float32(1), dtype=float)
    elif link == "log":
        base = np.log(base, dtype=float)
    return np.broadcast_to(base, groups).astype(np.float32)


def _trees(learner: dict[str, Any], model: Any, start: Array, in_place: bool) -> list[Tree]:
    trees, groups = list(map(_tree, model["trees"])), model["tree_info"]
    # Releases that have DART as a booster of its own keep the weights there. In an estimator, it
    # adds the start to each leaf and takes it off again, which rounds.
    dart = learner["gradient_booster"].get("weight_drop", ())
    for index, weight in enumerate(dart or model.get("weight_drop", ())):
        offset = start[groups[index]] * (in_place and bool(dart))
        trees[index].value[:] = (trees[index].value + offset - offset) * np.float32(weight)
    # A round may hold several trees for each class, one class after another.
    in_turn = np.argsort(groups, kind="stable").reshape(len(start), -1).T.ravel()
    return [trees[index] for index in in_turn]


def _tree(nodes: dict[str, Any]) -> Tree:
    conditions = np.array(nodes["split_conditions"], np.float32)
    left, right = np.array(nodes["left_children"]), np.array(nodes["right_children"])
    missing_left = np.array(nodes["default_left"], bool)
    sets = zip(nodes["categories_segments"], nodes["categories_sizes"], strict=True)
    members = {
        node: np.array(nodes["categories"][start : start + size])
        for node, (start, size) in zip(nodes["categories_nodes"], sets, strict=True)
        if left[node] >= 0
    }
    # The categories that it lists go right.
    turned = list(members)
    left[turned], right[turned] = right[turned], left[turned]
    missing_left[turned] ^= True
    thresholds = for_float32_inputs(just_below(conditions).astype(float))
    values = conditions[:, np.newaxis]
    feature = np.array(nodes["split_indices"])
    return Tree(left, right, feature, thresholds, missing_left, values, members)


def _categories(learner: dict[str, Any], model: Any, features: Features) -> dict[int, list[Any]]:
    stored = model.get("cats", {}).get("enc", [])
    found = {position: _category_values(each) for position, each in enumerate(stored)}
    for position, kind in enumerate(learner.get("feature_types", ())):
        feature = features.items[position]
        if kind == "c" and not found.get(position) and feature.is_cell:
            features.inputs.note(
                f"{feature.column} is categorical, and the model does not hold its categories, so "
                "callers send their codes. XGBoost keeps them from release 3.1 on, for a DataFrame."
            )
    return {position: values for position, values in found.items() if values}


def _category_values(stored: dict[str, Any]) -> list[Any]:
    if "offsets" not in stored:
        return list(stored["values"])
    # It counts characters where it should count bytes, and so cuts such names short.
    if not all(0 <= byte < 128 for byte in stored["values"]):
        raise Unsupported(
            "XGBoost with categories that are not ASCII, whose names it does not keep whole",
            "Put an OrdinalEncoder or a OneHotEncoder before it.",
        )
    text = bytes(stored["values"]).decode()
    return [text[start:end] for start, end in pairwise(stored["offsets"])]
