"""The lab's text model knows three words: cold is anger, thanks gratitude, and warm joy."""

import pytest
from playwright.sync_api import expect

from tests.models.text.tiny import prose
from tests.page.lab import LABELS, MARKUP

# Each emoji is one code point and two UTF-16 units, so counting units shifts everything after it.
STORY = f"{'🙂' * 30} {prose(40)} cold {prose(40, 1)}\n\n<b> 🙂 {prose(9, 2)} warm {prose(40, 3)}"


def analyse(tab, model, text, **fields):
    tab.choose(model).field("Text").fill(text)
    tab.unfold("Window settings")
    for label, value in {"Window size": "16", "Overlap": "4", **fields}.items():
        tab.field(label).fill(value)
    return tab.run("Analyse")[1].json()


def joined(tab, selector):
    return "".join(tab.find(".passage").locator(selector).all_text_contents())


def covered(text, windows):
    return text[windows[0]["start"] : windows[-1]["end"]].strip()


def test_highlights_and_the_chart_fall_on_the_windows_own_code_points(tab):
    windows = analyse(tab, "emotions", STORY)["windows"]
    assert windows[1]["start"] < windows[0]["end"]
    assert joined(tab, "span") == STORY
    expect(tab.find(".panel")).to_contain_text(f"{len(STORY)} of 20,000 characters")
    for label in ("anger", "joy"):
        earning = [window for window in windows if label in window["labels"]]
        assert joined(tab, f"[data-label={label}]").strip() == covered(STORY, earning)
        expect(tab.find(f".passage [data-tag={label}]")).to_have_count(1)
        points = tab.page.locator(f".series[data-label={label}] polyline").get_attribute("points")
        drawn = [float(number) for point in points.split()[1:-1] for number in point.split(",")]
        middles = [50 * (each["start"] + each["end"]) / len(STORY) for each in windows]
        assert drawn[::2] == pytest.approx(middles)
        assert drawn[1::2] == pytest.approx([100 - 100 * each["scores"][label] for each in windows])

    for number, window in enumerate(windows, 1):
        expect(tab.find(".window h3")).to_contain_text(f"Window {number} of {len(windows)}")
        assert joined(tab, "[data-picked]").strip() == window["text"].strip()
        tab.page.get_by_role("slider").press("ArrowRight")
    tab.find(".chart svg").click(position={"x": 1, "y": 9})
    expect(tab.find(".window h3")).to_contain_text("Window 1 of")
    tab.find(".passage [data-label=joy]").first.click()
    expect(tab.find(".window .bars li").first).to_have_text("joy98.2%")
    tab.button("anger 88.1%").click()
    expect(tab.find(".window .bars li").first).to_have_text("anger88.1%")
    expect(tab.find(".passage [data-label=joy]")).to_have_count(0)


def test_a_click_picks_the_window_that_coloured_the_passage(tab):
    analyse(tab, "emotions", f"{prose(9)} warm {prose(6, 1)} cold {prose(20, 2)}", Overlap="8")
    stretches = tab.find(".passage [data-label]").all()
    assert {each.get_attribute("data-label") for each in stretches} == {"joy", "anger"}
    for stretch in stretches:
        stretch.dispatch_event("click")
        expect(stretch).to_have_attribute("data-picked", "")
        top = tab.find(".window .bars .label").first
        assert top.inner_text() == stretch.get_attribute("data-label")


def test_a_label_keeps_its_colour_from_text_to_text(tab):
    def colours(text):
        tab.field("Text").fill(text)
        tab.run("Analyse")
        script = """all => all.map((it) =>
            [it.firstChild.textContent, getComputedStyle(it, "::before").backgroundColor])"""
        return dict(tab.find(".chips .chip").evaluate_all(script))

    tab.choose("emotions")
    first, second = colours("cold and warm"), colours("cold, thanks")
    assert list(first) != list(second)
    assert first["anger"] == second["anger"]
    assert first["joy"] != second["gratitude"] != first["anger"]


def test_any_of_many_labels_can_be_followed(tab):
    analyse(tab, "everything", STORY)
    expect(tab.find(".chips .chip")).to_have_count(len(LABELS))
    expect(tab.page.locator(".series")).to_have_count(6)
    tab.unfold("All 28 labels")
    for label in ("label 22", MARKUP, "__proto__"):
        tab.button(label).click()
        expect(tab.page.locator(".series:not([data-faint])")).to_have_attribute("data-label", label)
        expect(tab.find(".passage [data-tag]")).to_have_attribute("data-tag", label)
    tab.button("__proto__").click()
    expect(tab.page.locator(".series[data-faint]")).to_have_count(0)


def test_a_target_route_leaves_what_it_did_not_score_plain_and_uncharted(tab):
    text = f"zinc is cold {prose(60)} the zinc"
    windows = analyse(tab, "sensations", text, Target="Zinc", **{"Window size": "24"})["windows"]
    assert len(windows) == 2
    assert joined(tab, "span") == text
    skipped = text[windows[0]["end"] : windows[1]["start"]]
    assert joined(tab, "[data-unscored]").strip() == skipped.strip() != ""
    expect(tab.page.locator(".series[data-label=anger] polyline")).to_have_count(2)
    tab.expect_failed_call(400)
    tab.field("Target").fill("iron")
    tab.run("Analyse")
    expect(tab.alert).to_have_text("“Target” must occur in text as a whole word or phrase.")


def test_limits_are_checked_in_code_points_before_a_request_is_spent(tab):
    tab.choose("emotions").field("Text").fill("🙂" * 20_001)
    tab.button("Analyse").click()
    expect(tab.alert).to_have_text("That is 20,001 characters, and the limit is 20,000.")
    tab.field("Text").fill("🙂" * 10_001)
    tab.unfold("Window settings")
    tab.field("Window size").fill("999")
    tab.button("Analyse").click()
    expect(tab.alert).to_have_text("“Window size” must be a whole number, 16 to 258.")
    assert tab.posts() == []
    tab.field("Window size").fill("")
    tab.field("Mode").select_option("chunks")
    sent, _ = tab.run("Analyse")
    assert sent == {"text": "🙂" * 10_001, "mode": "chunks"}
    expect(tab.find(".chips")).to_contain_text("No label reached its threshold.")
