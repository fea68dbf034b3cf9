import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.errors import DoorkeepError
from doorkeep.tables import NumberColumns, NumberError


def column(table, cells, delimiter=";", **options):
    found = table(f"a{delimiter}b\n" + "".join(f'"{c}"{delimiter}x\n' for c in cells), **options)
    numbers = NumberColumns(found, [0])
    return [numbers.read(row)[0] for row in found.rows()]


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
def test_the_files_own_numbers_show_its_decimal_mark(table, cells, values):
    assert column(table, cells) == values


@pytest.mark.parametrize(("cell", "delimiter"), [("1.234", ";"), ("1,234", "\t"), ("1,234", ",")])
def test_a_number_that_could_be_either_needs_the_option(table, cell, delimiter):
    with pytest.raises(DoorkeepError, match=r"line 3: column 'a'.*could be.*--decimal"):
        column(table, ["7", cell], delimiter)
    assert column(table, [cell], delimiter, decimal=cell[1]) == [1.234]
    assert column(table, [cell], delimiter, decimal=".,".replace(cell[1], "")) == [1234]


def test_between_commas_a_point_is_decimal(table):
    assert column(table, ["1.234"], ",") == [1.234]


@pytest.mark.parametrize("cells", [["1,5", "2.5"], ["1.5", "2,5"]])
def test_two_decimal_marks_in_one_file_are_refused(table, cells):
    with pytest.raises(DoorkeepError, match=f"line 3.*from '{cells[0]}' on line 2"):
        column(table, cells)


@pytest.mark.parametrize("cell", ["", " ", "NA", "n/a", "NaN", "null", "?", "-", "#DIV/0!", "#N/A"])
def test_a_marker_is_a_missing_value(table, cell):
    with pytest.raises(NumberError, match="line 3: column 'a' has no value") as raised:
        column(table, ["1", cell])
    assert raised.value.is_missing


@pytest.mark.parametrize(
    "cell",
    ["inf", "1e999", "9" * 400, "1_0", "0x1f", "5%", "1 2", "1,2,3", "1,2\x1f3", "10²", "½", "①"],
    ids=range(12),
)
def test_other_text_is_never_taken_for_a_number(table, cell):
    with pytest.raises(NumberError, match="not a finite number") as raised:
        column(table, ["1,5", cell])
    assert not raised.value.is_missing


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)), st.sampled_from(".,"))
def test_every_float_comes_back_exactly_under_either_mark(table, values, mark):
    values = [*values, 0.5]
    assert column(table, [repr(value).replace(".", mark) for value in values]) == values
