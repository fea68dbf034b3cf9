import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.formulas import escape_formulas


@given(st.text('=+-@\uff1d,;\t\r\n" a'), st.sampled_from(",;\t|"))
def test_no_other_separator_reveals_a_formula(text, delimiter):
    escaped = escape_formulas(text, delimiter)
    others = ",;\t\r\n".replace(delimiter, "")
    for cell in re.split(f"[{others}]", escaped):
        assert not cell.lstrip('" \t').startswith(tuple("=+-@\uff1d"))
    assert escaped.replace("'", "") == text


@pytest.mark.parametrize("text", ["<=50K", "well-known", "a@example.com", "(-2, -1]"])
def test_harmless_text_is_left_alone(text):
    assert escape_formulas(text) == text
