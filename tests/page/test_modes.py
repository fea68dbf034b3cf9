"""The page without keys, behind a token, over TLS and behind a proxy."""

import pytest
from playwright.sync_api import Error, expect

from tests.page.lab import llm_route
from tests.page.shells import CLIENTS, LANGUAGES, output_of, run_example
from tests.server.test_behind_nginx import NGINX, proxy  # noqa: F401
from tests.support.raw import add_tls

# A token may hold anything that shells treat specially.
TOKEN = "it's-$HOME-`id`-\\-\"-!!-" + "t" * 16


def test_anonymous_callers_need_no_key_and_closed_applications_an_invitation(visit, make_server):
    server = make_server(access={"allow_anonymous": True, "applications": False}).start()
    tab = visit(server.url, "/docs?from=mail#post.predict")
    operation = tab.find("[id='post.predict'] .examples")
    expect(operation).to_be_in_viewport()
    expect(tab.find("section h2")).to_have_text(["Playground", "Your key", "Reference"])
    expect(tab.find("#key")).to_contain_text("by invitation only")
    tab.send_application()
    expect(tab.alert).to_have_text("Enter your invitation.")
    tab.run("Predict")
    expect(tab.find(".result")).to_contain_text("Left: 9 requests this minute")
    example = tab.example(operation, "curl")
    assert "Authorization" not in example
    assert run_example("curl", example)["labels"] == ["setosa"]
    tab.use_key(server.key())
    expect(operation).to_contain_text("Bearer $DOORKEEP_KEY")
    expect(tab.find(".quota dt")).to_have_text(["Requests this minute", "Requests today"])


def test_where_no_key_is_needed_a_pending_one_hinders_nothing(visit, make_server, provider):
    access = {"allow_anonymous": True, "applications_per_hour": 1}
    server = make_server(access=access, llm=[llm_route(provider)]).start()
    tab = visit(server.url)
    tab.apply()
    tab.button("I have saved it").click()
    _, reply = tab.run("Send")
    assert (reply.status, reply.request.header_value("Authorization")) == (200, None)
    expect(tab.find(".result")).to_contain_text("Sent without your key. Left for all callers")
    tab.unfold("This request as code")
    for client in CLIENTS:
        assert "Hello there" in output_of(client, tab.example(tab.find(".examples"), client))
    server.owner("approve", tab.request_id())
    tab.button("Refresh").click()
    expect(tab.badge).to_have_text("Approved")
    tab.field("Message").fill("Again")
    assert tab.run("Send")[1].request.header_value("Authorization")
    tab.expect_failed_call(429)
    tab.button("Clear key").click()
    tab.send_application()
    expect(tab.alert).to_contain_text("Your address is limited to 1 application an hour. Try")


def test_behind_a_token_the_page_tells_and_asks_nothing_until_it_has_it(visit, make_server):
    server = make_server(title="Quiet lab", access={"token": "env:TOKEN"})
    tab = visit(server.start(env={"TOKEN": TOKEN}).url)
    tab.expect_failed_call(401)
    expect(tab.field("Service token")).to_be_focused()
    assert "Quiet lab" not in tab.page.content()
    assert not any(request.resource_type == "fetch" for request in tab.requests)
    tab.page.keyboard.type("wrong\n")
    expect(tab.alert).to_contain_text("not recognised")
    tab.field("Service token").fill(TOKEN)
    tab.page.keyboard.press("Enter")
    expect(tab.page).to_have_title("Quiet lab")
    expect(tab.find("section h2")).to_have_text(["Playground", "Reference"])
    tab.run("Predict")
    expect(tab.find(".verdict")).to_have_text("setosa")

    tab.unfold("This request as code")
    panel = tab.find(".examples")
    expect(panel).not_to_contain_text("t" * 16)
    tab.field("Put my token in the examples").check()
    for language in LANGUAGES:
        assert run_example(language, tab.example(panel, language))["labels"] == ["setosa"]
    tab.button("Lock").click()
    expect(tab.field("Service token")).to_have_value("")


def apply_and_predict(visit, url, server):
    tab = visit(url, ignore_https_errors=True)
    expect(tab.find(".address code")).to_have_text(url)
    tab.apply()
    server.owner("approve", tab.request_id())
    _, reply = tab.run("Predict")
    assert reply.request.header_value("Origin") == url
    expect(tab.find(".verdict")).to_have_text("setosa")


def test_the_journey_works_over_tls(visit, make_server):
    server = add_tls(make_server()).start()
    apply_and_predict(visit, server.url, server)


@pytest.mark.skipif(NGINX is None, reason="nginx is not installed")
def test_the_journey_works_behind_the_manuals_nginx(proxy, visit):  # noqa: F811
    # In this order of fixtures, the page is closed before nginx stops.
    apply_and_predict(visit, proxy.url.replace("127.0.0.1", "api.lab.example"), proxy.backend)


def test_the_page_stays_under_a_proxys_path_prefix(visit, lab, key):
    tab = visit(lab.url)
    expect(tab.field("API key")).to_be_visible()
    tab.page.route(
        "**/lab/**", lambda route: route.continue_(url=route.request.url.replace("/lab/", "/"))
    )
    tab.expect_failed_call(404)  # The browser may fetch the tab's icon past this stand-in.
    tab.page.goto(f"{lab.url}/lab/docs")
    _, reply = tab.use_key(key).run("Predict")
    assert reply.ok
    expect(tab.find(".address code")).to_have_text(f"{lab.url}/lab")


def test_the_browser_enforces_the_policy_and_these_tests_would_notice(tab):
    with pytest.raises(Error, match="TrustedHTML"):
        tab.page.evaluate("document.body.innerHTML = '<b>x</b>'")
    with tab.page.expect_console_message(lambda message: "violation: style-src" in message.text):
        tab.page.evaluate("document.body.setAttribute('style', 'color: red')")
    assert any("style-src" in fault for fault in tab.faults)
    tab.load()
