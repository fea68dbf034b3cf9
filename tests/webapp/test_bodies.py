"""The limits on a body's nesting and values count its structure, and nothing inside a string."""

import json
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.errors import RequestError
from doorkeep.webapp.bodies import decode_json

TEXTS = st.text('[]{},"\\\nxé', max_size=12)
VALUES = st.recursive(
    TEXTS, lambda inner: st.lists(inner, min_size=1) | st.dictionaries(TEXTS, inner, min_size=1)
)


def depth_and_count(value):
    if isinstance(value, str):
        return 0, 1
    inner = [*map(depth_and_count, value.values() if isinstance(value, dict) else value)]
    return 1 + max(depth for depth, _ in inner), sum(count for _, count in inner)


def decode(body, depth, count):
    limits = SimpleNamespace(json_depth=depth, json_values=count)
    request = SimpleNamespace(service=SimpleNamespace(config=SimpleNamespace(limits=limits)))
    return decode_json(request, body, msgspec.json.Decoder(), free_form=True)


@given(VALUES, st.sampled_from([0, 40_000]))
def test_a_body_passes_at_its_own_depth_and_count_and_not_below(value, padding):
    value = [value, " " * padding]
    body, (depth, count) = json.dumps(value).encode(), depth_and_count(value)
    assert decode(body, depth, count) == value
    with pytest.raises(RequestError, match="nested at most"):
        decode(body, depth - 1, count)
    with pytest.raises(RequestError, match=r"at most \d+ values"):
        decode(body, depth, count - 1)
