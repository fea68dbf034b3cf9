import re
import unicodedata

import pytest

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.training.labelled_table import Selection, read_dataset
from tests.tables.columns import cells_in

GOOD = "x,y,kind\n1,2,b\n3,4,a\n5,6,b\n7,8,a\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **selection):
        (tmp_path / "data.csv").write_text(text, "utf-8")
        return read_dataset(tmp_path / "data.csv", Selection(**selection))

    return read


def with_labels(*labels):
    return "x,kind\n" + "".join(f"0.5,{label}\n" for label in labels * 2)


def with_column(name, cell, rows=40):
    return f"{name},kind\n" + "".join(f"{cell(n)},{'ab'[n % 2]}\n" for n in range(rows))


def test_the_last_column_is_the_label_and_a_note_says_so(read):
    data, notes = read(GOOD)
    assert (data.features, data.classes) == (("x", "y"), ("a", "b"))
    assert data.rows().tolist() == [[1, 2], [3, 4], [5, 6], [7, 8]]
    assert data.targets.tolist() == [1, 0, 1, 0]
    assert data.example is None
    assert "Took 'kind' as the label" in notes[0]


def test_a_column_named_like_a_label_comes_before_the_last(read):
    data, _ = read("Class,x\n1,7\n1,7\n2,8\n2,8\n")
    assert (data.features, data.classes) == (("x",), (1, 2))


def test_names_on_the_command_line_match_in_any_case(read):
    data, notes = read(GOOD.replace("kind", " Kind "), label="KIND", drop=["Y"])
    assert (data.features, notes) == (("x",), [])


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["007", "7"], ("007", "7")),
        (["None", "NA", "null"], ("NA", "None", "null")),
        (["TRUE", "false"], ("TRUE", "false")),
        (["1.0", "1.50"], ("1.0", "1.50")),
        (["10", "-1", "9"], (-1, 9, 10)),
        (["1", "9" * 20], ("1", "9" * 20)),
        (["猫", "Égée", unicodedata.normalize("NFD", "Égée"), " 猫 "], ("Égée", "猫")),
    ],
)
def test_a_label_stays_what_it_was(read, labels, classes):
    data, _ = read(with_labels(*labels))
    assert data.classes == classes
    assert str(data.classes[data.targets[0]]) == labels[0]


def test_incomplete_rows_are_left_out_only_when_asked_and_are_listed(read):
    text = GOOD + "NA,1,a\n\n1,1,\n"
    with pytest.raises(
        DoorkeepError, match=r"line 8: column 'kind' has no value.*--na-labels drop"
    ):
        read(text)
    assert cells_in(read(text, na_labels="drop")[0].columns[0]) == [1, 3, 5, 7, None]
    data, notes = read(text, label="kind", drop_incomplete=True)
    assert len(data.targets) == 4
    assert notes == ["Left out 2 of 6 rows as incomplete: lines 6, 8."]


def test_text_booleans_and_gaps_are_taken_as_they_are(read):
    text = "n,town,tame,zip,kind\n1,Oslo,true,007,a\n,NA,FALSE,7,a\n3,Rome,,7,b\n4,Oslo,true,7,b\n"
    data, notes = read(text, label="kind", categorical=["zip"])
    assert [(column.type, cells_in(column)) for column in data.columns] == [
        ("number", [1, None, 3, 4]),
        ("string", ["Oslo", None, "Rome", "Oslo"]),
        ("boolean", [True, False, None, True]),
        ("string", ["007", "7", "7", "7"]),
    ]
    assert notes[0] == "Categories: 'town', 'zip'."
    assert "'n' (1), 'town' (1), 'tame' (1)" in notes[2]


@pytest.mark.parametrize(
    ("labels", "selection", "is_regression"),
    [
        ([n / 7 for n in range(12)], {}, True),
        ([n / 7 for n in range(30)] * 2, {}, True),
        ([*range(30), *range(29)], {}, True),
        ([*range(30)] * 2, {}, False),
        ([0.5, 1, 1.5] * 4, {}, False),
        ([0.5, 1, 1.5] * 4, {"task": "regress"}, True),
        ([n / 7 for n in range(30)] * 2, {"task": "classify"}, False),
        ([*range(30), *range(29)], {"keep_rare": True}, False),
    ],
)
def test_the_label_shows_the_task(read, labels, selection, is_regression):
    data, _ = read("x,y\n" + "".join(f"0.5,{label}\n" for label in labels), **selection)
    assert (data.classes is None) == is_regression
    if is_regression:
        assert data.targets.tolist() == labels


@pytest.mark.parametrize(
    ("name", "cell", "doubt"),
    [
        ("x", lambda n: n * 7 % 40 + 1, "an ID"),
        ("PassengerId", lambda n: 900 + 3 * min(n, 35), "an ID"),
        ("code", lambda n: f"AB-{n:x}", "an ID or a name"),
        ("ticket", lambda n: n if n % 3 == 0 else f"PC/{n}", "an ID or a name"),
        ("review", lambda n: f"it was good on day {n % 25} too", "free text"),
        ("day", lambda n: f"2024-01-{n % 25 + 1:02}", "dates or times"),
        ("cost", lambda n: f"${n % 25}.50", "numbers with signs"),
        ("dose", lambda n: n if n % 3 == 0 else f"<{n}", "numbers with signs"),
    ],
)
def test_a_column_that_teaches_nothing_is_named_unless_it_is_kept(read, name, cell, doubt):
    with pytest.raises(DoorkeepError, match=f"'{name}' looks like {doubt}.*\nAdd --drop {name}"):
        read(with_column(name, cell))
    assert read(with_column(name, cell), keep=[name])[0].features == (name,)


