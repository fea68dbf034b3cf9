"""Readable on a phone, in light and in dark, in every state."""

import pytest
from playwright.sync_api import expect

from tests.page.browser import PHONE
from tests.page.test_text import STORY, analyse

# WCAG 2's contrast ratio, for each piece of text that is shown, and the sizes that spill over.
AUDIT = """() => {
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
        spilling: shown.filter((it) => it.getBoundingClientRect().right > innerWidth)
            .filter((it) => !it.matches(".brand bdi, pre *")) // cut short, or scrolled
            .map((it) => it.textContent),
        is_dark: luminance(behind(document.body)) < 0.2,
    };
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_contrast_and_fits_a_phone(visit, lab, provider, scheme):
    tab = visit(lab.url, viewport=PHONE, color_scheme=scheme)

    def audit():
        assert tab.page.evaluate(AUDIT) == {
            "faint": [],
            "spilling": [],
            "is_dark": scheme == "dark",
        }

    tab.button("Request a key").click()
    tab.button("Predict").click()
    expect(tab.alert).to_have_count(2)
    audit()
    tab.apply("W" * 100)
    request_id = tab.find(".key-status .facts code").inner_text()
    audit()
    lab.owner("approve", request_id)
    tab.choose("odd").run("Predict")
    expect(tab.find(".quotas")).to_be_visible()
    audit()
    analyse(tab, "everything", STORY)
    audit()
    tab.choose("generate").run("Generate")
    tab.unfold("/v1/emotions")
    expect(tab.find(".operation .examples")).to_be_visible()
    audit()
