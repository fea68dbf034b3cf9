"""The bound and the estimate, against a real tokenizer."""

import argparse
import random
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.models.llm import text_tokens
from tests.support.server import CHECKOUT


def max_text_tokens(text):
    return text_tokens.max_text_tokens(text.encode())


def estimate_text_tokens(text):
    return text_tokens.estimate_text_tokens(text.encode())


@pytest.fixture(scope="module")
def count():
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    file = hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json")
    tokenizer = Tokenizer.from_file(file)
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False))


def test_no_text_has_more_tokens_than_its_bound(count):
    @given(st.text() | st.text(st.characters(max_codepoint=127)) | st.text(" 'aehkqvwy\n\u0301"))
    def check(text):
        assert max(count(text), count(unicodedata.normalize("NFC", text))) <= max_text_tokens(text)

    check()


def test_every_triple_that_the_bound_counts_as_shorter_is_so(count):
    letters = " abcdefghijklmnopqrstuvwxyz"
    triples = [a + b + c for a in letters for b in letters for c in letters]
    shorter = [triple for triple in triples if max_text_tokens(triple) < 3]
    pairs = {pair for triple in shorter for pair in (triple[:2], triple[1:])}
    assert len(pairs) > 200
    assert [pair for pair in pairs if count(pair) > 1] == []
    noise = "".join(random.Random(0).choices(shorter, k=3000))
    assert count(noise) <= max_text_tokens(noise)


def test_the_bound_allows_for_text_that_nfc_makes_longer():
    assert max_text_tokens("\U0001d160" * 4000) == 48_000


@given(st.text(" aeht<\u0301\u0323\u0338\u0344\u0958\u093c\u1100\u1161\u1dca\u212b\xe9\u2019"))
def test_the_bound_is_never_below_that_of_the_normalised_text(text):
    assert max_text_tokens(text) >= max_text_tokens(unicodedata.normalize("NFC", text))


@pytest.mark.timeout(20)
def test_a_long_run_of_combining_marks_takes_no_quadratic_time():
    assert max_text_tokens("a" + "\u0301\u0316" * 150_000) >= 600_000


@pytest.mark.parametrize("file", [CHECKOUT / "LICENSE", CHECKOUT / "README.md", argparse.__file__])
def test_the_estimate_is_near_the_truth_on_prose_and_code(count, file):
    text = Path(file).read_text()
    assert 1 / 1.5 <= estimate_text_tokens(text) / count(text) <= 1.5


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        (
            "灯塔建在海边的岩石上，守塔人每天傍晚点亮灯，直到天亮才熄灭。",  # noqa: RUF001
            (30, 47, 33),
        ),
        (
            "灯台は海辺の岩の上に立っていて、番人は毎晩あかりをともします。",
            (27, 33, 26),
        ),
        (
            "등대는 바닷가 바위 위에 서 있고, 등대지기는 저녁마다 불을 밝힙니다.",
            (27, 37, 24),
        ),
        (
            "Der Leuchtturm steht auf einem Felsen, und der Wärter "
            "zündet jeden Abend das Licht an.",
            (23, 26, 24),
        ),
    ],
    ids=["zh", "ja", "ko", "de"],
)
def test_the_estimate_is_near_the_truth_in_other_languages(text, counts):
    """SmolLM2 knows little but English. These are o200k_base's, cl100k_base's and Tekken's."""
    assert max(counts) / 1.5 <= estimate_text_tokens(text) <= min(counts) * 1.5