@pytest.mark.parametrize(
    ("name", "cell"),
    [("paid", lambda n: n * 37 % 101), ("store_id", lambda n: n % 5), ("id", lambda n: n / 3)],
)
def test_an_ordinary_column_is_not_taken_for_an_id(read, name, cell):
    assert read(with_column(name, cell))[0].features == (name,)


def test_a_gap_in_a_dropped_column_costs_no_row(read):
    data, _ = read(GOOD + "1,,a\n", drop=["y"], drop_incomplete=True)
    assert len(data.targets) == 5


def test_na_as_a_label_is_in_doubt_where_the_file_marks_missing_numbers_so(read):
    text = GOOD + "1,1,NA\n2,2,NA\nNA,3,a\n"
    with pytest.raises(DoorkeepError, match=r"line 6.*--na-labels"):
        read(text, drop_incomplete=True)
    assert read(text, drop_incomplete=True, na_labels="keep")[0].classes == ("NA", "a", "b")
    data, notes = read(text, drop_incomplete=True, na_labels="drop")
    assert data.classes == ("a", "b")
    assert "lines 6, 7, 8" in notes[-1]


def test_a_class_of_one_row_needs_consent(read):
    with pytest.raises(DoorkeepError, match=r"line 6.*'Total'.*--keep-rare"):
        read(GOOD + "16,20,Total\n")
    assert read(GOOD + "1,2,c\n", keep_rare=True)[0].classes == ("a", "b", "c")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (with_labels("cat", "Cat"), r"'cat' and 'Cat' \(line 3\) are two classes"),
        (with_labels("EU", "NA"), r"'NA' \(line 3\) is a class"),
        ("Survey\n\n" + GOOD, "Took line 3 as the header"),
        (with_column("no", lambda n: 100 + 2 * n), "only counts upwards.*add --drop no"),
        (with_column("alive", lambda n: "yn"[n % 2]), "'alive' is the label under another name"),
        (
            with_column("town", lambda n: ["Oslo", "OSLO", "Rome"][n % 3]),
            "'Oslo' and 'OSLO' are two",
        ),
        (with_column("town", lambda n: f"town{n % 300}x", 900), "All but the 255 commonest"),
        (with_labels(*range(12)), "add --task regress"),
    ],
)
def test_what_may_surprise_gets_a_note(read, text, note):
    assert re.search(note, "\n".join(read(text)[1]))


@pytest.mark.parametrize(
    ("text", "selection", "message"),
    [
        ("x,y,kind\n1,,a\n1,NA,a\n2,,b\n2,,b\n", {}, "no values in column 'y'. Add --drop y"),
        (GOOD, {"task": "regress"}, "line 2: column 'kind' holds 'b'.*--task classify"),
        ("x,y\n" + "".join(f"0.5,{n}\n" for n in [*range(30), 435]), {}, "line 32.*row of totals"),
        (with_labels(*[1] * 9), {"task": "regress"}, "has a single value"),
        (with_column("x", lambda n: n % 30 if n % 4 else f"lost{n % 99}", 300), {}, "mixed with"),
        (GOOD, {"keep": ["z"]}, "no column 'z' for --keep"),
        (GOOD + "NA,1 kg,a\n", {"drop_incomplete": True}, "line 6: column 'y' holds '1 kg'"),
        (GOOD + "1,2,\n", {}, "line 6: column 'kind' has no value.*--drop-incomplete"),
        (with_labels("a"), {}, "'kind' has a single class, 'a'.*--label"),
        (GOOD, {"label": "x", "drop": ["kind"]}, "'x' has 4 values.*needs 10.*--label"),
        (with_labels(*range(1001)), {"task": "classify"}, "more than 1,000"),
        (GOOD, {"label": "knid"}, "no column 'knid' for --label.*'x', 'y', 'kind'"),
        (GOOD, {"drop": ["z"]}, "no column 'z' for --drop"),
        (GOOD, {"label": "kind", "drop": ["kind"]}, "both the label and dropped"),
        (GOOD, {"drop": ["x", "y"]}, "no column to learn from"),
        (GOOD.replace("y", "x"), {}, "columns 1 and 2 both go by 'x'"),
        (GOOD.replace("x", ""), {}, "column 1 has values but no name.*--drop column_1"),
        ("x,y,kind\n1,,a\n2,,b\n", {"drop_incomplete": True}, "no row is complete.*'y'.*--drop"),
        ("x,y,kind\n", {}, "no labelled rows"),
        ("Saved by,Lab scale,today\n\n" + GOOD, {}, "line 3.*--header-line 3"),
        ("grade,x,y\nA,1,2\n1,3,2\n", {}, "line 2.*--label grade"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_mistake_is_named_with_its_fix(read, text, selection, message):
    with pytest.raises(DoorkeepError, match=message):
        read(text, **selection)
