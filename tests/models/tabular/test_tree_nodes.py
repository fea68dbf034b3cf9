"""Every layout of nodes takes the way that comparing the doubles themselves would."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.models.tabular.importing.thresholds import for_float32_inputs, just_below
from doorkeep.models.tabular.runtime.tree_nodes import PackedNodes, RecordNodes, arrange

EDGES = [0.0, -0.0, 5e-324, -1e-46, 1e-45, 3.4028235e38, -1e300, np.inf, -np.inf, np.nan]


def check(thresholds, others=(), width=3):
    """Each node on each value, with the values in its own column. Returns the nodes."""
    count = len(thresholds)
    features, children = np.arange(count) % 2 * (width - 1), np.arange(count)[::-1]
    nodes = arrange(features, thresholds, children)
    beside = [thresholds, just_below(thresholds), -just_below(-thresholds)]
    values = np.concatenate([*beside, EDGES, others])
    for number, (feature, threshold) in enumerate(zip(features, thresholds, strict=True)):
        inputs = np.ones((len(values), width))
        inputs[:, feature] = values
        starts = np.arange(len(values)) * width
        following = nodes.next(np.full(len(values), number), nodes.cells(inputs), starts)
        np.testing.assert_array_equal(following, children[number] + (values > threshold))
    return nodes


@given(st.lists(st.floats(-1e38, 1e38), min_size=2, max_size=6), st.lists(st.floats(), max_size=6))
def test_float32_splits_are_packed_and_exact_in_either_direction(limits, others):
    thresholds = for_float32_inputs(np.array([*limits, 0.0]))
    both = np.concatenate([thresholds, just_below(-thresholds), [np.inf]])
    assert isinstance(check(both, others), PackedNodes)


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=6))
def test_any_other_split_is_exact_too(limits):
    assert isinstance(check(np.array([*limits, 0.1])), RecordNodes)


def test_nodes_are_packed_only_as_far_as_their_bits_go():
    count = 2**11
    thresholds = for_float32_inputs(np.zeros(count))
    for width, layout in ((2**19, PackedNodes), (2**19 + 1, RecordNodes)):
        nodes = arrange(np.full(count, width - 1), thresholds, np.full(count, count - 2))
        cells = nodes.cells(np.repeat([[-1e38], [1e38]], width, axis=1))
        following = nodes.next(np.array([0, 0]), cells, np.array([0, width]))
        assert (type(nodes), following.tolist()) == (layout, [count - 2, count - 1])
