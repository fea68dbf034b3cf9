"""The reference says what the service enforces."""

import json
import re

from playwright.sync_api import expect

from doorkeep.errors import ERROR_CODES
from tests.page.lab import FEATURES, PIXELS
from tests.page.test_examples import open_all


def opened(tab, name):
    entry = tab.find(f"[id='{name}']")
    entry.locator("summary").first.click()
    expect(entry.locator(".disclosed > *").first).to_be_visible()
    return entry


def limits_in(element):
    names, values = (element.locator(f".limits {tag}").all_text_contents() for tag in ("dt", "dd"))
    return dict(zip(names, values, strict=True))


def test_the_reference_gives_real_bounds_and_every_nested_field(stranger):
    tab = stranger
    open_all(tab)
    text = tab.find("[id='post.v1.emotions']")
    expect(text).to_contain_text("textstringrequired1 to 20,000 characters.")
    expect(text).to_contain_text("16 to 258. Default 128.")
    while tab.page.evaluate(
        """async () => {
            const closed = [...document.querySelectorAll("#reference details:not([open])")];
            await Promise.all(closed.map((each) => new Promise((resolve) => {
                each.addEventListener("toggle", resolve);
                each.open = true;
            })));
            return closed.length;
        }"""
    ):
        pass
    names = tab.find("[id='post.v1.emotions'] .schema .schema .name").all_text_contents()
    assert set(names) >= {"start", "end", "text", "scores", "labels", "max", "mean"}
    expect(tab.find("[id='post.odd']")).to_contain_text(", ".join(FEATURES))
    expect(tab.find("[id='post.wide']")).to_contain_text(f"{PIXELS} finite numbers")
    assert not re.search(r"undefined|NaN|\[object", tab.find("#reference").inner_text())


def test_a_routes_limits_and_the_default_quotas_are_the_configured_ones(stranger):
    limits = limits_in(opened(stranger, "post.generate"))
    expected = {"Tokens a day, for all callers together": "5,000,000", "Time limit": "90 seconds"}
    assert limits.items() >= {**expected, "Body size": "1 MiB"}.items()
    assert limits["Images, together"] == "not accepted"
    assert limits["Price of a million output tokens"] == "200.00\u00a0EUR"
    chat = opened(stranger, "post.v1.chat.completions")
    stop = chat.locator(".schema > li").filter(has=stranger.page.get_by_text("stop", exact=True))
    chat.locator("summary").filter(has_text="more").first.click()
    expect(stop).to_contain_text("As a list, at most 4 items")
    text = opened(stranger, "post.v1.emotions")
    expect(text).to_contain_text("refused if it needs more than 128")
    assert limits_in(text)["Windows; a text that needs more is refused"] == "128"
    quotas = limits_in(opened(stranger, "limits"))
    assert (quotas["Requests a day"], quotas["Applications in any hour"]) == ("500", "100")


def test_errors_come_with_their_meanings_and_in_their_formats_envelope(stranger, lab):
    errors = opened(stranger, "errors")
    for code in ("key_replaced", "token_budget_exceeded", "timeout"):
        status, meaning = ERROR_CODES[code]
        expect(errors).to_contain_text(f"{status}{code}{meaning.replace('`', '')}")
    entry = opened(stranger, "post.v1.messages")
    entry.get_by_text("Error codes").click()
    shown, sent = json.loads(entry.locator(".json").inner_text()), lab.post("/v1/messages").json()
    assert (shown.keys(), shown["error"].keys()) == (sent.keys(), sent["error"].keys())


def test_a_closed_entry_opens_again_from_its_link(stranger):
    entry = stranger.find("[id='post.predict']")
    for _ in range(2):
        stranger.page.get_by_role("link", name="POST /predict").click()
        expect(entry.locator(".examples")).to_be_in_viewport()
        entry.locator("summary").first.click()
        expect(entry.locator(".examples")).to_be_hidden()
