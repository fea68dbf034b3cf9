"""Examples that run as pasted."""

import ast
import json
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from tests.page.lab import AWKWARD, CLASSES
from tests.page.shells import CLIENTS, LANGUAGES, output_of, run_example

FINITE = st.floats(-1e15, 1e15)
VALUES = st.recursive(
    st.none() | st.booleans() | FINITE | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=8,
)
BODIES = st.dictionaries(st.text(), VALUES | st.lists(FINITE, max_size=40), min_size=1, max_size=3)


def open_all(tab):
    tab.find("#reference").wait_for()
    tab.find(".operation").evaluate_all("all => all.forEach((each) => (each.open = true))")


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_example_in_the_reference_works_as_pasted(tab, lab, key, provider, language):
    open_all(tab)
    paths = lab.get("/openapi.json").json()["paths"]
    expect(tab.find(".operation .examples")).to_have_count(len(paths))
    tab.page.get_by_role("tab", name=language, exact=True).first.click()
    shown = tab.find(".operation > summary code").all_text_contents()
    examples = dict(
        zip(shown, tab.find(".operation .examples pre").all_text_contents(), strict=True)
    )
    assert examples.keys() == paths.keys()
    assert key not in "".join(examples.values())

    rotate, revoke = [examples.pop(path) for path in ("/v1/me/rotate", "/v1/me/revoke")]
    replies = {path: run_example(language, text, key) for path, text in examples.items()}
    assert [path for path, reply in replies.items() if reply.get("error")] == []
    assert replies["/predict"]["labels"] == ["setosa"]
    assert replies["/odd"]["labels"][0] in CLASSES
    assert replies["/v1/emotions"]["windows"][0]["text"] == AWKWARD
    assert provider.received[0].json["messages"] == [{"role": "user", "content": AWKWARD}]
    rotated = run_example(language, rotate, key)
    assert run_example(language, revoke, rotated["api_key"])["status"] == "revoked"


@pytest.mark.parametrize("client", CLIENTS)
def test_the_examples_for_a_vendors_package_work_as_pasted(tab, key, provider, client):
    open_all(tab)
    offering = tab.find(".operation").filter(has=tab.page.get_by_role("tab", name=client))
    offering.get_by_role("tab", name=client).first.click()
    examples = offering.locator(".examples pre").all_text_contents()
    assert len(examples) == 3
    printed = [output_of(client, each, key) for each in examples]
    assert sorted("Hello there" in each for each in printed) == [False, True, True]
    assert "import requests" in tab.find("[id='post.predict'] .examples pre").inner_text()


def test_the_playgrounds_code_follows_the_form_and_holds_the_key_only_on_request(tab, key):
    tab.choose("emotions").field("Text").fill("My friend's thanks")
    tab.unfold("This request as code")
    panel = tab.find(".examples")
    expect(panel).to_contain_text("My friend's thanks")
    expect(panel).not_to_contain_text(key)
    tab.field("Put my key in the examples").check()
    assert run_example("curl", tab.example(panel, "curl"))["labels"] == ["gratitude"]
    tab.button("Clear key").click()
    expect(panel).not_to_contain_text(key)


def written(call, language, body):
    request = {"method": "POST", "base": "http://127.0.0.1", "path": "/x", "body": body}
    return call("reference/snippets.js", f"LANGUAGES.{language}.write", request)


@settings(max_examples=25)
@given(body=BODIES)
@example(body={"text": AWKWARD, "__proto__": "\U000e0041"})
@example(body={"inputs": [[1 / 3] * 10_000]})
def test_any_body_survives_each_languages_quoting(call, body):
    curl, python, powershell = (written(call, language, body) for language in range(3))
    # A program, not a function, so that the limit on an argument's length applies.
    stand_in = 'curl() { if [ "${@: -1}" = @- ]; then cat; else env printf %s "${@: -1}"; fi; }\n'
    assert json.loads(output_of("curl", stand_in + curl)) == body
    (argument,) = [node for node in ast.walk(ast.parse(python)) if isinstance(node, ast.keyword)]
    assert json.loads(json.dumps(ast.literal_eval(argument.value))) == body
    assert powershell.isascii()
    assert json.loads(re.match(r"(?s)\$body = @'\n(.*?)\n'@", powershell)[1]) == body
