"""Readable on a phone, in light and in dark, in every state."""

import pytest
from playwright.sync_api import expect

from tests.models.llm.scripted import reply
from tests.page.browser import PHONE
from tests.page.test_chat import LOOKING_UP
from tests.page.test_tables import PASSENGER
from tests.page.test_text import STORY, analyse

# WCAG 2's contrast ratio, for each piece of text that is shown, and the sizes that spill over.
AUDIT = """(width) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (layers) => {
        for (const colour of layers) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
            .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (it) =>
        it ? [...behind(it.parentElement), getComputedStyle(it).backgroundColor] : [];
    const hasText = (it) => [...it.childNodes].some((node) => node.data?.trim());
    const shown = [...document.querySelectorAll("body *")].filter((it) => it.checkVisibility());
    const ratios = shown.filter(hasText).map((it) => {
        const pair = [luminance(behind(it)), luminance([getComputedStyle(it).color])];
        return [Math.max(...pair) / Math.min(...pair), it.textContent];
    });
    return {
        faint: ratios.filter(([ratio]) => ratio < 4.5),
        spilling: shown.filter((it) => it.getBoundingClientRect().right > width)
            .filter((it) => !it.matches(".brand bdi, .excerpt bdi, pre *")) // cut or scrolled
            .map((it) => it.textContent),
        width: document.documentElement.scrollWidth,
        is_dark: luminance(behind(document.body)) < 0.2,
    };
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_contrast_and_fits_a_phone(visit, lab, provider, scheme):
    tab = visit(lab.url, viewport=PHONE, color_scheme=scheme, is_mobile=True, has_touch=True)

    def audit():
        assert tab.page.evaluate(AUDIT, PHONE["width"]) == {
            "faint": [],
            "spilling": [],
            "width": PHONE["width"],
            "is_dark": scheme == "dark",
        }

    tab.button("Request a key").click()
    tab.button("Predict").click()
    expect(tab.alert).to_have_count(2)
    audit()
    tab.apply("W" * 100)
    audit()
    lab.owner("approve", tab.request_id(), "--budget", "1000")
    tab.choose("odd").run("Predict")
    expect(tab.find(".quotas")).to_be_visible()
    audit()
    analyse(tab, "everything", STORY)
    audit()
    tab.choose("fare").field("Paste a row").fill(PASSENGER)
    tab.run("Predict")
    audit()
    tab.choose("vectors")
    for _ in range(4):
        tab.button("Add a text").click()
        tab.page.keyboard.insert_text("W" * 40)
    tab.run("Compare")
    audit()
    tab.choose("warmest").run("Rank")
    audit()
    provider.script = lambda exchange: reply(exchange, "openai", LOOKING_UP)
    tab.choose("generate").run("Send")
    expect(tab.find(".usage .swatch")).to_have_count(6)
    assert tab.find(".usage .charted").evaluate("it => it.scrollWidth === it.clientWidth")
    assert len({name.bounding_box()["height"] for name in tab.find(".usage .swatch").all()}) == 1
    for summary in ("Day by day", "This request as", "/v1/chat/comp", "Quotas and", "Errors"):
        tab.unfold(summary)
    expect(tab.find("#errors li").first).to_be_visible()
    audit()
