"""How the page reads pasted rows, and writes figures."""

from hypothesis import given, settings
from hypothesis import strategies as st


def read_row(call, text, names):
    """The numbers that would be sent, or None if the row is refused."""
    columns = [{"name": name, "type": "number"} for name in names]
    cells = call("playground/table/rows.js", "readRow", text, columns)
    if "thrown" in cells or None in cells:
        return None
    values = [call("playground/numbers.js", "readNumber", cell).get("value") for cell in cells]
    return None if None in values else values


ROWS = {
    "1.5,2,-3": [1.5, 2, -3],
    "1,5;2;\u22123\r\n": [1.5, 2, -3],
    "1,5\t1,234\t3": [1.5, 1.234, 3],
    "1,5, 2,5, 3": [1.5, 2.5, 3],
    "1,5\n2\n3": [1.5, 2, 3],
    "[1.  2.5e+00\n 3. ]": [1, 2.5, 3],
    "(1, 2, 3,)": [1, 2, 3],
    '{"inputs": [[1, 2, 3]]}': [1, 2, 3],
    '{"c": 3, "a": 1, "b": 2}': [1, 2, 3],
    '{"c": 3, "a": 1}': None,
    "[1, null, 3]": None,
    "1\t\t3": None,
    "\t1\t2\t3": None,
    "1,234\t2\t3": None,
    "1.234;2,5;3": None,
    "1,5 2": None,
    "1,5\n2": None,
    "(1)\t2\t3": None,
    "0x10,2,3": None,
    "1e999,2,3": None,
    "NaN,2,3": None,
    '"1.5","2,5",3': None,
    '"1,5","2",3': [1.5, 2, 3],
    "['1', '2', '3']": [1, 2, 3],
    "4 500,2,3": [4500, 2, 3],
    "4\u202f500,5;2;3": [4500.5, 2, 3],
    "45 00;2;3": None,
    "C, B, id, A\n3, 2, x y, 1": [1, 2, 3],
    '\ufeff"c";"a";"b"\r\n3;1,5;2\r\n': [1.5, 2, 3],
    "c   3.0\na   1.0\nb   2.0\nName: 0, dtype: float64": [1, 2, 3],
    "     c    a  b\n17  3.0  1.0  2": [1, 2, 3],
    "a,b\n1,2": None,
    "a,b,c\n1,2,3\n4,5,6": None,
    "a,b,c\n1,2,3,4": None,
    "a,b,c,a\n1,2,3,4": None,
    "x,y,z\n1,2,3": None,
    "1\t2\n3": None,
    "[[1, 2], [3]]": None,
    "[[1 2]\n [3]]": None,
    "[]": None,
}


def test_rows_are_read_in_the_usual_forms_and_refused_in_doubtful_ones(call):
    assert {text: read_row(call, text, "abc") for text in ROWS} == ROWS


@settings(max_examples=40)
@given(
    values=st.lists(st.decimals(-2000, 2000, places=3).map(float), min_size=1, max_size=4),
    mark=st.sampled_from(".,"),
    separator=st.sampled_from([",", ", ", ";", "\t", " ", "\n"]),
)
def test_a_row_is_read_exactly_or_not_at_all(call, values, mark, separator):
    text = separator.join(f"{value:.10g}".replace(".", mark) for value in values)
    read = read_row(call, text, [None] * len(values))
    assert read == values or (read is None and mark == ",")


def test_a_row_that_has_two_readings_is_refused(call):
    assert read_row(call, "4 500,3", "ab") is None
    assert read_row(call, "1,2\n3,4", "ab") is None


def test_figures_never_round_towards_certainty_or_a_shorter_wait(call):
    shares = [call("ui/wording.js", "percent", share) for share in (0, 1e-9, 0.5, 0.99999, 1)]
    assert shares == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]
    waits = [call("ui/wording.js", "duration", seconds) for seconds in (1, 91, 3600, 3601)]
    assert waits == ["1 second", "2 minutes", "1 hour", "1 hour 1 minute"]
    amounts = [call("ui/wording.js", "money", amount) for amount in (0, 1234.5, 0.000123456)]
    assert amounts == [f"{text}\u00a0EUR" for text in ("0.00", "1,234.50", "0.000123")]
    assert call("ui/wording.js", "moneyLeft", 19.999) == "19.99\u00a0EUR"
    assert call("ui/wording.js", "moneyLeft", 10.29) == "10.29\u00a0EUR"
    assert call("ui/wording.js", "exactMoney", 12.345) == "12.345\u00a0EUR"
