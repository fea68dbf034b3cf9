import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from rich.cells import cell_len

from doorkeep.layout import CUT, TableColumn, fitted, table_lines, wrapped
from doorkeep.terminal import printable


@pytest.fixture(autouse=True)
def narrow_screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@given(st.text(), st.integers(5, 40), st.booleans())
@example("\u2764\ufe0f" * 9, 7, True)
def test_fitted_text_has_its_exact_width_and_marks_any_cut(text, width, keep_end):
    shown = fitted(text, width, keep_end=keep_end)
    assert cell_len(shown) == width
    assert shown.isprintable()
    assert shown.startswith(printable(text)) or CUT in shown


@given(st.text(), st.integers(5, 40))
def test_wrapping_loses_nothing_but_white_space(text, width):
    lines = wrapped(text, width)
    assert all(cell_len(line) <= width and line.isprintable() for line in lines)
    whole = "".join(map(printable, text.splitlines()))
    assert "".join(lines).replace(" ", "") == whole.replace(" ", "")


def test_columns_line_up_in_any_script():
    columns = [TableColumn("name"), TableColumn("猫", is_number=True)]
    lines = table_lines(columns, [["漢字漢", "7"], ["a\n", "1,000"]])
    assert lines == ["name       猫", "漢字漢      7", "a\\n     1,000"]


@pytest.mark.parametrize(("digits", "name"), [(60, "n" * 17 + CUT), (90, "nnnn" + CUT)])
def test_text_gives_way_to_the_screen_and_a_number_never_does(digits, name):
    columns = [TableColumn("name", "cut"), TableColumn("count", is_number=True)]
    assert table_lines(columns, [["n" * 99, "9" * digits]])[1].split() == [name, "9" * digits]


def test_the_last_column_wraps_below_itself():
    lines = table_lines([TableColumn("id"), TableColumn("text", "wrap")], [["a1", "word " * 20]])
    assert lines[1].split("\n") == ["a1 " + " word" * 15, "   " + " word" * 5]
