import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.models.encoder.mentions import find_mentions


@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        ("Hand, HAND and my hand's", "hand", ["Hand", "HAND", "hand"]),
        ("handle shorthand hand_ hand2", "hand", []),
        ("my left\r\n  hand", " Left hand ", ["left\r\n  hand"]),
        ("Die STRASSE, die Straße", "straße", ["STRASSE", "Straße"]),
        ("Maß", "mas", []),
        ("caf\u00e9 cafe\u0301 cafe", "CAF\u00c9", ["caf\u00e9", "cafe\u0301"]),
        ("cafe\u0301 cafe\u0301s", "cafe", []),
        ("İstanbul", "istanbul", ["İstanbul"]),
        ("ΟΔΟΣ", "οδος", ["ΟΔΟΣ"]),
        ("我的手很冷", "手", ["手"]),
        ("हाथ हाथी", "हाथ", ["हाथ"]),
        ("C++ and c.+", "c++", ["C++"]),
        ("Ann\u2019s hand", "ann's", ["Ann\u2019s"]),
        ("a \u2764\ufe0f here", "\u2764", ["\u2764"]),
        ("ha ha ha", "ha ha", ["ha ha", "ha ha"]),
        ("a b", " ", []),
    ],
)
def test_a_mention_is_a_whole_word_or_phrase_in_any_case(text, target, expected):
    assert [text[start:end] for start, end in find_mentions(text, target)] == expected


@given(st.text(), st.text(st.characters(categories=["L", "N", "P"]), min_size=1), st.text())
def test_a_target_between_spaces_is_found_where_it_is(before, target, after):
    start = len(before) + 1
    assert (start, start + len(target)) in find_mentions(f"{before} {target} {after}", target)
