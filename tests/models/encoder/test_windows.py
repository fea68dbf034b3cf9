from itertools import pairwise

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from doorkeep.errors import RequestError
from doorkeep.models.encoder.mentions import find_mentions
from doorkeep.models.encoder.tokenizer import Tokenizer
from doorkeep.models.encoder.windows import Shape, WindowSplitter, cut_points
from tests.models.text import tiny

TOKENIZERS = {
    make.__name__: Tokenizer(make()) for make in (tiny.wordpiece, tiny.byte_level, tiny.unigram)
}
AWKWARD = [
    "😀",
    "👩‍👩‍👧",
    "e\u0301",
    "手很冷",
    "\r\n",
    "\t",
    "  ",
    "<s>",
    "[SEP]",
    "ﷺ",
    "\0",
    "x" * 120,
]
pieces = st.sampled_from([*(f" {word}" for word in tiny.WORDS), *AWKWARD]) | st.text(max_size=3)
texts = st.lists(pieces, min_size=15, max_size=80).map("".join)
sizes, overlaps = st.integers(24, 64), st.integers(0, 80)
each_tokenizer = pytest.mark.parametrize("tokenizer", TOKENIZERS.values(), ids=TOKENIZERS)


def cut(tokenizer, text, size, overlap, target=None):
    encode = tokenizer.encoder("{target}: " if target else "", target or "")
    shape = Shape.fitted(size, len(encode("")), overlap)
    cuts = cut_points(tokenizer.offsets(text), len(text))
    mentions = find_mentions(text, target) if target else []
    return list(WindowSplitter(text, cuts, encode, shape, mentions).windows())


@each_tokenizer
@given(texts, sizes, overlaps)
def test_windows_cover_every_character_and_none_exceeds_its_size(tokenizer, text, size, overlap):
    windows = cut(tokenizer, text, size, overlap)
    assert (windows[0].start, windows[-1].end) == (0, len(text))
    for before, after in pairwise(windows):
        assert before.start < after.start <= before.end < after.end
    for window in windows:
        assert len(window.ids) <= size
        assert window.ids == tokenizer.encoder()(text[window.start : window.end])


@each_tokenizer
@given(texts, sizes)
def test_chunks_are_the_text_exactly_once(tokenizer, text, size):
    assert "".join(text[start:end] for start, end, _ in cut(tokenizer, text, size, 0)) == text


@each_tokenizer
@given(texts, sizes, overlaps)
def test_neighbours_share_at_most_the_overlap_and_half_a_window(tokenizer, text, size, overlap):
    offsets = tokenizer.offsets(text)
    for before, after in pairwise(cut(tokenizer, text, size, overlap)):
        shared = sum(after.start <= start < end <= before.end for start, end in offsets)
        assert shared <= min(overlap, (size - 2) // 2)


@each_tokenizer
@given(texts, texts, st.integers(40, 64), overlaps, st.sampled_from(["hand", "a a", "手很"]))
def test_every_mention_is_in_a_window_and_every_window_has_one(
    tokenizer, before, after, size, overlap, target
):
    text = f"{before} {target} {target} {after}"
    mentions = find_mentions(text, target)
    windows = cut(tokenizer, text, size, overlap, target)
    holds = [[w.start <= m.start and m.end <= w.end for m in mentions] for w in windows]
    assert all(map(any, holds))
    assert all(map(any, zip(*holds, strict=True)))
    assert max(len(window.ids) for window in windows) <= size


@each_tokenizer
@given(texts, sizes)
def test_a_text_that_fits_is_one_window(tokenizer, text, size):
    text = text[:size]
    assume(len(tokenizer.encoder()(text)) <= size)
    assert [window[:2] for window in cut(tokenizer, text, size, 8)] == [(0, len(text))]


@each_tokenizer
@pytest.mark.parametrize("place", range(0, 24, 2))
def test_chunks_move_their_edge_to_keep_a_mention_whole(tokenizer, place):
    text = f"{tiny.prose(place)} cold warm thanks {tiny.prose(3)} cold warm thanks {tiny.prose(30)}"
    windows = cut(tokenizer, text, 24, 0, "cold warm thanks")
    assert sum(text[start:end].count("cold warm thanks") for start, end, _ in windows) == 2
    assert all(before.end <= after.start for before, after in pairwise(windows))


def test_plain_words_fill_each_window_and_share_the_overlap():
    windows = cut(TOKENIZERS["wordpiece"], tiny.prose(300), 128, 32)
    assert [len(window.ids) for window in windows] == [128, 128, 114]
    assert windows[0].ids[-33:-1] == windows[1].ids[1:33]


def test_a_cut_falls_between_words_when_one_is_near():
    text = " ".join(["zebra"] * 40)
    for start, end, _ in cut(TOKENIZERS["byte_level"], text, 40, 10):
        assert set(text[start:end].split()) == {"zebra"}


def test_an_accent_stays_with_its_letter():
    text = "e\u0301" * 60
    assert all(text[start] == "e" for start, _, _ in cut(TOKENIZERS["byte_level"], text, 21, 5))


@pytest.mark.parametrize("target", ["z" * 9, "z" * 20])
def test_a_target_that_cannot_fit_is_refused(target):
    with pytest.raises(RequestError, match="window_size is too small"):
        cut(TOKENIZERS["byte_level"], f"my {target} is cold", 16, 0, target)
