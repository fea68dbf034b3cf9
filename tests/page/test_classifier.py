import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from sklearn.linear_model import Ridge

from doorkeep.models.tabular.checkpoint import save_model
from doorkeep.models.tabular.importing import from_sklearn
from tests.models.tabular.passengers import FRAME, PORTS, fitted, prepared
from tests.page.lab import CLASSES, DIGITS, FEATURES, MARKUP, PIXELS


def read_row(call, text, width, features=None):
    """The numbers that would be sent, or None if the row is refused."""
    cells = call("numbers.js", "readRow", text, width, features)
    if "thrown" in cells:
        return None
    values = [call("numbers.js", "readNumber", cell).get("value") for cell in cells]
    return None if None in values else values


def test_each_named_feature_has_a_field_and_each_class_a_bar(tab):
    tab.choose("odd")
    expect(tab.find(".features label")).to_have_text(FEATURES)
    sent, reply = tab.run("Predict")
    assert sent == {"inputs": [[1, -2.5, 3e-7, 1e21, 0]]}
    tab.find(".features input").nth(3).fill("0.5")
    _, reply = tab.run("Predict")
    ranked = sorted(zip(reply.json()["probabilities"][0], CLASSES, strict=True), reverse=True)
    expect(tab.find(".verdict")).to_have_text(reply.json()["labels"][0])
    expect(tab.find(".bars li")).to_have_text([f"{name}{share:.1%}" for share, name in ranked])
    drawn = tab.find(".bars .bar").evaluate_all(
        """all => all.map((it) =>
            parseFloat(getComputedStyle(it, "::before").width) / it.offsetWidth)"""
    )
    assert drawn == pytest.approx([share for share, _ in ranked], abs=0.01)
    tab.unfold("Its reply as JSON")
    expect(tab.find(".json")).to_contain_text('"probabilities"')


def test_a_wide_model_takes_a_pasted_grid_and_folds_its_many_classes(tab):
    tab.choose("wide")
    expect(tab.find(".features input")).to_have_count(0)
    grid = [",".join(str(28 * y + x) for x in range(28)) for y in range(28)]
    tab.field("Paste a row").fill("\n".join(grid))
    sent, _ = tab.run("Predict")
    assert sent == {"inputs": [list(range(PIXELS))]}
    expect(tab.find(".bars li")).to_have_count(7)
    tab.unfold("23 more")
    expect(tab.find(".bars li")).to_have_count(DIGITS)
    tab.field("Paste a row").fill("\n".join(grid).replace("783", "x"))
    tab.button("Predict").click()
    expect(tab.find(".features input").last).to_be_focused()
    expect(tab.alert).to_contain_text("“Feature 784” must be a number")


def test_nothing_doubtful_is_sent_and_a_decimal_comma_is_shown_as_read(tab):
    first = tab.field("sepal_length_cm")
    for typed, reason in [("1,234", "could mean 1234 or 1.234"), ("", "needs a number")]:
        first.fill(typed)
        first.press("Enter")
        expect(tab.alert).to_contain_text(reason)
        expect(first).to_have_attribute("aria-invalid", "true")
    first.fill("5")
    tab.paste(first, "1, 2, 3")
    first.press("Enter")
    expect(tab.alert).to_have_text("That row has 3 values, and the model takes 4.")
    assert tab.posts() == []
    tab.paste(first, "6,7")
    sent, _ = tab.run("Predict")
    assert sent["inputs"][0][0] == 6.7
    expect(first).to_have_value("6.7")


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
}


def test_rows_are_read_in_the_usual_forms_and_refused_in_doubtful_ones(call):
    assert {text: read_row(call, text, 3, ["a", "b", "c"]) for text in ROWS} == ROWS


@given(
    values=st.lists(st.decimals(-2000, 2000, places=3).map(float), min_size=1, max_size=4),
    mark=st.sampled_from(".,"),
    separator=st.sampled_from([",", ", ", ";", "\t", " ", "\n"]),
)
def test_a_row_is_read_exactly_or_not_at_all(call, values, mark, separator):
    text = separator.join(f"{value:.10g}".replace(".", mark) for value in values)
    read = read_row(call, text, len(values))
    assert read == values or (read is None and mark == ",")


def test_figures_never_round_towards_certainty_or_a_shorter_wait(call):
    shares = [call("wording.js", "percent", share) for share in (0, 1e-9, 0.5, 0.99999, 1)]
    assert shares == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]
    waits = [call("wording.js", "duration", seconds) for seconds in (1, 91, 3600, 3601)]
    assert waits == ["1 second", "2 minutes", "1 hour", "1 hour 1 minute"]


def test_typed_rows_are_sent_as_json_and_categories_appear_with_a_key(visit, make_server, tmp_path):
    frame = FRAME.replace({PORTS[0]: MARKUP})
    save_model(from_sklearn(fitted(prepared(Ridge()), "number", frame)), tmp_path / "price")
    server = make_server(regressor=[{"path": "/price", "checkpoint": str(tmp_path / "price")}])
    tab = visit(server.start().url)
    tab.unfold("Columns and their values")
    port = tab.find(".panel li").filter(has_text="port")
    expect(port).to_have_text("port string or null")
    tab.use_key(server.key())
    expect(port).to_contain_text(json.dumps(MARKUP))
    sent, reply = tab.run("Predict")
    assert list(sent["inputs"][0]) == list(FRAME)
    expect(tab.find(".json").first).to_contain_text(str(reply.json()["predictions"][0]))
