"""Nothing is cut silently."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.errors import RequestError
from doorkeep.models.encoder.pieces import Fitter
from doorkeep.models.encoder.tokenizer import Tokenizer
from doorkeep.models.rerank.reranker import ToRank
from tests.models.embedding.tiny import LENGTH, write_embedder, write_reranker
from tests.models.text import tiny

ROOM = LENGTH - 2
TOKENIZERS = [Tokenizer(make()) for make in (tiny.wordpiece, tiny.byte_level, tiny.unigram)]
long_texts = st.lists(
    st.sampled_from([*tiny.WORDS, " ", " ", "\n", ",", "手", "é", "😀", "[SEP]", "</s>"]),
    max_size=120,
).map("".join)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_embedder(tmp_path_factory.mktemp("embedder"))


@pytest.fixture(scope="module")
def cross(tmp_path_factory):
    return write_reranker(tmp_path_factory.mktemp("reranker"))


@given(st.sampled_from(TOKENIZERS), long_texts, st.sampled_from([0, 0.25]), st.booleans())
def test_windows_fit_and_leave_nothing_out(tokenizer, text, overlap, is_pair):
    encode = tokenizer.pair_encoder("my day") if is_pair else tokenizer.encoder("my: ")
    pieces = Fitter(tokenizer, encode, LENGTH, "windows", overlap).pieces(text, "text")
    assert (pieces[0].start, pieces[-1].end) == (0, len(text))
    for piece, covered in zip(pieces, [0, *(each.end for each in pieces)], strict=False):
        assert len(piece) <= LENGTH
        assert piece.ids.tolist() == encode(text[piece.start : piece.end])
        assert piece.start <= covered if overlap else piece.start == covered


@given(st.sampled_from(TOKENIZERS), long_texts)
def test_a_cut_is_always_told(tokenizer, text):
    encode = tokenizer.encoder("my: ")
    [piece] = Fitter(tokenizer, encode, LENGTH, "truncate").pieces(text, "text")
    whole = encode(text)
    assert piece.ids.tolist() == [*whole[: min(LENGTH, len(whole)) - 1], whole[-1]]
    assert (piece.end < len(text)) == (len(whole) > LENGTH)


def test_by_default_one_token_too_many_is_refused_with_its_index_and_count(embedder, folder):
    route = embedder(folder).load()
    assert route.run(input=tiny.prose(ROOM)).tokens == LENGTH
    for before in (1, 1000):  # The second is tokenized in turns.
        with pytest.raises(RequestError, match=rf"input\[{before}\] has 33 tokens, .* takes 32"):
            route.run(input=["the day"] * before + [tiny.prose(ROOM + 1)])


def test_truncating_embeds_the_start_and_says_which(embedder, folder):
    route, words = embedder(folder, long_inputs="truncate").load(), tiny.prose(100).split()
    output = route.run(input=[" ".join(words[:ROOM]), " ".join(words)])
    assert (output.truncated, output.windowed, output.tokens) == ([1], [], 2 * LENGTH)
    assert output.vectors[1] == pytest.approx(output.vectors[0], abs=1e-6)


def test_windows_give_a_mean_weighted_by_tokens(embedder, folder):
    route, words = embedder(folder, long_inputs="windows").load(), tiny.prose(2 * ROOM + 5).split()
    parts = [" ".join(words[start : start + ROOM]) for start in (0, ROOM, 2 * ROOM)]
    mean = np.average(route.vectors(parts), axis=0, weights=[ROOM, ROOM, 5])
    output = route.run(input=["a", " ".join(words)])
    assert (output.truncated, output.windowed, output.tokens) == ([], [1], 3 + len(words) + 3 * 2)
    assert output.vectors[1] == pytest.approx(mean / np.linalg.norm(mean), abs=1e-6)


def test_a_long_document_gets_its_best_windows_score_and_span(reranker, cross):
    route, document = reranker(cross).load(), "手 " + tiny.prose(150)
    [best] = route.run(query="cold hands", documents=[document]).results
    assert not best.truncated
    assert 0 < best.end - best.start < len(document) / 4
    batch = route.model.pipeline.batch(ToRank("cold hands", [document]))
    windows = [document[piece.start : piece.end] for piece in batch.tokenize(0)]
    scores = route.scores("cold hands", windows)
    assert document[best.start : best.end] == windows[scores.argmax()]
    assert best.relevance_score == pytest.approx(scores.max(), abs=1e-6)
    assert scores.max() > scores.min() + 0.01


@pytest.mark.parametrize(
    ("settings", "options", "words"),
    [({"long_inputs": "truncate"}, {}, LENGTH - 4), ({}, {"max_tokens_per_doc": 6}, 6)],
)
def test_a_document_that_was_cut_says_so(reranker, cross, settings, options, words):
    route, document = reranker(cross, **settings).load(), tiny.prose(100)
    start = " ".join(document.split()[:words])
    results = route.run(query="rain", documents=[document, start], **options).results
    cut, whole = sorted(results, key=lambda result: result.index)
    assert (cut.truncated, whole.truncated, cut.end) == (True, False, len(start))
    assert cut.relevance_score == pytest.approx(whole.relevance_score, abs=1e-6)


def test_a_reranker_can_refuse_long_documents(reranker, cross):
    route = reranker(cross, long_inputs="refuse").load()
    with pytest.raises(RequestError, match=r"documents\[1\], with the query, has 104 tokens"):
        route.run(query="rain", documents=["a", tiny.prose(100)])


def test_a_long_query_is_never_cut(reranker, cross):
    route, query = reranker(cross).load(), tiny.prose(20)
    assert route.run(query=query, documents=["the day"]).tokens == 25
    with pytest.raises(RequestError, match=r"query has 23 tokens.*documents\[1\]"):
        route.run(query=query, documents=["the day", tiny.prose(20)])
