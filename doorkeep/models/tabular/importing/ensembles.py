"""Trees from any library, rearranged for the one walk."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing.features import Feature, Features
from doorkeep.models.tabular.importing.precision import AT_A_VALUE, Splitting, weigh
from doorkeep.models.tabular.importing.thresholds import just_below
from doorkeep.models.tabular.runtime.compose import Chain, Concatenate, Select
from doorkeep.models.tabular.runtime.encoders import Lookup
from doorkeep.models.tabular.runtime.section import Array, Step
from doorkeep.models.tabular.runtime.trees import Trees

_PROBED_THRESHOLDS = 1_000
# How far probes keep from a threshold where the last bit depends on the machine.
_MARGIN = 1e-11
_DAMAGED = "The model's trees are damaged. Save it again."


class Tree(NamedTuple):
    """Arrays with an entry for each node, the root first. A leaf has -1 for `left`."""

    left: Array
    right: Array
    feature: Array
    threshold: Array  # a value goes left if it is at most this
    missing_left: Array
    value: Array  # a row for each node
    # For each categorical split, the codes that go left.
    members: Mapping[int, Array] = {}

    @classmethod
    def constant(cls, value: Any) -> "Tree":
        none = np.array([-1])
        return cls(none, none, none, np.zeros(1), np.ones(1, bool), np.reshape(value, (1, -1)))


def members_of(bitset: Array) -> Array:
    """The positions of the set bits in words of 32 bits."""
    return np.flatnonzero(np.unpackbits(bitset.astype("<u4").view(np.uint8), bitorder="little"))


def ensemble_of(
    trees: Sequence[Tree],
    features: Features,
    splitting: Splitting,
    groups: int = 1,
    to_codes: Sequence[Step] = (),
) -> tuple[list[Step], Trees]:
    """The steps that the trees need before them, and the trees.

    They are given round by round, with one for each of the `groups` outputs in turn. `to_codes`
    rounds a number that is no whole one to a category's code.
    """
    roots = np.cumsum([0, *(len(tree.left) for tree in trees)])[:-1]
    nodes = _joined(trees, roots)
    _require_intact(nodes, trees, len(features))
    is_numeric = nodes.left >= 0
    is_numeric[list(nodes.members)] = False
    features.inputs.has_trees = True
    for position, thresholds in _by_feature(nodes.feature[is_numeric], nodes.threshold[is_numeric]):
        # Drawn with their repeats, since the splits that many trees share matter most.
        drawn = thresholds[:: len(thresholds) // _PROBED_THRESHOLDS + 1]
        _probe_beside(features.items[position], drawn)
        weigh(features, position, drawn, splitting)
        if features.items[position].is_approximate and splitting is AT_A_VALUE:
            nodes.threshold[is_numeric & (nodes.feature == position)] += _leeway(thresholds)
    steps = [_membership(nodes, features, to_codes)] if nodes.members else []
    return steps, _arranged(nodes, roots, groups)


def _joined(trees: Sequence[Tree], roots: Array) -> Tree:
    left, right, feature, threshold, missing_left, value = (
        np.concatenate(arrays) for arrays in zip(*(tree[:-1] for tree in trees), strict=True)
    )
    offsets = roots.repeat([len(tree.left) for tree in trees])
    members = {
        root + node: codes
        for tree, root in zip(trees, roots.tolist(), strict=True)
        for node, codes in tree.members.items()
    }
    left = np.where(left < 0, -1, left + offsets)
    return Tree(left, right + offsets, feature, threshold, missing_left, value, members)


def _require_intact(nodes: Tree, trees: Sequence[Tree], width: int) -> None:
    """The original's own walk, which the proof runs next, would read past its arrays."""
    is_split = nodes.left >= 0
    sizes = [len(tree.left) for tree in trees]
    ends = np.cumsum(sizes).repeat(sizes)
    starts = ends - np.repeat(sizes, sizes)
    in_tree = [(starts < each) & (each < ends) for each in (nodes.left, nodes.right)]
    if not (in_tree[0] & in_tree[1] & (nodes.feature >= 0) & (nodes.feature < width))[
        is_split
    ].all():
        raise DoorkeepError(_DAMAGED)


