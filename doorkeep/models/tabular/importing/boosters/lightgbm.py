"""LightGBM, read from the text that it saves. That text ends at the best round."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from doorkeep.errors import needs_extra
from doorkeep.models.tabular.importing.boosters.categories import as_codes, as_missing
from doorkeep.models.tabular.importing.boosters.lightgbm_columns import place_categories
from doorkeep.models.tabular.importing.boosters.wrapper import wrapped
from doorkeep.models.tabular.importing.ensembles import Tree, ensemble_of, members_of
from doorkeep.models.tabular.importing.estimators.tasks import from_log_odds, times
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.precision import ABOVE_A_VALUE
from doorkeep.models.tabular.importing.registry import Converted, Unsupported, estimator
from doorkeep.models.tabular.importing.thresholds import just_below
from doorkeep.models.tabular.runtime.boosting import LinearLeaves
from doorkeep.models.tabular.runtime.compose import Chain
from doorkeep.models.tabular.runtime.functions import Function
from doorkeep.models.tabular.runtime.links import Logistic
from doorkeep.models.tabular.runtime.scaling import Scaling
from doorkeep.models.tabular.runtime.section import Array, Step
from doorkeep.models.tabular.runtime.tasks import Classification, Regression

with needs_extra("lightgbm", "Importing a LightGBM model"):
    import lightgbm

_Fields = dict[str, str]

_TO_CODES = (Function("trunc"),)
_ZERO = float(np.float32(1e-35))  # It reads anything up to this size as 0.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_BITS, _MISSING_IS_ZERO = 1, 2, 12, 4
_IDENTITY = "regression regression_l1 huber fair quantile mape lambdarank rank_xendcg custom"
_REGRESSION_LINKS: dict[str, Step | None] = {
    **dict.fromkeys(_IDENTITY.split()),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], Function("exp")),
    "cross_entropy": Logistic(),
    "cross_entropy_lambda": Function("softplus"),
}


def load(path: Path) -> Any:
    lines = [line.rstrip(" \t") for line in path.read_text(encoding="utf-8-sig").split("\n")]
    if "end of trees" not in lines:
        raise ValueError("it ends before its last tree")
    # Without the trees' sizes in bytes, which any change of white space upsets, it reads in turn.
    kept = (line for line in lines if not line.startswith("tree_sizes="))
    return lightgbm.Booster(model_str="\n".join(kept).strip() + "\n")


def adapted(fitted: Any) -> Any:
    if type(fitted) is not lightgbm.Booster:
        return fitted
    header = next(_blocks(fitted.model_to_string(num_iteration=1)))
    classes = int(header["num_class"])
    classes = 2 if _objective(header)[0] == "binary" else classes * (classes > 1)
    convert = partial(_convert, fitted, bool(classes))
    return wrapped(convert, fitted.feature_name(), fitted.num_feature(), fitted.predict, classes)


@estimator(lightgbm.LGBMClassifier, lightgbm.LGBMRegressor)
def _estimator(fitted: Any, features: Features) -> Converted:
    converted = _convert(fitted.booster_, type(fitted) is lightgbm.LGBMClassifier, features)
    return replace(converted, origin=type(fitted).__name__)


def _convert(booster: Any, classifies: bool, features: Features) -> Converted:
    header, *blocks = _blocks(booster.model_to_string())
    groups = int(header["num_tree_per_iteration"])
    task = _classification(header, groups) if classifies else _regression(header)
    ranges = header["feature_infos"].split()
    categories = place_categories(booster.pandas_categorical or [], ranges, features)
    steps, features = as_codes(features, categories, refuses_others=False)
    _learn_codes(ranges, features)
    steps += [features.range_check(allow_nan=True), *_zeros(blocks, features)]
    trees = list(map(_tree, blocks))
    total: Step
    if any(block.get("is_linear") == "1" for block in blocks):
        more, leaves = ensemble_of(_numbered(trees), features, ABOVE_A_VALUE, len(trees), _TO_CODES)
        total = _linear_leaves(blocks, leaves, groups)
    else:
        more, total = ensemble_of(trees, features, ABOVE_A_VALUE, groups, _TO_CODES)
    if "average_output" not in header:
        return Converted(steps + more, total, task, "LightGBM")
    mean = Chain((total, Scaling("divide", np.array([len(blocks) // groups], float))))
    return Converted(steps + more, mean, task, "LightGBM")


def _blocks(text: str) -> Iterator[_Fields]:
    """The header, and then each tree."""
    for block in text.partition("\nend of trees")[0].split("\nTree="):
        yield dict(line.partition("=")[::2] for line in block.split("\n"))


def _objective(header: _Fields) -> tuple[str, _Fields]:
    name, *options = header.get("objective", "custom").split()
    return name, dict(option.partition(":")[::2] for option in options)


def _classification(header: _Fields, groups: int) -> Classification:
    name, options = _objective(header)
    slope = float(options.get("sigmoid", 1))
    if name == "multiclassova":
        return Classification(Chain((times(slope), Logistic())))
    if name not in ("binary", "multiclass", "cross_entropy"):
        raise Unsupported(f"a LightGBM classifier with the objective {name}")
    return Classification(from_log_odds(groups, slope))


def _regression(header: _Fields) -> Regression:
    name, options = _objective(header)
    if name not in _REGRESSION_LINKS:
        raise Unsupported(f"a LightGBM regressor with the objective {name}")
    return Regression(Function("signed_square") if "sqrt" in options else _REGRESSION_LINKS[name])


def _learn_codes(ranges: Sequence[str], features: Features) -> None:
    """Of a column that is categorical by its own numbers, so that others are reported."""
    for listed, feature in zip(ranges, features, strict=True):
        if feature.is_cell and feature.column and listed[0] != "[" and listed != "none":
            codes = sorted(code for code in map(int, listed.split(":")) if code >= 0)
            feature.column.learn(codes, refuses_others=False)


def _zeros(blocks: Sequence[_Fields], features: Features) -> list[Step]:
    """For `zero_as_missing`."""
    positions: set[int] = set()
    for block in blocks:
        kinds = _numbers(block, "decision_type", int) & (_MISSING_BITS | _CATEGORICAL)
        positions.update(_numbers(block, "split_feature", int)[kinds == _MISSING_IS_ZERO].tolist())
    if not positions:
        return []
    return [Function("flush_to_zero"), as_missing(features, 0, sorted(positions))]


def _numbers(block: _Fields, name: str, dtype: Any = float) -> Array:
    return np.array(block.get(name, "").split(), dtype)


def _numbered(trees: Sequence[Tree]) -> list[Tree]:
    """With each leaf's number among all the trees' leaves as its value."""
    counts = [np.cumsum(tree.left < 0, dtype=float)[:, np.newaxis] for tree in trees]
    firsts = np.cumsum([-1, *(count[-1, 0] for count in counts)])
    return [tree._replace(value=counts[at] + firsts[at]) for at, tree in enumerate(trees)]


def _linear_leaves(blocks: Sequence[_Fields], leaves: Step, groups: int) -> LinearLeaves:
    def joined(name: str, dtype: Any = float) -> Array:
        return np.concatenate([_numbers(block, name, dtype) for block in blocks])

    counts = joined("num_features", int)
    is_used = np.arange(counts.max()) < counts[:, np.newaxis]
    columns, weights = np.full(is_used.shape, -1, np.int32), np.zeros(is_used.shape)
    columns[is_used], weights[is_used] = joined("leaf_features", int), joined("leaf_coeff")
    return LinearLeaves(
        leaves, columns, weights, joined("leaf_const"), joined("leaf_value"), groups
    )


def _tree(block: _Fields) -> Tree:
    """It numbers splits and leaves apart, and writes leaf n as ~n."""
    leaves, kinds = _numbers(block, "leaf_value"), _numbers(block, "decision_type", int)
    limits, is_categorical = _numbers(block, "threshold"), (kinds & _CATEGORICAL) > 0
    words, ends = (
        _numbers(block, "cat_threshold", np.uint32),
        _numbers(block, "cat_boundaries", int),
    )
    members = {
        node: members_of(words[ends[int(limits[node])] : ends[int(limits[node]) + 1]])
        for node in np.flatnonzero(is_categorical).tolist()
    }
    # Where training met no gap, a gap is read as 0. Among categories it always goes right.
    missing_left = np.where(kinds & _MISSING_BITS, (kinds & _DEFAULT_LEFT) > 0, limits >= 0)
    past_zero = np.where(limits >= 0, _ZERO, just_below(np.array(-_ZERO)))

    def with_leaves(splits: Array, fill: Any) -> Array:
        return np.append(splits, np.full(len(leaves), fill))

    def children(name: str) -> Array:
        numbers = _numbers(block, name, int)
        return with_leaves(np.where(numbers < 0, len(kinds) + ~numbers, numbers), -1)

    return Tree(
        left=children("left_child"),
        right=children("right_child"),
        feature=with_leaves(_numbers(block, "split_feature", int), 0),
        threshold=with_leaves(np.where(np.abs(limits) <= _ZERO, past_zero, limits), 0.0),
        missing_left=with_leaves(missing_left & ~is_categorical, True),
        value=np.append(np.zeros(len(kinds)), leaves)[:, np.newaxis],
        members=members,
    )
