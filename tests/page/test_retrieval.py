"""Similarity and reranking. The lab's reranker likes the word "warm", whatever the query."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.models.text.tiny import prose
from tests.page.lab import MARKUP


def test_texts_are_compared_pair_by_pair_and_the_closest_are_marked(tab):
    texts = ["my warm hands", MARKUP, "rain", "my cold hands"]
    one, other = (x["embedding"] for x in tab.choose("vectors").run("Compare")[1].json()["data"])
    cosine = np.dot(one, other) / np.linalg.norm(one) / np.linalg.norm(other)
    expect(tab.find(".verdict")).to_have_text(f"{cosine:.2f}")
    for _ in range(3):
        tab.button("Add a text").click()
    for number, text in enumerate(["to be removed", *texts], 1):
        tab.field(f"Text {number}").fill(text)
    tab.button("Remove Text 1").click()
    sent, reply = tab.run("Compare")
    assert sent == {"model": "vectors", "input": texts}
    vectors = np.array([each["embedding"] for each in reply.json()["data"]])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = np.where(np.eye(4), -np.inf, vectors @ vectors.T)
    shown = [float(each) for each in tab.find(".matrix .score").all_text_contents()]
    assert shown == pytest.approx(cosines[np.isfinite(cosines)], abs=0.006)
    one, other = sorted(np.unravel_index(cosines.argmax(), cosines.shape))
    expect(tab.find(".verdict")).to_have_text(f"Texts {one + 1} and {other + 1}")
    expect(tab.find(".matrix [data-best]")).to_have_text([f"{cosines.max():.2f}"] * 2)
    expect(tab.find(".excerpt").nth(1)).to_have_text(f"2 {MARKUP}")

    tab.expect_failed_call(400)
    tab.field("Text 3").fill(prose(300))
    expect(tab.find(".result .notice")).to_contain_text("for earlier input")
    tab.run("Compare")
    expect(tab.alert).to_contain_text("“Text 3” has 3")
    expect(tab.field("Text 3")).to_be_focused()


def test_passages_are_ranked_and_the_best_one_and_its_best_window_are_marked(tab):
    long = f"{'🙂 ' * 40}{prose(400)} warm {prose(20, 1)}"
    tab.choose("warmest").field("Passage 1").fill(MARKUP)
    tab.field("Passage 2").fill(long)
    best, *others = tab.run("Rank")[1].json()["results"]
    order = [f"Passage {each['index'] + 1}" for each in (best, *others)]
    expect(tab.find(".ranking strong")).to_have_text(order)
    expect(tab.find(".ranking [data-best] .head")).to_have_text(
        f"Passage 2Best{best['relevance_score']:.1%}"
    )
    assert best["start"] > 0
    assert tab.find(".ranking mark").text_content() == long[best["start"] : best["end"]]
    expect(tab.find(".ranking")).to_contain_text(MARKUP)

    tab.expect_failed_call(400)
    tab.field("Query").fill(prose(300))
    tab.run("Rank")
    expect(tab.alert).to_contain_text("for “Passage 1”; shorten it")
