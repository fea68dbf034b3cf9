"""How the nodes of trees lie in memory. In a large forest each one costs a cache miss."""

from typing import Protocol

import numpy as np

from doorkeep.models.tabular.runtime.section import Array

_RECORD = np.dtype([("threshold", "f8"), ("child", "i4"), ("feature", "i4")])
_THRESHOLD_BITS = 32
# Of an int64.
_BITS = 63


class Nodes(Protocol):
    def cells(self, inputs: Array) -> Array:
        """The rows, one after another, as `next` takes them."""

    def next(self, numbers: Array, cells: Array, starts: Array) -> Array:
        """Where these nodes lead. `starts` has the place in `cells` of each one's row."""


def arrange(features: Array, thresholds: Array, children: Array) -> Nodes:
    """No index may be out of bounds: the fastest mode of `take` does not refuse one."""
    feature_bits = int(features.max()).bit_length()
    fits = len(children).bit_length() + _THRESHOLD_BITS + feature_bits <= _BITS
    if fits and _part_float32_values(thresholds):
        return PackedNodes(features, thresholds, children, feature_bits)
    return RecordNodes(features, thresholds, children)


class RecordNodes:
    """16 bytes each, for any trees."""

    def __init__(self, features: Array, thresholds: Array, children: Array) -> None:
        nodes = np.empty(len(children), _RECORD)
        nodes["threshold"], nodes["child"], nodes["feature"] = thresholds, children, features
        # numpy copies any plain type of this size faster than a record.
        self._nodes = nodes.view(np.complex128)

    def cells(self, inputs: Array) -> Array:
        return inputs.ravel()

    def next(self, numbers: Array, cells: Array, starts: Array) -> Array:
        nodes = self._nodes.take(numbers, mode="wrap").view(_RECORD)
        is_greater = cells.take(nodes["feature"] + starts, mode="wrap") > nodes["threshold"]
        following: Array = np.add(nodes["child"], is_greater, dtype=np.intp)
        return following


class PackedNodes:
    """One integer each, for trees that compare in float32. A third faster on a batch.

    From the top, its bits hold the child, the threshold's distance from the largest 32-bit number,
    and the feature. Adding a cell therefore carries into the child if the cell is greater.
    """

    def __init__(self, features: Array, thresholds: Array, children: Array, shift: int) -> None:
        self._shift = shift
        ends = (children.astype(np.int64) + 1 << _THRESHOLD_BITS) - 1
        self._nodes = ends - _in_float32_order(thresholds) << shift | features
        # numpy would convert a Python integer again at each call.
        self._feature_mask = np.array(2**shift - 1)
        self._child_shift = np.array(shift + _THRESHOLD_BITS)

    def cells(self, inputs: Array) -> Array:
        return _in_float32_order(inputs.ravel()) << self._shift

    def next(self, numbers: Array, cells: Array, starts: Array) -> Array:
        nodes: Array = self._nodes.take(numbers, mode="wrap")
        places = nodes & self._feature_mask
        places += starts
        nodes += cells.take(places, mode="wrap")
        nodes >>= self._child_shift
        return nodes


def _part_float32_values(thresholds: Array) -> bool:
    """Whether no two numbers that round alike lie on different sides of a threshold."""
    limits = thresholds[thresholds != np.inf]
    with np.errstate(over="ignore"):
        return bool((limits.astype("f4") < np.nextafter(limits, np.inf).astype("f4")).all())


def _in_float32_order(values: Array) -> Array:
    """Integers that compare as the values do once rounded. NaN is greater than none."""
    with np.errstate(over="ignore"):
        bits = np.fmax(values.astype("f4"), -np.inf).view(np.int32)
    ordered: Array = np.where(bits < 0, np.int32(-(2**31)) - bits, bits)
    return ordered.astype(np.int64)
