"""Workbooks, Parquet and gzip, written by the libraries that people write them with."""

import csv
import datetime
import decimal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorkeep.errors import DoorkeepError
from doorkeep.tables import Table, TableOptions
from tests.tables.columns import cells_in, read_columns
from tests.tables.workbooks import WRITERS, ods_cell, write_ods_sheets

pd = pytest.importorskip("pandas")
openpyxl = pytest.importorskip("openpyxl")
pytest.importorskip("pyarrow")
pytest.importorskip("python_calamine")

CELLS = {
    "width": [1.234, None, -1e-7],
    "legs": [2, 4, 10**15],
    "town": ["Égée", 'a "b", c\nd', None],
    "tame": [True, None, False],
}
TYPES = ["number", "number", "string", "boolean"]


def write(frame, path):
    if path.suffix.lower() == ".parquet":
        frame.to_parquet(path)
    elif path.suffix in WRITERS:
        WRITERS[path.suffix](
            path, [[*frame], *frame.astype(object).where(frame.notna(), None).values]
        )
    else:
        (frame.to_excel if path.suffix in (".xlsx", ".xlsm") else frame.to_csv)(path, index=False)
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def cells_of(path, **options):
    return {
        each.name: cells_in(each) for each in read_columns(Table(path, TableOptions(**options)))
    }


@pytest.mark.parametrize(
    "name", ["a.csv", "a.csv.gz", "a.xlsx", "a.xlsm", "a.xls", "a.ods", "a.parquet", "A.PARQUET"]
)
def test_every_format_gives_the_same_columns(tmp_path, name):
    table = Table(write(pd.DataFrame(CELLS, index=[7, 3, 9]), tmp_path / name))
    columns = read_columns(table)
    assert {column.name: cells_in(column) for column in columns} == CELLS
    assert [column.type for column in columns] == TYPES
    rows = list(table.rows())
    assert list(csv.reader(row.text for row in rows)) == [row.cells for row in rows]
    assert table.source.count_lines() >= rows[-1].line - 1


def test_a_cell_merged_downwards_in_an_ods_file_fills_its_rows(tmp_path):
    two_empty, covered = (
        '<table:table-cell table:number-columns-repeated="2"/>',
        "<table:covered-table-cell/>",
    )
    merged = ods_cell("Oslo", 'table:number-rows-spanned="3"')
    rows = [
        ('table:number-rows-repeated="2"', two_empty),
        ("", two_empty + ods_cell("town") + ods_cell("n")),
        ("", two_empty + merged + ods_cell(1)),
        ('table:number-rows-repeated="2"', two_empty + covered + ods_cell(2)),
        ("", two_empty + "<table:table-cell/>" + ods_cell(3)),
        ("", two_empty + merged + ods_cell(4)),
        ("", two_empty + ods_cell("Rome") + ods_cell(5)),
    ]
    write_ods_sheets(path := tmp_path / "a.ods", other=[("", merged), ("", covered)], data=rows)
    towns = ["Oslo", "Oslo", "Oslo", None, "Oslo", "Rome"]
    assert cells_of(path, sheet="data") == {"town": towns, "n": [1, 2, 2, 3, 4, 5]}


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(
            st.none()
            | st.floats(-1e300, 1e300, allow_subnormal=False).map(lambda x: float(f"{x:.15g}")),
            st.none() | st.text('ab ,;"\n=-é', max_size=6).map("<{}>".format),
            st.none() | st.booleans(),
        ),
        max_size=6,
    )
)
def test_any_cells_come_back_from_every_format(tmp_path_factory, rows):
    rows = [(0.5, "<>", True), *rows]
    cells = dict(zip("abc", map(list, zip(*rows, strict=True)), strict=True))
    cells["d"] = [1] * len(rows)
    folder = tmp_path_factory.mktemp("formats")
    for name in ("a.csv.gz", "a.xlsx", "a.parquet"):
        assert cells_of(write(pd.DataFrame(cells), folder / name)) == cells


