"""Invitations, and an application that is sent twice."""

import json

from playwright.sync_api import expect


def test_an_invitation_comes_from_a_link_reaches_no_log_and_approves_at_once(stranger, lab):
    lab.owner("group", "set", "invited")
    code = json.loads(lab.owner("group", "invite", "invited", "--uses", "1", "--json"))["invite"]
    tab = stranger
    tab.load(f"/docs?from=mail#invite={code}")
    expect(tab.field("Invitation (optional)")).to_have_value(code)
    assert code not in tab.page.url
    tab.apply()
    expect(tab.badge).to_have_text("Approved")
    assert tab.run("Predict")[1].ok
    assert code not in lab.log

    tab.expect_failed_call(403)
    tab.button("I have saved it").click()
    tab.button("Clear key").click()
    tab.page.evaluate("code => { location.hash = `invite=${code}` }", code)
    expect(tab.field("Invitation (optional)")).to_have_value(code)
    tab.send_application()
    expect(tab.alert).to_contain_text("invitation")
    expect(tab.find("[aria-invalid]")).to_have_value(code)


def test_an_application_whose_reply_was_lost_is_stored_once(stranger, lab):
    tab = stranger
    tab.lose_replies("**/v1/access-requests", times=1)
    tab.send_application("Sent twice")
    expect(tab.alert).to_contain_text("could not be reached")
    key = tab.apply("Sent twice")
    stored = [x for x in json.loads(lab.owner("list", "--json")) if x["app_name"] == "Sent twice"]
    assert [each["request_id"] for each in stored] == [lab.get("/v1/me", key).json()["request_id"]]
    tab.button("I have saved it").click()
    tab.button("Clear key").click()
    assert tab.apply("Sent twice") != key
