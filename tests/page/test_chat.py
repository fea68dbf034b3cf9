"""A chat with the lab's language model, which costs 100 a million tokens in and 200 out."""

import json

import pytest
from playwright.sync_api import expect

from tests.models.llm.samples import closing, event, failure, opening
from tests.models.llm.scripted import Said, reply
from tests.page.browser import PHONE
from tests.page.lab import AWKWARD, MARKUP
from tests.page.shells import CLIENTS, output_of

BEGINNING = f"{MARKUP} 🙂\n\ndata: [DONE]\n"
CITIES = [{"city": "Oslo"}, {"city": MARKUP}]
LOOKING_UP = Said("I need the weather.", "One moment.", [("get_weather", each) for each in CITIES])


@pytest.fixture
def send(tab, provider):
    """Starts an answer that pauses after its beginning, and ends with `rest` once it is let go."""

    def send(*rest):
        def script(exchange):
            exchange.begin()
            exchange.chunk(opening("openai", BEGINNING))
            if exchange.hold():
                exchange.chunk(*rest, b"")

        provider.script = script
        tab.button("Send").click()
        expect(tab.find(".answer")).to_contain_text(MARKUP)

    tab.choose("generate")
    return send


def tally(tab):
    return tab.find(".turn").last.locator(".facts span")


def ending(delta, reason):
    choice = {"delta": delta, "finish_reason": reason}
    return event("openai", {"choices": [choice]}) + b"data: [DONE]\n\n"


def expect_the_real_cost(tab, lab, key):
    expect(tally(tab).nth(1)).to_contain_text("Charged ")
    me = lab.get("/v1/me", key).json()
    left = me["remaining"]["tokens"]
    used = me["limits"]["tokens"] - left
    assert 0 < used < 512
    (today,) = lab.get("/v1/me/usage", key).json()["days"]
    expect(tally(tab).nth(1)).to_contain_text(f"Charged {used} tokens, {today['cost']} EUR")
    expect(tab.find(".result .left")).to_contain_text(f"{left:,} tokens")


def test_the_answer_appears_as_it_comes_and_ends_with_its_cost(tab, provider, send):
    tab.unfold("Settings")
    tab.field("Max tokens").fill("40")
    send(opening("openai", "The end."), closing("openai"))
    tab.button("Send").press("Enter")  # ignored while it is busy
    provider.let_go.set()
    expect(tally(tab)).to_have_text(["Finished", "Charged 18 tokens, 0.0025 EUR", "11 in, 7 out"])
    assert tab.find(".answer").text_content() == f"{BEGINNING}The end."
    expect(tab.button("Stop")).to_be_hidden()
    expect(tab.field("Message")).to_have_value("")
    (call,) = [each.json for each in provider.received]
    assert call["messages"] == [{"role": "user", "content": AWKWARD}]
    assert (call["max_tokens"], call["temperature"]) == (40, 0.5)


def test_a_chat_has_turns_reasoning_and_tools_and_its_code_runs(tab, key, provider):
    answers = iter([Said(text="Hi."), LOOKING_UP])
    provider.script = lambda each: reply(each, "openai", next(answers, Said(text="Rain.")))
    tab.choose("generate").unfold("Settings")
    tab.field("Instructions (optional)").fill("Be brief.")
    tab.button("Insert a sample tool").click()
    tab.run("Send")
    tab.field("Message").fill("And the weather?")
    tab.run("Send")
    tab.unfold("Reasoning")
    expect(tab.find(".reasoning div")).to_have_text(LOOKING_UP.reasoning)
    calls = [f"Calls get_weather{json.dumps(each)}" for each in CITIES]
    expect(tab.find(".tool-call")).to_have_text(calls)
    expect(tab.field("Message")).to_have_count(0)
    for control, result in zip(tab.field("Result of get_weather").all(), "AB", strict=True):
        control.fill(result)
    tab.run("Send")
    expect(tab.find(".answer")).to_have_text(["Hi.", "One moment.", "Rain."])
    sent = provider.received[-1].json
    assert [(each["role"], each["content"]) for each in sent["messages"]] == [
        *[("system", "Be brief."), ("user", AWKWARD), ("assistant", "Hi.")],
        *[("user", "And the weather?"), ("assistant", "One moment."), ("tool", "A"), ("tool", "B")],
    ]

    def gist(request):
        turns = [(x["role"], x["content"], x.get("tool_call_id")) for x in request["messages"]]
        asked = [call["function"]["arguments"] for call in request["messages"][4]["tool_calls"]]
        return turns, list(map(json.loads, asked)), request["tools"], request["temperature"]

    tab.unfold("This request as code")
    for language in ("curl", *CLIENTS):
        assert "Rain." in output_of(language, tab.example(tab.find(".examples"), language), key)
        assert gist(provider.received[-1].json) == gist(sent)
    tab.field("Max tokens").fill("77")
    expect(tab.find(".examples")).to_contain_text("max_tokens=77")
    tab.button("New chat").click()
    tab.field("Message").fill("Afresh")
    assert [each["content"] for each in tab.run("Send")[0]["messages"]] == ["Be brief.", "Afresh"]


