"""The playground of classifiers and regressors."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.page.browser import PHONE
from tests.page.lab import CLASSES, DIGITS, FARES, FEATURES, MARKUP, PIXELS
from tests.page.shells import run_example
from tests.support.instance import ROW

PASSENGER = 'name,fare,age,siblings,port,deck,alone\n"Ng, Ann",4 500,NA,1,NA,202.0,TRUE\n'


def marked(tab):
    return tab.find("[aria-invalid]")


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


def test_a_result_is_marked_stale_for_as_long_as_the_form_differs(tab):
    first, stale = tab.field("sepal_length_cm"), tab.find(".result .notice")
    before = first.input_value()
    tab.run("Predict")
    expect(stale).to_have_count(0)
    for typed in ("7.7", "seven"):
        first.fill(typed)
        expect(stale).to_contain_text("for earlier input")
        first.fill(before)
        expect(stale).to_have_count(0)
    first.fill("7.7")
    tab.run("Predict")
    expect(stale).to_have_count(0)


def test_an_invalid_form_has_a_warning_in_place_of_code_to_copy(tab):
    tab.unfold("This request as code")
    panel = tab.find(".examples")
    tab.page.evaluate("navigator.clipboard.writeText('untouched')")
    tab.field("sepal_length_cm").fill("long")
    expect(panel).to_contain_text("no request to copy yet. “sepal_length_cm” must be a number")
    panel.locator(".copy").click()
    expect(tab.button("Nothing to copy")).to_be_visible()
    assert tab.clipboard() == "untouched"
    tab.field("sepal_length_cm").fill("9.25")
    assert "9.25" in tab.example(panel, "curl")


def test_a_pasted_row_is_matched_by_its_header_and_its_faults_are_marked_at_once(tab):
    first, report = tab.field("sepal_length_cm"), tab.find(".panel .hint [role=status]")
    names = tab.find(".features label").all_text_contents()
    tab.paste(first, f"id,{','.join(names[::-1])}\r\n17,{','.join(map(str, ROW[::-1]))}\r\n")
    assert tab.run("Predict")[0] == {"inputs": [ROW]}
    tab.paste(first, "1\t2\n3\t4")
    expect(report).to_have_text("That is 2 rows. Paste one at a time.")
    tab.paste(first, '"1.5",NA,4 500,2')
    expect(report).to_contain_text("Filled 4 fields, but “sepal_width_cm” must be a number")
    expect(marked(tab)).to_have_value("NA")
    marked(tab).fill("3")
    expect(marked(tab)).to_have_count(0)
    assert tab.run("Predict")[0] == {"inputs": [[1.5, 3, 4500, 2]]}


def test_a_model_without_an_example_has_empty_fields_and_predicts_nothing(tab):
    for model in ("wide", "fare"):
        tab.choose(model).button("Predict").click()
        expect(tab.alert).to_contain_text("needs a number")
        values = tab.find(".features .entry input").evaluate_all("all => all.map(it => it.value)")
        assert set(values) == {""}
    assert tab.posts() == []


def test_a_regressor_takes_typed_fields_lists_and_missing_values(stranger, key):
    tab = stranger.choose("fare")
    tab.paste(tab.field("port"), PASSENGER)
    expect(tab.field("fare")).to_have_value("4 500")
    tab.paste(tab.field("port"), "Hidden Bay")
    expect(tab.find(".panel")).not_to_contain_text("Rareton")
    tab.use_key(key)
    ports = tab.find("select").first.locator("option")
    expect(ports).to_have_text(["Choose…", MARKUP, "Hidden Bay", "NA", "Rareton", "Another…"])
    expect(tab.field("name")).to_have_count(0)
    tab.field("age").fill("1")
    tab.field("age is missing").check()
    tab.field("fare").fill("12,5")
    tab.field("siblings").fill("0")
    tab.field("deck").select_option(label="303")
    tab.field("alone").select_option(label="false")
    sent, reply = tab.run("Predict")
    row = {"age": None, "fare": 12.5, "siblings": 0, "port": "Hidden Bay", "deck": 303}
    row["alone"] = False
    assert sent == {"inputs": [row]}
    (expected,) = FARES.predict(pd.DataFrame([{**row, "age": float("nan"), "name": ""}]))
    assert float(tab.find(".verdict").inner_text()) == pytest.approx(expected, rel=1e-5)
    tab.unfold("This request as code")
    assert run_example("Python", tab.example(tab.find(".examples"), "Python"), key) == reply.json()

    tab.paste(tab.field("fare"), PASSENGER)
    row = {"age": None, "fare": 4500, "siblings": 1, "port": "NA", "deck": 202, "alone": True}
    assert tab.run("Predict")[0] == {"inputs": [row]}
    tab.field("age").fill("30")
    expect(tab.field("age is missing")).not_to_be_checked()
    tab.field("port").select_option(label="Another…")
    tab.field("Another port").fill("Atlantis")
    tab.run("Predict")
    expect(tab.find(".result .notice")).to_contain_text("never saw this value of “port”")
    tab.button("Clear key").click()
    expect(tab.field("port")).to_have_value("Atlantis")
    assert "Rareton" not in tab.page.content()


def test_the_field_that_the_service_refuses_is_marked_and_called_by_its_label(tab):
    tab.expect_failed_call(400)
    tab.choose("survival").field("Paste a row").fill(PASSENGER.replace("202.0", "404"))
    tab.run("Predict")
    expect(tab.alert).to_contain_text("“Another deck” is not one of the categories")
    expect(marked(tab)).to_have_value("404")
    tab.field("deck").select_option(label="101")
    _, reply = tab.run("Predict")
    expect(tab.find(".verdict")).to_have_text(reply.json()["labels"][0])
    expect(tab.find(".bars")).to_have_count(0)


def test_a_form_is_not_sent_to_the_successor_of_its_model(visit, lab, make_server):
    server = make_server(access={"allow_anonymous": True}).start()
    tab = visit(server.url)
    tab.field("sepal_length_cm").wait_for()
    successor = {"path": "/predict", "checkpoint": str(lab.folder.parent / "survival")}
    server.configure({"access": {"allow_anonymous": True}, "classifier": [successor]})
    server.reload()
    tab.expect_failed_call(409)
    tab.use_key(server.key()).run("Predict")
    expect(tab.alert).to_contain_text("This model has been replaced")
    expect(tab.find("select")).to_have_count(0)


def test_a_touch_screen_gets_a_number_pad_and_a_minus(visit, lab):
    tab = visit(lab.url, viewport=PHONE, is_mobile=True, has_touch=True)
    first = tab.field("sepal_length_cm")
    expect(first).to_have_attribute("inputmode", "decimal")
    first.fill("2")
    tab.button("Change the sign of sepal_length_cm").tap()
    expect(first).to_have_value("-2")
    tab.choose("generate").unfold("Settings")
    expect(tab.field("Max tokens")).to_have_attribute("inputmode", "numeric")
