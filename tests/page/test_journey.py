"""From a link to a first prediction, and looking after the key."""

import json

from playwright.sync_api import expect

from tests.page.lab import MARKUP, TITLE
from tests.support.instance import ROW


def test_a_stranger_applies_is_approved_and_predicts(stranger, lab):
    tab = stranger
    tab.expect_failed_call(403)
    expect(tab.find("h1")).to_have_text(TITLE)
    tab.button("Predict").click()
    expect(tab.alert).to_contain_text("This needs a key")
    assert tab.posts() == []

    tab.field("Purpose (optional)").fill("Counting\nflowers")
    key = tab.apply(MARKUP)
    expect(tab.find(".new-key")).to_contain_text("shown only this once")
    tab.button("Copy key").click()
    expect(tab.button("Copied")).to_be_visible()
    assert tab.clipboard() == key
    expect(tab.find(".key-status h3")).to_have_text(f"{MARKUP}Pending")
    tab.run("Predict")
    expect(tab.alert).to_contain_text("Your key is still waiting for the owner's approval.")

    (row,) = [each for each in json.loads(lab.owner("list", "--json")) if MARKUP in each.values()]
    assert (row["request_id"], row["contact"]) == (tab.request_id(), "team@example.com")
    lab.owner("approve", row["request_id"], "--rpm", "7", "--daily", "1200")
    tab.button("I have saved it").click()
    tab.button("Refresh").click()
    expect(tab.badge).to_have_text("Approved")
    expect(tab.alert).to_have_count(0)

    tab.paste(tab.field("sepal_length_cm"), "\t".join(map(str, ROW)))
    sent, _ = tab.run("Predict")
    assert sent == {"inputs": [ROW]}
    expect(tab.find(".verdict")).to_have_text("virginica")
    left = ["6 of 7 left", "1,199 of 1,200 left", "100,000 of 100,000 left"]
    expect(tab.find(".quota")).to_contain_text(left)

    tab.unfold("This request as code")
    expect(tab.find(".examples")).to_be_visible()
    assert key not in tab.page.content()
    assert not any(key in request.url for request in tab.requests)
    assert tab.context.storage_state(indexed_db=True) == {"cookies": [], "origins": []}
    assert tab.page.evaluate("sessionStorage.length") == 0
    assert key not in lab.log
    tab.page.reload()
    expect(tab.field("API key")).to_have_value("")


def test_the_journey_needs_only_a_keyboard_and_the_page_notices_the_approval(stranger, lab):
    tab = stranger
    keys = tab.page.keyboard

    def tab_to(control):
        control.wait_for()
        for _ in range(12):
            if control.evaluate("it => it === document.activeElement"):
                break
            keys.press("Tab")
        expect(control).to_be_focused()
        expect(control).to_have_css("outline-style", "solid")

    tab_to(tab.field("App or project name"))
    keys.press("Enter")
    expect(tab.alert).to_have_text("Give your app or project a name.")
    keys.type("Keys only\t")
    tab_to(tab.field("Email or other contact"))
    keys.type("keys@example.com\n")
    expect(tab.button("Copy key")).to_be_focused()
    keys.press("Enter")
    tab_to(tab.button("I have saved it"))
    keys.press("Space")
    lab.owner("approve", tab.request_id())
    tab.wait(30)
    expect(tab.badge).to_have_text("Approved")

    tab_to(tab.page.get_by_role("tab", name="predict"))
    keys.press("ArrowRight")
    expect(tab.field(MARKUP)).to_be_visible()
    keys.press("Home")
    for control, value in zip(tab.find(".features input").all(), ROW, strict=True):
        tab_to(control)
        keys.type(str(value))
    keys.press("Enter")
    expect(tab.find(".verdict")).to_have_text("virginica")


def test_a_key_that_was_never_copied_is_not_lost_without_a_question(visit, lab):
    tab = visit(lab.url)
    key = tab.apply()
    tab.button("Clear key").click()
    tab.button("Cancel").click()
    tab.page.once("dialog", lambda dialog: dialog.dismiss())
    with tab.page.expect_event("dialog") as asked:
        tab.page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    expect(tab.find(".secret code")).to_have_text(key)


def test_a_pasted_key_is_checked_and_its_terms_are_shown(stranger, lab):
    tab = stranger
    tab.expect_failed_call("40[13]")
    for wrong, reason in [("dk_“x”", "unusual character"), ("dk_x", "not recognised")]:
        tab.field("API key").fill(wrong)
        tab.button("Use this key").click()
        expect(tab.alert).to_contain_text(reason)
    tab.use_key(f" Bearer {lab.key('--route', 'odd', '--expires', '2999-01-31')} ")
    expect(tab.find(".key-status .facts")).to_contain_text("Only for oddLast day 2999-01-31")
    tab.run("Predict")
    expect(tab.alert).to_contain_text("may not use this model")
    tab.button("Clear key").click()
    expect(tab.field("API key")).to_be_focused()
    expect(tab.field("API key")).to_have_value("")


def test_a_key_is_replaced_and_revoked_only_after_a_question(tab, lab, key):
    tab.button("Replace…").click()
    tab.page.keyboard.press("Escape")
    expect(tab.button("Replace…")).to_be_enabled()
    assert tab.posts() == []
    tab.confirm("Replace")
    new_key = tab.find(".secret code").inner_text()
    assert [lab.predict(each).status_code for each in (key, new_key)] == [401, 200]
    tab.button("I have saved it").click()
    tab.confirm("Revoke")
    expect(tab.badge).to_have_text("Revoked")
    assert lab.predict(new_key).json()["error"]["code"] == "key_revoked"


def test_a_tab_whose_key_was_replaced_elsewhere_says_so_and_cannot_revoke(tab, lab, key):
    new_key = lab.post("/v1/me/rotate", key).json()["api_key"]
    tab.expect_failed_call(401)
    tab.button("Refresh").click()
    expect(tab.find(".key-status")).to_contain_text("ask the owner to reissue it")
    expect(tab.badge).to_have_text("Replaced")
    expect(tab.button("Revoke…")).to_be_hidden()
    assert lab.predict(new_key).ok


def test_a_spent_quota_reads_as_a_sentence_whose_wait_counts_down(stranger, lab):
    tab = stranger.use_key(lab.key("--rpm", "1"))
    tab.expect_failed_call(429)
    tab.run("Predict")
    expect(tab.find(".result")).to_contain_text("Left: 0 requests this minute, 499 today")
    _, reply = tab.run("Predict")
    expect(tab.alert).to_contain_text("This key is limited to 1 request a minute. Try")
    expect(tab.alert).to_contain_text(f"Try again in {reply.headers['retry-after']} second")
    expect(tab.find(".verdict")).to_have_count(0)
    tab.wait(61)
    expect(tab.alert.locator("strong")).to_have_text("You can try again now.")


def test_a_proxys_error_page_and_a_lost_connection_read_as_sentences(tab):
    tab.expect_failed_call(502)
    tab.page.route("**/predict", lambda route: route.fulfill(status=502, body="<h1>Oops</h1>"))
    tab.run("Predict")
    expect(tab.alert).to_have_text("The server answered with status 502.")
    tab.cut_off("**/predict")
    tab.button("Predict").click()
    expect(tab.alert).to_contain_text("could not be reached")