def _by_feature(positions: Array, thresholds: Array) -> Iterator[tuple[int, Array]]:
    order = np.argsort(positions, kind="stable")
    used, starts = np.unique(positions[order], return_index=True)
    return zip(used.tolist(), np.split(thresholds[order], starts[1:]), strict=False)


def _leeway(thresholds: Array) -> Array:
    """A threshold may be a value of training, which went left, whatever our last bits say."""
    sizes = np.abs(np.nan_to_num(thresholds, posinf=0))
    leeway: Array = _MARGIN / 10 * np.maximum(sizes, min(sizes.max(), 1))
    return leeway


def _probe_beside(feature: Feature, thresholds: Array) -> None:
    thresholds = thresholds[np.abs(thresholds) < np.finfo(np.float32).max]
    if feature.is_portable:
        beside = [thresholds, np.nextafter(thresholds, np.inf)]
    else:
        margin = _MARGIN * np.maximum(np.abs(thresholds), 1)
        beside = [thresholds - margin, thresholds + margin]
    # For a library that compares in float32, this is the threshold as it stores it.
    stored = thresholds.astype(np.float32).astype(float)
    feature.probe_at(np.concatenate([*beside, *beside, stored + (not feature.is_portable) * 1e-6]))


def _membership(nodes: Tree, features: Features, to_codes: Sequence[Step]) -> Step:
    """Append a column for each set of categories, 0 for "go left", and point `nodes` at those."""
    sets: dict[int, dict[tuple[Any, ...], list[int]]] = defaultdict(lambda: defaultdict(list))
    for node, codes in nodes.members.items():
        sets[int(nodes.feature[node])][bool(nodes.missing_left[node]), *codes.tolist()].append(node)
    width, all_keys, tables = len(features), [], []
    for position, splits in sets.items():
        keys = np.unique(np.concatenate([split[1:] for split in splits])).astype(float)
        table = np.ones((len(keys) + 2, len(splits)), np.uint8)
        for column, (split, users) in enumerate(splits.items()):
            table[keys.searchsorted(split[1:]), column] = 0
            table[-1, column] = not split[0]
            nodes.feature[users], nodes.threshold[users] = width + column, 0.5
        features.items[position].probe_at(np.append(keys, keys.max(initial=0) + 1))
        width += len(splits)
        all_keys.append(keys)
        tables.append(table)
    select = Select(np.array(list(sets), np.int32))
    lookup = Chain((select, *to_codes, Lookup(tuple(all_keys), tuple(tables))))
    return Concatenate((Chain(()), lookup))


def _arranged(nodes: Tree, roots: Array, groups: int) -> Trees:
    """Renumbered level by level, so that each split's two children are neighbours."""
    levels, seen = [roots], len(roots)
    while len(splits := levels[-1][nodes.left[levels[-1]] >= 0]):
        seen += 2 * len(splits)
        if seen > len(nodes.left):
            raise DoorkeepError(_DAMAGED)
        pairs = np.column_stack([nodes.left[splits], nodes.right[splits]])
        levels.append(
            np.where(nodes.missing_left[splits, np.newaxis], pairs, pairs[:, ::-1]).ravel()
        )
    order = np.concatenate(levels)
    is_split = nodes.left[order] >= 0
    splits = order[is_split]
    is_negated, limits = ~nodes.missing_left[splits], nodes.threshold[splits]
    signed = 2 * nodes.feature[splits].astype(int) + is_negated
    # A model without a split still reads a column, so that no array is empty.
    used, numbers = np.unique(np.append(signed, 0), return_inverse=True)
    children = np.arange(len(order), dtype=np.int32)
    features, thresholds = np.zeros(len(order), np.int32), np.full(len(order), np.inf)
    children[is_split] = len(roots) + 2 * np.arange(len(splits))
    features[is_split] = numbers[:-1]
    thresholds[is_split] = np.where(is_negated, just_below(-limits), limits)
    return Trees(
        columns=(used // 2).astype(np.int32),
        signs=1.0 - 2 * (used % 2),
        features=features,
        thresholds=thresholds,
        children=children,
        leaves=nodes.value[order[~is_split]],
        rounds=len(roots) // groups,
        groups=groups,
        depth=len(levels) - 1,
    )
