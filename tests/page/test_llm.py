import pytest
from playwright.sync_api import expect

from tests.models.llm.samples import closing, event, failure, opening
from tests.page.lab import AWKWARD, MARKUP

BEGINNING = f"{MARKUP} 🙂\n\ndata: [DONE]\n"


@pytest.fixture
def generate(tab, provider):
    """Starts an answer that pauses after its beginning, and ends with `rest` once it is let go."""

    def generate(*rest):
        def script(exchange):
            exchange.begin()
            exchange.chunk(opening("openai", BEGINNING))
            if exchange.hold():
                exchange.chunk(*rest, b"")

        provider.script = script
        tab.button("Generate").click()
        expect(tab.find(".answer")).to_contain_text(MARKUP)

    tab.choose("generate")
    return generate


def tally(tab):
    return tab.find(".result .facts span")


def test_the_answer_appears_as_it_comes_and_ends_with_its_token_counts(tab, provider, generate):
    tab.field("Max tokens").fill("40")
    generate(opening("openai", "The end."), closing("openai"))
    tab.button("Generate").press("Enter")  # ignored while it is busy
    provider.let_go.set()
    expect(tally(tab)).to_have_text(["Finished", "Input tokens: 11", "Output tokens: 7"])
    assert tab.find(".answer").text_content() == f"{BEGINNING}The end."
    expect(tab.button("Stop")).to_be_hidden()
    (call,) = [each.json for each in provider.received]
    assert call["messages"] == [{"role": "user", "content": AWKWARD}]
    assert (call["max_tokens"], call["temperature"]) == (40, 0.5)


def test_stop_hangs_up_on_the_provider_and_keeps_the_text(tab, provider, generate):
    generate()
    tab.button("Stop").press("Enter")
    expect(tally(tab).first).to_have_text("Stopped")
    provider.await_hang_ups()
    assert tab.find(".answer").text_content() == BEGINNING
    expect(tab.alert).to_have_count(0)
    expect(tab.button("Generate")).to_be_focused()


def test_a_failure_in_mid_stream_is_told_beside_the_text_so_far(tab, provider, generate):
    generate(failure("openai", "overloaded"))
    provider.let_go.set()
    expect(tab.alert).to_contain_text("Request ID")
    expect(tally(tab).first).to_have_text("Broken off")
    assert tab.find(".answer").text_content() == BEGINNING


def test_a_cut_off_answer_says_so_and_missing_counts_are_not_zero(tab, provider, generate):
    last = event("openai", {"choices": [{"delta": {}, "finish_reason": "length"}]})
    generate(last, b"data: [DONE]\n\n")
    provider.let_go.set()
    unknown = ["Input tokens: not reported", "Output tokens: not reported"]
    expect(tally(tab)).to_have_text(["Cut off at the token limit", *unknown])


def test_a_stream_that_a_proxy_ends_early_does_not_pass_for_finished(tab):
    partial = opening("openai", "Half")
    tab.page.route("**/v1/chat/completions", lambda route: route.fulfill(body=partial), times=1)
    tab.choose("generate").run("Generate")
    expect(tab.alert).to_have_text("The connection was lost before the answer was complete.")
    expect(tab.find(".answer")).to_have_text("Half")
