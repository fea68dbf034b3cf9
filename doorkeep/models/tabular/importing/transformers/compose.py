"""Pipeline, ColumnTransformer and FeatureUnion."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.registry import (
    Transformed,
    convert_transformer,
    transformer,
)
from doorkeep.models.tabular.importing.transformers.scalers import rounded, scaled
from doorkeep.models.tabular.runtime.compose import Chain, Concatenate, Select
from doorkeep.models.tabular.runtime.scaling import Scaling
from doorkeep.models.tabular.runtime.section import Step


@transformer(Pipeline)
def _pipeline(fitted: Any, features: Features) -> Transformed:
    return in_turn(fitted.steps, features)


def in_turn(named_steps: Iterable[tuple[str, Any]], features: Features) -> Transformed:
    steps = []
    for name, step in named_steps:
        more, features = convert_transformer(step, features, name)
        steps += more
    return Transformed(steps, features)


def selection(features: Features, positions: Sequence[int]) -> Transformed:
    selected = features.selected(positions)
    return Transformed([Select(np.array(positions, np.int32), selected.has_text)], selected)


@transformer(ColumnTransformer)
def _column_transformer(fitted: Any, features: Features) -> Transformed:
    branches = []
    for name, step, positions in branches_of(fitted):
        select, selected = selection(features, positions)
        steps, result = _branch(step, selected, name, fitted.transformer_weights)
        branches.append(Transformed(select + steps, result))
    return _side_by_side(fitted, branches, is_sparse=bool(fitted.sparse_output_))


def branches_of(fitted: Any) -> Iterator[tuple[str, Any, list[int]]]:
    """The name, step and columns of each part of a ColumnTransformer that gives any output."""
    for name, step, _ in fitted.transformers_:
        # Only this private table resolves every way of naming columns, as the original does.
        positions = fitted._transformer_to_input_indices[name]
        if len(positions) and step != "drop":
            yield name, step, positions


@transformer(FeatureUnion)
def _feature_union(fitted: Any, features: Features) -> Transformed:
    branches = [
        _branch(step, features, name, fitted.transformer_weights)
        for name, step in fitted.transformer_list
        if step != "drop"
    ]
    is_sparse = any(each.features.is_sparse for each in branches)
    return _side_by_side(fitted, branches, is_sparse=is_sparse)


def _branch(
    step: Any, features: Features, name: str, weights: Mapping[str, float] | None
) -> Transformed:
    steps, features = convert_transformer(step, features, name)
    if weights and name in weights:
        weight = Scaling("multiply", np.full(len(features), weights[name], float))
        steps += features.rounding([rounded(weight) if features.is_float32 else weight])
        return Transformed(steps, scaled(features, [weight], [rounded(weight)]))
    return Transformed(steps, features)


def _side_by_side(fitted: Any, branches: list[Transformed], *, is_sparse: bool) -> Transformed:
    if not branches:
        raise DoorkeepError("The model drops every column. Fit it on at least one.")
    items = [feature for branch in branches for feature in branch.features]
    step = Concatenate(tuple(Chain(tuple(branch.steps)) for branch in branches))
    result = Features(branches[0].features.inputs, items, is_sparse)
    return Transformed([step], as_given_by(fitted, result))


def as_given_by(fitted: Any, features: Features) -> Features:
    """In a DataFrame each column keeps its own type."""
    output = getattr(fitted, "_sklearn_output_config", {}).get("transform", "default")
    return features.in_common_type() if output == "default" else features


def only_at(features: Features, positions: Sequence[int], steps: Sequence[Step]) -> list[Step]:
    """`steps` for the features at those positions, each of which they replace with one other."""
    if not positions:
        return []
    if list(positions) == list(range(len(features))) and not features.has_text:
        return list(steps)
    order = np.arange(len(features), dtype=np.int32)
    order[list(positions)] = len(features) + np.arange(len(positions))
    changed = Chain((*selection(features, positions).steps, *steps))
    return [Concatenate((Chain(()), changed)), Select(order, features.has_text)]
