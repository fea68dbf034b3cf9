import csv
import io
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.errors import DoorkeepError
from doorkeep.tables import Field, RowReader, Table

CLEAN = "width,mass,kind\n1.5,3750,Égée\n2.25,4100,猫\n"
AS_PEOPLE_SAVE_IT = {
    "clean": CLEAN,
    "semicolons": "width;mass;kind\n1,5;3750;Égée\n2,25;4100;猫\n",
    "thousands points": "width;mass;kind\n1,5;3.750;Égée\n2,25;4.100;猫\n",
    "quoted commas": 'width,mass,kind\n"1,5","3 750",Égée\n"2,25","4\u202f100",猫\n',
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and commas": CLEAN.replace(",", "\t").replace(".", ","),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "quotes": '"width", "mass", "kind"\n"1.5", "3,750", "Égée"\n"2.25", "4100", "猫"',
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n , ,\n  \n"),
    "title": "Survey; spring, 2020\n\n" + CLEAN,
    "padded title": "Survey,,\nExported,2020-01-01,\n,,\n" + CLEAN,
    "group names": "Size,Size,Label\n" + CLEAN,
    "excel's hint": "sep=,\n" + CLEAN,
    "header's spelling": CLEAN.replace("width,mass", " Width ,MASS"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing in rows": CLEAN.replace("e\n", "e,\n").replace("猫", "猫,"),
    "row names from R": '"width","mass","kind"\n"1",1.5,3750,"Égée"\n"2",2.25,4100,"猫"\n',
    "two exports joined": CLEAN.replace("e\n2", "e\nwidth,mass,kind\n2"),
    "joined with their boms": "\ufeff" + CLEAN.replace("e\n2", 'e\n\ufeff"width","mass","kind"\n2'),
    "trailing in header": CLEAN.replace("kind", "kind,"),
}


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
@pytest.mark.parametrize("expected", [(), ("kind",)])
def test_a_file_as_people_save_it_reads_as_a_clean_one(table, form, expected):
    found = table(AS_PEOPLE_SAVE_IT[form], ("mass",) if form == "group names" else expected)
    width, mass, kind = map(found.find, ["width", "mass", "kind"])
    numbers = RowReader(found, [Field(width), Field(mass)])
    rows = list(found.rows())
    assert [(*numbers.read(row), row.cells[kind]) for row in rows] == [
        (1.5, 3750, "Égée"),
        (2.25, 4100, "猫"),
    ]
    assert len(found.data_columns) == 3
    reread = csv.reader(
        [row.text for row in rows], delimiter=found.source.delimiter, skipinitialspace=True
    )
    assert list(reread) == [row.cells for row in rows]


@given(
    st.lists(st.text(st.sampled_from('ab1,;|\t"\n\r é\\\0'), max_size=8), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
)
def test_any_text_that_a_csv_writer_wrote_comes_back(table, texts, delimiter):
    rows = [["x", f"<{text}>"] for text in texts]
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter).writerows([["id", "text"], *rows])
    assert [row.cells for row in table(written.getvalue(), ["text"]).rows()] == rows


def test_a_single_column_is_not_split_at_its_punctuation(table):
    found = table("text\nyes; and no\nwell, maybe; no\n", ["text"])
    assert [row.cells for row in found.rows()] == [["yes; and no"], ["well, maybe; no"]]


def test_a_row_knows_its_line_past_titles_blanks_and_line_breaks(table):
    found = table('Title\n\na,b\n1,"x\ny"\n\n2,z\n')
    assert [(row.line, row.text) for row in found.rows()] == [(4, '1,"x\ny"'), (7, "2,z")]


def test_an_exact_name_settles_a_tie(table):
    found = table("x,X,Body Mass (g),p_1_11\n1,2,3,4\n")
    assert [found.find(name) for name in ("X", "x", "body_mass_g", "p_11_1")] == [1, 0, 2, None]


def test_options_say_what_the_file_cannot(table):
    assert table("400,410\n1,2\n", header_line=1).names == ("400", "410")
    headless = table("1,2\n3,4\n", header_line=0)
    assert (headless.names, len(list(headless.rows()))) == (("column_1", "column_2"), 2)
    assert table("a:b\n1:2\n", delimiter=":").names == ("a", "b")
    for encoding in ("cp1252", "utf-16"):
        assert table("é\tb\n1\t2\n".encode(encoding), encoding=encoding).names == ("é", "b")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", {}, "line 1: this looks like data.*--header-line"),
        (CLEAN, {"header_line": 9}, "line 9: there is no header"),
        (CLEAN + "1,2\n", {}, "line 4: this row has 2 cells"),
        (CLEAN + "1,5,2,\n", {}, "line 4: this row has 4 cells"),
        ("a,b\n1,5,x\n1,7,y\n", {"header_line": 1}, "line 2: this row has 3 cells"),
        ("a,b\n1.5,2,x\n2.5,3,y\n", {"header_line": 1}, "line 2: this row has 3 cells"),
        (CLEAN + "mass,width,kind\n1,2,x\n", {}, "line 4: the header is repeated.*another order"),
        (CLEAN, {"sheet": "a"}, "is a CSV file. Leave out --sheet"),
        (CLEAN + '1,2,"open\n3,4,x\n', {}, "line 4: .*starts with a quote"),
        ("a,b\né,1\n".encode("cp1252"), {}, "not utf-8 text.*--encoding"),
        ("a,b\n".encode("utf-16"), {}, "not utf-8 text.*--encoding"),
    ],
)
def test_a_file_that_cannot_be_read_safely_is_refused(table, content, options, message):
    with pytest.raises(DoorkeepError, match=message):
        list(table(content, **options).rows())


@pytest.mark.parametrize(
    ("form", "note"),
    [
        ("row names from R", "first column is taken as row names"),
        ("two exports joined", "repeat of the header at line 3"),
    ],
)
def test_what_is_passed_over_gets_a_note(table, form, note):
    found = table(AS_PEOPLE_SAVE_IT[form])
    list(found.rows())
    assert [each for each in found.notes() if note in each]


def test_in_a_single_column_the_heading_may_be_a_value(table):
    assert [row.cells for row in table("word\nword\nname\n").rows()] == [["word"], ["name"]]


def test_a_label_is_not_taken_for_a_column_name(table):
    with pytest.raises(DoorkeepError, match="no column 'Égée'"):
        table(CLEAN, ["Égée"]).column("Égée", "for --label")


def test_a_pipe_is_refused_rather_than_read_in_part(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(DoorkeepError, match="not a regular file"):
        Table(tmp_path / "pipe")
