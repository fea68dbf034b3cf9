import json
from typing import Annotated

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from doorkeep.models.tabular import number_grid

pytest.importorskip("simdjson", reason="pysimdjson has no wheels for this Python")

Row = Annotated[list[float], msgspec.Meta(min_length=2, max_length=2)]


class Body(msgspec.Struct, forbid_unknown_fields=True):
    inputs: Annotated[list[Row], msgspec.Meta(min_length=1, max_length=3)]


def short_cut(text):
    grid = number_grid.read_grid(text.encode().ljust(2000), 2, 3)
    return None if grid is None else grid.tolist()


def array(items):
    return f"[{','.join(items)}]"


NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**63), 2**63)
ODD = ["true", "null", '"1"', '"[["', "[]", "[1]", "[1,2]", "{}", '{"a":1,"b":2}', '"ab"', "1e999"]
CELLS = NUMBERS.map(repr) | st.sampled_from([*ODD, "NaN", "01", "1.", "9" * 30, "1e-999", "-0"])
ROWS = st.lists(CELLS, min_size=1, max_size=3).map(array) | st.sampled_from(ODD)
SHAPES = [
    '{"inputs":%s}',
    '{"inputs":%s,"x":1}',
    '{"inputs":1,"inputs":%s}',
    "%s",
    '{"inputs":%s}1',
]


@given(st.lists(st.lists(NUMBERS, min_size=2, max_size=2), min_size=1, max_size=3))
def test_plain_rows_take_the_short_cut_and_lose_no_digit(rows):
    text = json.dumps({"inputs": rows})
    assert short_cut(text) == msgspec.json.decode(text, type=Body).inputs


@settings(max_examples=600)
@given(st.sampled_from(SHAPES), st.lists(ROWS, max_size=4).map(array))
@example(SHAPES[0], "[[1],[2,3,4]]")
@example(SHAPES[0], "[[[1],2]]")
@example(SHAPES[0], '[[[1,2],[3,4]],"ab","cd"]')
@example(SHAPES[0], "[[true,1]]")
@example(SHAPES[1], "[[1,2]]")
def test_the_short_cut_accepts_nothing_that_the_decoder_would_not(shape, rows):
    if (grid := short_cut(shape % rows)) is not None:
        assert grid == msgspec.json.decode(shape % rows, type=Body).inputs
