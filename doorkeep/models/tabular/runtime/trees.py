"""The walk through an ensemble of decision trees, whichever library grew them."""

import numpy as np

from doorkeep.models.tabular.runtime.section import PER_VALUE, Array, Step

# Walks that are taken together. Their arrays should stay in the processor's cache.
_WALKS_AT_ONCE = 32_768
_LEVELS_BETWEEN_CHECKS = 4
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
        # numpy would convert narrower indexes on every use.
        self._features, self._children = map(_as_indexes, (self.features, self.children))
        self._is_split = self._children != np.arange(len(self._children))
        self._leaf_numbers = np.cumsum(~self._is_split) - 1
        self._roots = np.arange(self.rounds * self.groups)
        self._is_small = len(self._children) <= _NODES_PER_LEVEL * self.depth

    @property
    def multiplications(self) -> int:
        return PER_VALUE * len(self._roots) * (3 * self.depth + len(self.leaves[0]))

    def __call__(self, values: Array) -> Array:
        inputs = values.take(self.columns, axis=1) * self.signs
        if len(inputs) == 1:
            return self._sum(self._walk_one(inputs[0]))
        size = max(_WALKS_AT_ONCE // len(self._roots), 1)
        parts = (inputs[start : start + size] for start in range(0, len(inputs) or 1, size))
        return np.concatenate([self._sum(self._walk(part)) for part in parts])

    def _next(self, nodes: Array, cells: Array, places: Array) -> Array:
        following = self._children.take(nodes)
        following += cells.take(places) > self.thresholds.take(nodes)
        return following

    def _walk_one(self, cells: Array) -> Array:
        nodes = self._roots
        if self._is_small:
            following = self._children + (cells.take(self._features) > self.thresholds)
            for _ in range(self.depth):
                nodes = following.take(nodes)
            return nodes
        for level in range(1, self.depth + 1):
            nodes = self._next(nodes, cells, self._features.take(nodes))
            if level % (2 * _LEVELS_BETWEEN_CHECKS) == 0 and not self._is_split.take(nodes).any():
                break
        return nodes

    def _walk(self, inputs: Array) -> Array:
        """The leaf for each tree and row. Walks that have ended are set aside now and then."""
        count, width = inputs.shape
        cells = inputs.ravel()
        nodes = reached = self._roots.repeat(count)
        starts = np.tile(np.arange(count) * width, len(self._roots))
        walks = np.arange(len(nodes))
        for level in range(1, self.depth + 1):
            nodes = self._next(nodes, cells, self._features.take(nodes) + starts)
            if level % _LEVELS_BETWEEN_CHECKS == 0 and level + 2 < self.depth:
                going = self._is_split.take(nodes)
                if 4 * np.count_nonzero(going) < 3 * len(nodes):
                    reached[walks] = nodes
                    kept = np.flatnonzero(going)
                    nodes, starts, walks = nodes.take(kept), starts.take(kept), walks.take(kept)
                if not len(nodes):
                    break
        reached[walks] = nodes
        return reached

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


def _as_indexes(array: Array) -> Array:
    return array.astype(np.intp)
