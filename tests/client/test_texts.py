import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.client import (
    Client,
    InvalidRequest,
    Model,
    ModelChanged,
    QuotaExceeded,
    ServerError,
    TextScores,
)
from doorkeep.client.texts import Text, TextBatcher
from doorkeep.replies import Summary
from tests.support.instance import UNLIMITED

WORDS = {"thanks": "gratitude", "cold": "anger", "warm": "joy"}
# Too many for one body of this service's 1,024 bytes.
TEXTS = [f'a "{word}" day é' for word in WORDS] * 40


def requests_used(client):
    me = client.me()
    return me["limits"]["daily"] - me["remaining"]["daily"]


def test_texts_go_in_few_requests_and_come_back_in_order(service):
    client = Client(service.url, service.key(*UNLIMITED))
    results = client.texts("/words", iter(TEXTS), mode="chunks")
    assert requests_used(client) == 4
    assert [each.labels for each in results] == [[label] for label in WORDS.values()] * 40
    assert results[-1] == client.text("/words", TEXTS[-1], mode="chunks")
    assert client.texts("/words", []) == []
    for target in ("hand", ["cold", "warm"]):
        aimed = client.texts("/aimed", ["a cold hand", "a warm hand"], target=target)
        assert [each.labels for each in aimed] == [["anger"], ["joy"]]


def test_a_failure_names_the_callers_index_and_keeps_what_was_paid_for(service):
    client = Client(service.url, service.key(*UNLIMITED))
    for bad, message in ((" ", "text must hold more"), ("", "text must be a string of")):
        with pytest.raises(InvalidRequest, match=rf"texts\[100\]: {message}") as refusal:
            client.texts("/words", [*TEXTS[:100], bad, *TEXTS])
        assert len(refusal.value.partial) == 100
    with pytest.raises(QuotaExceeded) as spent:
        Client(service.url, service.key("--daily", "1")).texts("/words", TEXTS)
    assert 1 < len(spent.value.partial) < len(TEXTS)
    for path, texts, options, message in [
        ("/words", ["a", None], {}, r"texts\[1\] must be a string"),
        ("/aimed", ["a"], {"target": ["a", "b"]}, "one for each"),
        ("/iris", ["a"], {}, "not text"),
    ]:
        with pytest.raises(InvalidRequest, match=message):
            client.texts(path, texts, **options)


def test_a_batch_is_halved_until_the_service_can_answer_it(make_server, service):
    route = {
        "path": "/t",
        "model": str(service.folder / "words"),
        "max_windows": 12,
        "max_texts": 4,
    }
    server = make_server(text=[route], limits={"reply_bytes": 8192}).start()
    client = Client(server.url, server.key(*UNLIMITED))
    # A token for each character is more than the client reckons with.
    assert len(client.texts("/t", ["." * 80] * 4, window_size=16, mode="chunks")) == 4
    # The reply repeats each of these as six bytes.
    assert len(client.texts("/t", ["\x01" * 350 + "a"] * 4)) == 4
    refusals = re.findall(r"status=400 code=(\w+)", server.log)
    assert refusals == ["invalid_input", "invalid_request"]


class Route:
    """Refuses "bad", and fails with `overload` for more than `capacity` texts."""

    def __init__(self, capacity=8, overload=None):
        self.capacity, self.overload, self.requests = capacity, overload, 0

    def __call__(self, reply_type, body):
        self.requests += 1
        texts = body.get("texts") or [body["text"]]
        if "bad" in texts:
            place = f"texts[{texts.index('bad')}]: " * ("texts" in body)
            raise InvalidRequest(f"{place}text is bad", "invalid_input", 400)
        if len(texts) > self.capacity:
            raise self.overload
        results = [TextScores(text, "", 0, 0, 0, [], [], Summary({}, {})) for text in texts]
        return reply_type(results) if "texts" in body else results[0], "f"


def outcomes(route, texts, *, skip=True, limits=None):
    limits = {"max_texts": 8, "max_batch_windows": 99} if limits is None else limits
    batcher = TextBatcher(Model("m", "/m", None, "text", limits=limits), {}, route)
    blank = InvalidRequest("blank")
    given = (Text(None, text, outcome=None if text else blank) for text in texts)
    done = (each for batch in batcher.score(given, skip_refused=skip) for each in batch)
    return [getattr(each.outcome, "model", None) or each.outcome.message for each in done]


OVERLOADS = [
    ServerError("", "timeout", 504),
    ServerError("", "busy", 503),
    InvalidRequest("texts need more than 9 windows together", "invalid_input", 400),
    InvalidRequest("the reply would pass 1024 bytes", "invalid_request", 400),
]


@given(
    st.lists(st.sampled_from(["a", "b", "c", "bad", ""]), max_size=40),
    st.integers(1, 8),
    st.sampled_from(OVERLOADS),
    st.booleans(),
)
def test_every_text_gets_its_own_outcome_whatever_is_refused(texts, capacity, overload, skip):
    route = Route(capacity, overload)
    expected = [{"bad": "text is bad", "": "blank"}.get(text, text) for text in texts]
    assert outcomes(route, texts, skip=skip) == expected
    # A request for each row, as before batches, and three to halve 8 down to 1.
    assert route.requests <= len(texts) + 3


def test_a_service_without_batches_gets_one_text_at_a_time():
    assert outcomes(route := Route(1), "abc", limits={}) == list("abc")
    assert route.requests == 3


def test_one_text_that_times_out_is_a_failure():
    with pytest.raises(ServerError):
        outcomes(Route(0, OVERLOADS[0]), "abc")


def test_a_lazy_route_is_held_to_the_model_that_first_answered():
    fingerprints, route = iter("fg"), Route()
    with pytest.raises(ModelChanged):
        outcomes(lambda *request: (route(*request)[0], next(fingerprints)), "ab", limits={})
