import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import expit

from doorkeep.errors import RequestError
from tests.models.text import tiny

TEMPLATE = "Target: {target}\nContext: "


@pytest.fixture
def keywords(tmp_path):
    return tiny.write_keyword_model(tmp_path / "keywords")


def test_a_signal_in_the_last_sentence_of_3000_tokens_is_found(load, keywords):
    text = f"{tiny.prose(3000)}. Many thanks!"
    reading = load(keywords).read(text)
    assert reading.tokens > 3000
    assert reading.labels == ["gratitude"]
    assert [window for window in reading.windows if window.labels] == reading.windows[-1:]


def test_labels_are_the_union_of_the_windows_highest_first_with_max_and_mean(load, keywords):
    text = f"cold {tiny.prose(26)} warm {tiny.prose(14)}"
    reading = load(keywords).read(text, mode="chunks", window_size=16, overlap=5)
    assert [window.labels for window in reading.windows] == [["anger"], ["joy"], []]
    assert (reading.labels, reading.overlap, reading.tokens) == (["joy", "anger"], 0, 44)
    assert list(reading.summary.max.values()) == pytest.approx(expit([2, -4, 4]))
    assert reading.summary.mean["joy"] == pytest.approx(expit([-4, 4, -4]).mean())


def test_a_score_that_equals_its_threshold_reaches_it(load, keywords):
    score = load(keywords).read("cold").summary.max["anger"]
    assert load(keywords, threshold=score).read("cold").labels == ["anger"]
    assert load(keywords, threshold=float(np.nextafter(score, 1))).read("cold").labels == []


def test_softmax_gives_each_window_its_top_label(load, keywords):
    [window] = load(keywords, activation="softmax").read("cold thanks").windows
    assert window.labels == ["gratitude"]
    assert sum(window.scores.values()) == pytest.approx(1)


def test_the_reply_shows_the_size_and_overlap_that_were_used(load, keywords):
    reading = load(keywords, max_length=32).read("rain", overlap=1000)
    assert (reading.window_size, reading.overlap) == (32, 15)


def test_only_windows_that_mention_the_target_are_scored_after_the_template(load, keywords):
    text = f"thanks {tiny.prose(200)} ZEBRA {tiny.prose(200)}"
    model = load(keywords, target_template="warm {target}: ")
    reading = model.read(text, target="zebra", window_size=48)
    assert all(
        "ZEBRA" in window.text == text[window.start : window.end] for window in reading.windows
    )
    assert reading.labels == ["joy"]


def test_the_number_of_windows_in_a_refusal_is_the_number_needed(load, keywords):
    text = tiny.prose(1500)
    with pytest.raises(RequestError, match="the limit is 128") as refusal:
        load(keywords).read(text, window_size=16)
    needed = int(re.search(r"needs (\d+) windows", refusal.value.message)[1])
    assert len(load(keywords, max_windows=needed).read(text, window_size=16).windows) == needed


@pytest.mark.parametrize(
    ("text", "options", "complaint"),
    [
        (" \r\n", {"target": "hand"}, "more than white space"),
        ("\0", {"target": "hand"}, "more than white space"),
        ("my hands", {"target": "hand"}, "must occur in text"),
        ("my hands", {"target": " "}, "must occur in text"),
        ("my hand", {"target": "hand", "window_size": 16}, "window_size is too small"),
    ],
)
def test_a_text_that_cannot_be_scored_is_refused(load, keywords, text, options, complaint):
    with pytest.raises(RequestError, match=complaint) as refusal:
        load(keywords, target_template=TEMPLATE).read(text, **options)
    assert refusal.value.code == "invalid_input"


def test_eight_callers_with_different_window_sizes_get_their_serial_results(load, tmp_path):
    model = load(tiny.write_model(tmp_path / "model"))

    def read(caller):
        return model.read(tiny.prose(10 + 60 * caller, seed=caller), window_size=16 + 9 * caller)

    serial = list(map(read, range(8)))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, [*range(8)] * 3)) == serial * 3
