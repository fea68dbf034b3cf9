import unicodedata

import pytest

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.training.labelled_table import Selection, read_dataset

GOOD = "x,y,kind\n1,2,b\n3,4,a\n5,6,b\n7,8,a\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **selection):
        (tmp_path / "data.csv").write_text(text, "utf-8")
        return read_dataset(tmp_path / "data.csv", Selection(**selection))

    return read


def with_labels(*labels):
    return "x,kind\n" + "".join(f"0.5,{label}\n" for label in labels * 2)


def test_the_last_column_is_the_label_and_a_note_says_so(read):
    data, notes = read(GOOD)
    assert (data.features, data.classes) == (("x", "y"), ("a", "b"))
    assert data.rows.tolist() == [[1, 2], [3, 4], [5, 6], [7, 8]]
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
    with pytest.raises(DoorkeepError, match=r"line 6: column 'x' has no value.*--drop-incomplete"):
        read(text)
    data, notes = read(text, label="kind", drop_incomplete=True)
    assert len(data.rows) == 4
    assert notes == ["Left out 2 of 6 rows as incomplete: lines 6, 8."]


def test_a_gap_in_a_dropped_column_costs_no_row(read):
    data, _ = read(GOOD + "1,,a\n", drop=["y"], drop_incomplete=True)
    assert len(data.rows) == 5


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
        (with_labels("cat", "Cat"), "'cat' and 'Cat' (line 3) are two classes"),
        (with_labels("EU", "NA"), "'NA' (line 3) is a class"),
        ("Survey\n\n" + GOOD, "Took line 3 as the header"),
        ("id,kind\n" + "".join(f"{i},{i // 6}\n" for i in range(12)), "add --drop id"),
    ],
)
def test_what_may_surprise_gets_a_note(read, text, note):
    assert note in "\n".join(read(text)[1])


@pytest.mark.parametrize(
    ("text", "selection", "message"),
    [
        ("x,home town,kind\n1,Oslo,a\n", {}, "line 2.*'Oslo'.*--drop 'home town'.*--label"),
        (GOOD + "NA,1 kg,a\n", {"drop_incomplete": True}, "line 6: column 'y' holds '1 kg'"),
        (GOOD + "1,2,\n", {}, "line 6: column 'kind' has no value.*--drop-incomplete"),
        (with_labels("a"), {}, "'kind' has a single class, 'a'.*--label"),
        (GOOD, {"label": "x", "drop": ["kind"]}, "'x' has 4 different values.*--label"),
        (with_labels(*range(1001)), {}, "more than 1,000"),
        (GOOD, {"label": "knid"}, "no column 'knid' for --label.*'x', 'y', 'kind'"),
        (GOOD, {"drop": ["z"]}, "no column 'z' for --drop"),
        (GOOD, {"label": "kind", "drop": ["kind"]}, "both the label and dropped"),
        (GOOD, {"drop": ["x", "y"]}, "no column to learn from"),
        (GOOD.replace("y", "x"), {}, "columns 1 and 2 both go by 'x'"),
        (GOOD.replace("x", ""), {}, "column 1 has values but no name.*--drop column_1"),
        ("x,y,kind\n1,,a\n2,,b\n", {"drop_incomplete": True}, "no row is complete.*'y'.*--drop"),
        ("x,y,kind\n", {}, "no labelled rows"),
        ("Saved by,Lab scale,today\n\n" + GOOD, {}, "line 3.*--header-line 3"),
        ("grade,x,y\nA,1,2\n1,3,4\n", {}, "line 2.*--label grade"),
    ],
    ids=range(16),
)
def test_a_mistake_is_named_with_its_fix(read, text, selection, message):
    with pytest.raises(DoorkeepError, match=message):
        read(text, **selection)
