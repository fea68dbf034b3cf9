"""Cells as numbers, strings and booleans: as the file shows, or as a model demands."""

import pytest

from doorkeep.tables import CellError, Field, RowReader
from tests.tables.columns import cells_in, read_columns


@pytest.fixture
def single(table):
    return lambda cells: table("a;b\n" + "".join(f"{cell};x\n" for cell in cells), ["a"])


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "0", "NA"], "number", [1, 0, None]),
        (["1,5", "", "007"], "number", [1.5, None, 7]),
        (["TRUE", "false ", "?"], "boolean", [True, False, None]),
        (["None", "Mild", "NA", ""], "string", ["None", "Mild", None, None]),
        (["1", "2", "3+", "3+"], "string", ["1", "2", "3+", "3+"]),
        (["e\u0301 ", "é"], "string", ["é", "é"]),
        ([*["1"] * 300, "3+", "3+"], "string", [*["1"] * 300, "3+", "3+"]),
    ],
)
def test_the_whole_column_decides_its_type(single, cells, kind, values):
    (column,) = read_columns(single(cells), [0])
    assert (column.type, cells_in(column)) == (kind, values)
    assert column.missing.tolist() == [value is None for value in values]


@pytest.mark.parametrize("cells", [["1", "2", "1 kg"], [*range(30), "1 kg", "2 kg", "1 kg"]])
def test_a_stray_word_does_not_turn_measurements_into_categories(single, cells):
    with pytest.raises(CellError, match=f"line {cells.index('1 kg') + 2}: .* holds '1 kg'"):
        read_columns(single(cells))


def test_a_known_type_keeps_a_codes_spelling(single):
    assert cells_in(read_columns(single(["007", "1.0"]), [0], {0: "string"})[0]) == ["007", "1.0"]


@pytest.mark.parametrize(
    ("field", "cells", "values"),
    [
        (Field(0, "number", True), ["1,5", "n/a"], [1.5, None]),
        (Field(0, "boolean", True), ["True", "0", "1.0", ""], [True, False, True, None]),
        (
            Field(0, "string", True, ["NA", " EU"]),
            ["NA", "EU", "None", ""],
            ["NA", " EU", None, None],
        ),
        (Field(0, "string", True), ["NA", "None", "007 "], [None, "None", "007"]),
        (Field(0, "string"), ["NA"], ["NA"]),
    ],
)
def test_a_cell_is_read_as_the_model_demands(single, field, cells, values):
    found = single(cells)
    reader = RowReader(found, [field])
    assert [reader.read(row)[0] for row in found.rows()] == values


def test_cells_come_in_the_order_of_the_fields(table):
    found = table("a,b,c,d\n1,x,true,2.5\n")
    fields = [Field(2, "boolean"), Field(3), Field(1, "string"), Field(0)]
    assert RowReader(found, fields).read_as_json(next(found.rows())) == b'[true,2.5,"x",1.0]'


@pytest.mark.parametrize(
    ("kind", "cell", "message"),
    [
        ("boolean", "2", "not true or false"),
        ("boolean", "NA", "no value"),
        ("string", " ", "no value"),
    ],
)
def test_a_cell_that_does_not_fit_is_named(single, kind, cell, message):
    found = single([cell])
    with pytest.raises(CellError, match=f"line 2: column 'a' .*{message}"):
        RowReader(found, [Field(0, kind)]).read(next(found.rows()))