def test_stop_hangs_up_keeps_the_text_and_finds_out_the_cost(tab, lab, key, provider, send):
    send()
    tab.button("Stop").click()
    expect(tally(tab).first).to_have_text("Stopped")
    expect(tab.button("Send")).to_be_focused()
    provider.await_hang_ups()
    expect_the_real_cost(tab, lab, key)
    assert tab.find(".answer").text_content() == BEGINNING
    expect(tab.alert).to_have_count(0)


def test_a_failure_in_mid_stream_is_in_view_with_its_cost_and_can_be_sent_again(
    tab, lab, key, provider, send
):
    tab.page.set_viewport_size(PHONE)
    send(failure("openai", "overloaded"))
    provider.let_go.set()
    expect(tab.alert).to_contain_text("Request ID")
    expect(tab.alert).to_be_in_viewport(ratio=0.99)
    expect(tally(tab).first).to_have_text("Broken off")
    expect_the_real_cost(tab, lab, key)
    assert tab.find(".answer").text_content() == BEGINNING
    assert tab.run("Send")[0]["messages"] == [{"role": "user", "content": AWKWARD}]
    expect(tab.find(".turn")).to_have_count(1)


def test_a_failure_before_any_answer_is_in_view_and_says_that_it_was_free(tab, provider):
    tab.page.set_viewport_size(PHONE)
    tab.expect_failed_call(502)
    provider.replies({}, 500)
    tab.choose("generate").run("Send")
    expect(tab.alert).to_be_in_viewport(ratio=0.99)
    expect(tab.alert).to_contain_text("Charged 0 tokens")
    expect(tab.find(".turn")).to_have_count(0)


def test_a_refused_tool_is_marked_and_a_chat_that_is_too_long_has_a_way_on(tab):
    tab.expect_failed_call(400)
    tab.choose("generate").unfold("Settings")
    tools = tab.field("Tools (optional)")
    tools.fill('{"type": "function", "function": {"name": "two words"}}')
    tab.run("Send")
    expect(tools).to_have_attribute("aria-invalid", "true")
    tools.fill("")
    tab.field("Instructions (optional)").fill("Be brief. " * 3200)
    tab.run("Send")
    expect(tab.alert).to_have_text(
        "A chat holds up to 32,000 characters in all, with any tools. Write less, or start anew."
    )


def test_each_way_of_ending_is_told_apart(tab, provider):
    endings = {
        "Cut off at the token limit": ending({}, "length"),
        "The model refused": ending({"refusal": "No."}, "stop"),
        "Stopped by the provider's filter": ending({}, "content_filter"),
        "Ended by the provider, for a reason of its own": ending({}, "unheard_of"),
        "Broken off": ending({}, "abort"),
    }
    tab.choose("generate")
    for words, last in endings.items():
        provider.streams(opening("openai", "Well"), last)
        tab.field("Message").fill("Go on")
        tab.run("Send")
        expect(tally(tab).first).to_have_text(words)
        expect(tally(tab).last).to_contain_text("(an estimate)")
    expect(tab.alert).to_contain_text("provider")


def test_a_turn_names_the_fallback_that_answered_it_and_counts_its_cost(tab, provider):
    def first_is_down(exchange):
        if exchange.received.json["model"] != "m-1":
            return exchange.reply({}, 503)
        exchange.begin()
        exchange.chunk(opening("openai", "Well"))
        return exchange.hold()

    provider.script = first_is_down
    tab.choose("shaky").button("Send").click()
    expect(tab.find(".answer")).to_have_text("Well")
    tab.button("Stop").click()
    expect(tally(tab)).to_contain_text(["Stopped", "EUR", "Answered by generate"])


def test_a_stream_that_a_proxy_ends_early_does_not_pass_for_finished(tab):
    partial = opening("openai", "Half")
    tab.page.route("**/v1/chat/completions", lambda route: route.fulfill(body=partial))
    tab.choose("generate").run("Send")
    expect(tab.alert).to_have_text("The connection was lost before the answer was complete.")
    expect(tab.find(".answer")).to_have_text("Half")
