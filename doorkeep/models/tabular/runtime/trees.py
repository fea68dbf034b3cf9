"""The walk through an ensemble of decision trees, whichever library grew them."""

import numpy as np

from doorkeep.models.tabular.runtime.section import PER_VALUE, Array, Step
from doorkeep.models.tabular.runtime.tree_nodes import arrange

# Walks that are taken together. Their arrays should stay in the processor's cache.
_WALKS_AT_ONCE = 32_768
_LEVELS_BETWEEN_CHECKS = 3
# A level of no more than these takes the time of its calls, so setting some aside saves nothing.
_FEW_WALKS = 400
# Up to this many nodes for each level, deciding them all is the quickest way for a single row.
_NODES_PER_LEVEL = 1_000


class Trees(Step, tag="trees", kw_only=True):
    """The sum of the leaves that a row reaches, in the trees' order and the leaves' precision.

    All trees are walked together, a level at a time. From a node the way leads to `children[node]`,
    or to the node after that one if `inputs[features[node]] > thresholds[node]`. A leaf leads to
    itself. The inputs are `values[columns] * signs`: NaN is never greater, so a split that sends
    it the other way is stored with its input negated and its children exchanged.
    """

    columns: Array
    signs: Array
    features: Array
    thresholds: Array
    children: Array
    leaves: Array  # a row of values for each leaf, in the nodes' order
    # The first rounds * groups nodes are the roots. A group has outputs of its own.
    rounds: int
    groups: int
    depth: int

    def __post_init__(self) -> None:
        count = len(self.children)
        _require_below(self.features, len(self.columns))
        is_split = self.children != np.arange(count)
        _require_below(self.children + is_split, count)
        self._nodes = arrange(self.features, self.thresholds, self.children)
        self._leaf_numbers = np.cumsum(~is_split, dtype=np.int32) - 1
        self._roots = np.arange(self.rounds * self.groups)
        self._is_small = count <= _NODES_PER_LEVEL * self.depth
        # For a single row the time goes into calls, and these need no conversion.
        self._features, self._children = self.features.astype(int), self.children.astype(int)

    @property
    def multiplications(self) -> int:
        # Most walks through a deep tree end about half as deep again as a balanced one would be.
        levels = min(self.depth, 3 * (len(self.leaves) // len(self._roots)).bit_length() // 2)
        return PER_VALUE * len(self._roots) * (3 * levels + len(self.leaves[0]))

    def __call__(self, values: Array) -> Array:
        inputs = values.take(self.columns, axis=1) * self.signs
        if len(inputs) == 1:
            return self._sum(self._walk_one(inputs[0]))
        size = max(_WALKS_AT_ONCE // len(self._roots), 1)
        parts = (inputs[start : start + size] for start in range(0, len(inputs) or 1, size))
        return np.concatenate([self._sum(self._walk(part)) for part in parts])

    def _walk_one(self, cells: Array) -> Array:
        nodes, features, children = self._roots, self._features, self._children
        if self._is_small:
            following = children + (cells[features] > self.thresholds)
            for _ in range(self.depth):
                nodes = following[nodes]
            return nodes
        for _ in range(self.depth):
            before, nodes = nodes, children[nodes]
            nodes += cells[features[before]] > self.thresholds[before]
            if nodes.tobytes() == before.tobytes():  # several times faster than numpy's comparison
                break
        return nodes

    def _walk(self, inputs: Array) -> Array:
        """The leaf for each tree and row. Walks that have ended are set aside now and then."""
        count, width = inputs.shape
        cells = self._nodes.cells(inputs)
        nodes = self._roots.repeat(count)
        starts = np.tile(np.arange(count) * width, len(self._roots))
        set_aside = []
        for level in range(1, self.depth + 1):
            nodes, before = self._nodes.next(nodes, cells, starts), nodes
            if level % _LEVELS_BETWEEN_CHECKS == 0 and level + 2 < self.depth:
                going = nodes != before
                if not (left := np.count_nonzero(going)):
                    break
                if len(nodes) > _FEW_WALKS and 3 * left < 2 * len(nodes):
                    set_aside.append((nodes, kept := going.nonzero()[0]))
                    nodes, starts = nodes.take(kept, mode="wrap"), starts.take(kept, mode="wrap")
        for earlier, kept in reversed(set_aside):
            earlier[kept] = nodes
            nodes = earlier
        return nodes

    def _sum(self, reached: Array) -> Array:
        """One after another: another order would round otherwise, and could turn a tied vote."""
        count = len(reached) // len(self._roots)
        leaves = self.leaves.take(self._leaf_numbers.take(reached), axis=0)
        by_round = leaves.reshape(self.rounds, len(reached) // self.rounds * leaves.shape[1])
        # numpy adds up a single column in pairs.
        total: Array = by_round.cumsum()[-1:] if by_round.shape[1] == 1 else by_round.sum(axis=0)
        if self.groups == 1:
            return total.reshape(count, leaves.shape[1])
        return np.ascontiguousarray(total.reshape(self.groups, count).T)


def _require_below(indexes: Array, end: int) -> None:
    if indexes.min() < 0 or indexes.max() >= end:
        raise ValueError("an index is out of bounds")
