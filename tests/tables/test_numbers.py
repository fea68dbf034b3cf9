import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.errors import DoorkeepError
from doorkeep.tables import CellError, Field, RowReader
from tests.tables.columns import cells_in, read_columns


def streamed(table):
    reader = RowReader(table, [Field(0)])
    rows = list(table.rows())
    values = [reader.read(row) for row in rows]
    assert [json.loads(reader.read_as_json(row), parse_int=float) for row in rows] == values
    return [value for (value,) in values]


def held(table):
    return cells_in(read_columns(table, [0], {0: "number"})[0])


@pytest.fixture(scope="module", params=[streamed, held])
def column(request, table):
    def column(cells, delimiter=";", **options):
        rows = "".join(f'"{cell}"{delimiter}x\n' for cell in cells)
        return request.param(table(f"a{delimiter}b\n{rows}", **options))

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["007", "+1", " 2 ", "1E3", "\u22124", "\uff15"], [7, 1, 2, 1000, -4, 5]),
        (["TRUE", "false"], [1, 0]),
        (["1.234", ".5", "5.", "1,234,567.5", "1'000"], [1.234, 0.5, 5, 1234567.5, 1000]),
        (["1.234", "1,234", "0,125", "1,5e-3"], [1234, 1.234, 0.125, 0.0015]),
        (["1,234", *["1"] * 500, "2.5"], [1234, *[1] * 500, 2.5]),
    ],
)
def test_the_files_own_numbers_show_its_decimal_mark(column, cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(("cell", "delimiter"), [("1.234", ";"), ("1,234", "\t"), ("1,234", ",")])
def test_a_number_that_could_be_either_needs_the_option(column, cell, delimiter):
    with pytest.raises(DoorkeepError, match=r"line 3: column 'a'.*could be.*--decimal"):
        column(["7", cell], delimiter)
    assert column([cell], delimiter, decimal=cell[1]) == [1.234]
    assert column([cell], delimiter, decimal=".,".replace(cell[1], "")) == [1234]


def test_between_commas_a_point_is_decimal(column):
    assert column(["1.234"], ",") == [1.234]


@pytest.mark.parametrize("cells", [["1,5", "2.5"], ["1.5", "2,5"]])
def test_two_decimal_marks_in_one_file_are_refused(column, cells):
    with pytest.raises(DoorkeepError, match=f"line 3.*from '{cells[0]}' on line 2"):
        column(cells)


@pytest.mark.parametrize("cell", ["", " ", "NA", "n/a", "NaN", "null", "?", "-", "#DIV/0!", "#N/A"])
def test_a_marker_is_a_missing_value(table, cell):
    found = table(f"a,b\n1,x\n{cell},x\n")
    assert held(found) == [1, None]
    with pytest.raises(CellError, match="line 3: column 'a' has no value"):
        streamed(found)


@pytest.mark.parametrize(
    "cell",
    ["inf", "1e999", "9" * 400, "1_0", "0x1f", "5%", "1 2", "1,2,3", "1,2\x1f3", "10²", "½", "①"],
    ids=range(12),
)
def test_other_text_is_never_taken_for_a_number(column, cell):
    with pytest.raises(CellError, match=r"line 3.*not a finite number"):
        column(["1,5", cell])


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)), st.sampled_from(".,"))
def test_every_float_comes_back_exactly_under_either_mark(column, values, mark):
    values = [*values, 0.5]
    assert column([repr(value).replace(".", mark) for value in values]) == values