def test_parquets_own_types_decide(tmp_path):
    frame = pd.DataFrame(
        {
            "code": ["007", "NA", None],
            "grade": pd.Categorical(["1", "2", None]),
            "single": np.array([0.1, 2, np.nan], np.float32),
            "price": [decimal.Decimal("1.50"), None, None],
            "day": [datetime.date(2020, 1, 2), None, None],
            "list": [[1, 2], [], None],
        }
    )
    assert cells_of(write(frame, tmp_path / "a.parquet")) == {
        "code": ["007", "NA", None],
        "grade": ["1", "2", None],
        "single": [float(np.float32(0.1)), 2, None],
        "price": [1.5, None, None],
        "day": ["2020-01-02", None, None],
        "list": ["[1, 2]", "[]", None],
    }


def test_a_sheet_is_read_below_its_title_and_an_error_names_its_row(tmp_path):
    rows = [[], [None, "Survey"], [], [None, "a", "b", "c"], [None, 1, 2, "#DIV/0!"]]
    path = workbook(tmp_path / "a.xlsx", Data=[*rows, [None, "1,234", 3, 4]], Other=[["x"], [1]])
    table = Table(path)
    assert table.notes() == [
        "Read sheet 'Data'; --sheet names another. The sheets are 'Sheet', 'Data', 'Other'.",
        "Took row 4 as the header, and passed over what is above it.",
    ]
    assert cells_in(read_columns(table, [table.find("c")])[0]) == [None, 4]
    with pytest.raises(DoorkeepError, match="row 6: column 'a' holds '1,234', which is not stored"):
        read_columns(table)
    assert cells_of(path, sheet="other") == {"x": [1]}
    assert Table(path, expected=["X"]).names == ("x",)


def test_a_merged_cell_holds_its_value_in_every_row(tmp_path):
    rows = [[], [None, "town", "n"], [None, "Oslo", 1], [None, None, 2], [None, None, 3]]
    book = openpyxl.load_workbook(path := workbook(tmp_path / "a.xlsx", Data=rows))
    book["Data"].merge_cells("B3:B4")
    book.save(path)
    assert cells_of(path) == {"town": ["Oslo", "Oslo", None], "n": [1, 2, 3]}


def test_stored_text_does_not_become_a_formula_in_csv(tmp_path):
    frame = pd.DataFrame({"=a": ["=1+1"], "b": [-2.5]})
    table = Table(write(frame, tmp_path / "a.parquet"))
    (row,) = table.rows()
    assert (table.header_text(), row.text, row.cells) == ("'=a,b", "'=1+1,-2.5", ["=1+1", "-2.5"])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.xlsx", {"sheet": "b"}, "no sheet 'b'. The sheets are 'Sheet1'"),
        ("a.xlsx", {"decimal": ","}, "is a workbook. Leave out --decimal"),
        ("a.parquet", {"header_line": 0}, "is a Parquet file. Leave out --header-line"),
        ("a.zip", {}, ".zip files are not read"),
    ],
)
def test_a_mistake_is_named(tmp_path, name, options, message):
    with pytest.raises(DoorkeepError, match=message):
        cells_of(write(pd.DataFrame(CELLS), tmp_path / name), **options)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xlsx", "as a workbook"), ("a.parquet", "as a Parquet file"), ("a.gz", "whole gzip file")],
)
@pytest.mark.parametrize("damage", [lambda whole: whole[:-30], lambda _: b"a,b\n1,2\n"])
def test_a_damaged_or_misnamed_file_is_refused(tmp_path, name, message, damage):
    path = write(pd.DataFrame(CELLS), tmp_path / name)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DoorkeepError, match=message):
        cells_of(path)


@pytest.mark.parametrize(
    ("module", "library", "extra", "name"),
    [("workbook", "python_calamine", "excel", "a.xlsx"), ("parquet", "pyarrow", "parquet", "a.pq")],
)
def test_a_missing_extra_gives_its_command(tmp_path, monkeypatch, module, library, extra, name):
    monkeypatch.delitem(sys.modules, f"doorkeep.tables.{module}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(DoorkeepError, match=rf'pip install ".\[{extra}\]"'):
        Table(tmp_path / name)


def test_streaming_a_csv_file_needs_no_heavy_library():
    script = "import sys, doorkeep.client.scoring; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pandas", "pyarrow", "python_calamine"} & set(loaded)
