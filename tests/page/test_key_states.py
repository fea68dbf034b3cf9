"""The key's card tells the truth, whatever the owner or the network does."""

import pytest
from playwright.sync_api import expect

from tests.page.lab import CONTACT


@pytest.mark.parametrize(
    ("decision", "status", "advice"),
    [("deny", "Denied", "Ask them why"), ("revoke", "Revoked", "Apply for a new one")],
)
def test_a_refused_key_has_the_way_on_its_id_and_the_owners_contact(
    stranger, lab, decision, status, advice
):
    tab = stranger
    tab.apply()
    tab.button("I have saved it").click()
    lab.owner(decision, request_id := tab.request_id())
    tab.wait(30)
    expect(tab.badge).to_have_text(status)
    expect(tab.status).to_contain_text(advice)
    expect(tab.status).to_contain_text(f"Request ID {request_id}")
    expect(tab.status.get_by_role("link")).to_have_attribute("href", f"mailto:{CONTACT}")
    tab.button("Apply for a new key").click()
    expect(tab.field("App or project name")).to_be_focused()


def test_pasting_a_replaced_key_says_that_it_was_replaced(stranger, lab, key):
    lab.post("/v1/me/rotate", key)
    stranger.expect_failed_call(401)
    stranger.field("API key").fill(key)
    stranger.button("Use this key").click()
    expect(stranger.alert).to_contain_text("This key was replaced")
    expect(stranger.alert).to_contain_text(CONTACT)


def test_a_replacement_whose_reply_is_lost_may_be_and_then_is_a_dead_key(tab):
    request_id = tab.request_id()
    tab.expect_failed_call(401)
    tab.lose_replies("**/v1/me/rotate")
    tab.cut_off("**/v1/me")
    tab.confirm("Replace")
    expect(tab.badge).to_have_text("Uncertain")
    expect(tab.status).to_contain_text("may have been replaced")
    expect(tab.alert).to_contain_text("could not be reached")
    tab.page.unroute("**/v1/me")
    tab.wait(10)
    expect(tab.badge).to_have_text("Replaced")
    expect(tab.status).to_contain_text("the new one never arrived. Ask the owner to reissue it")
    expect(tab.find(".quotas")).to_have_count(0)
    assert tab.request_id() == request_id


def test_a_replacement_that_never_arrived_leaves_the_key_working(tab):
    tab.cut_off("**/v1/me/rotate")
    tab.confirm("Replace")
    expect(tab.alert).to_contain_text("could not be reached")
    expect(tab.status).to_contain_text("ApprovedReady to use.")


def test_a_revocation_shows_though_no_check_gets_through(tab):
    tab.cut_off("**/v1/me")
    tab.button("Refresh").click()
    expect(tab.status).to_contain_text("could not be checked just now")
    tab.confirm("Revoke")
    expect(tab.badge).to_have_text("Revoked")
    expect(tab.alert).to_have_count(0)


def test_a_revocation_whose_reply_is_lost_is_uncertain_until_a_check_tells(tab):
    tab.lose_replies("**/v1/me/revoke")
    tab.cut_off("**/v1/me")
    tab.confirm("Revoke")
    expect(tab.status).to_contain_text("may or may not have been revoked")
    expect(tab.alert).to_contain_text("could not be reached")
    tab.page.unroute("**/v1/me")
    tab.wait(10)
    expect(tab.badge).to_have_text("Revoked")


def test_a_refusal_goes_with_the_approval_and_with_the_key(stranger, lab, key):
    tab = stranger
    tab.expect_failed_call("4(03|29)")
    tab.apply()
    tab.button("I have saved it").click()
    lab.owner("deny", tab.request_id())
    tab.run("Predict")
    expect(tab.badge).to_have_text("Denied")
    expect(tab.alert).to_have_count(1)
    lab.owner("approve", tab.request_id(), "--rpm", "1")
    tab.button("Refresh").click()
    expect(tab.alert).to_have_count(0)
    tab.run("Predict")
    tab.run("Predict")
    expect(tab.alert).to_contain_text("Try again in")
    tab.button("Clear key").click()
    tab.use_key(key)
    expect(tab.alert).to_have_count(0)
    expect(tab.find(".result")).to_contain_text("Left: 1,000,000 requests this minute")


def test_a_spent_day_is_a_warning_until_midnight(stranger, lab):
    def a_moment_before_midnight(route):
        reply = route.fetch()
        me = reply.json()
        me["resets_in"]["day"] = 8
        route.fulfill(response=reply, json=me)

    issued = lab.issue("--daily", "1")
    tab = stranger.use_key(issued["api_key"])
    tab.page.route("**/v1/me", a_moment_before_midnight)
    tab.run("Predict")
    expect(tab.status.locator(".notice")).to_have_text(
        "Requests today: none left. More in 8 seconds."
    )
    expect(tab.status).not_to_contain_text("Ready to use")
    lab.owner("reset", issued["request_id"])  # As the new day would.
    tab.wait(8)
    expect(tab.status).to_contain_text("Ready to use.")
    expect(tab.status.locator(".notice")).to_have_count(0)


def test_an_open_tab_catches_up_with_a_revocation_and_then_stops_asking(tab, lab):
    lab.owner("revoke", tab.request_id())
    tab.wait(30)
    expect(tab.badge).to_have_text("Revoked")
    checks = [each for each in tab.requests if each.url.endswith("/v1/me")]
    tab.wait(120)
    tab.unfold("Errors")
    assert [each for each in tab.requests if each.url.endswith("/v1/me")] == checks


def test_a_request_that_hangs_times_out_and_holds_up_no_other(tab, lab, key):
    tab.page.route("**/v1/me", lambda route: None)
    tab.page.route("**/predict", lambda route: None)
    tab.button("Predict").click()
    tab.button("Refresh").click()
    tab.wait(15)
    expect(tab.alert).to_have_text("The service did not answer in time. Try again.")
    tab.wait(15)  # The model is also allowed its wait and its time limit.
    expect(tab.find(".panel .notice")).to_contain_text("did not answer in time")
    tab.button("Refresh").click()
    tab.confirm("Revoke")
    expect(tab.badge).to_have_text("Revoked")
    assert lab.predict(key).json()["error"]["code"] == "key_revoked"


def test_ctrl_enter_on_refresh_refreshes(tab, lab):
    lab.owner("revoke", tab.request_id())
    tab.button("Refresh").press("Control+Enter")
    expect(tab.badge).to_have_text("Revoked", timeout=15_000)


def test_refusals_are_in_peoples_words(tab, lab, key):
    tab.expect_failed_call("4(00|29)")
    for _ in range(4):
        tab.confirm("Replace")
        expect(tab.button("Replace…")).to_be_enabled()
    expect(tab.alert).to_contain_text("This key is limited to 3 replacements a day. Try again in")
    tab.button("I have saved it").click()
    tab.button("Clear key").click()
    tab.send_application("n" * 101)
    expect(tab.alert).to_have_text("“App or project name” must be one line of 1 to 100 characters.")
    expect(tab.field("App or project name")).to_have_attribute("aria-invalid", "true")
