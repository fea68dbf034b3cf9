"""A provider's stream and its whole reply give the same parts."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.models.llm.exchange import Message, Reasoning, Text, ToolCall
from doorkeep.models.llm.failures import UpstreamError
from tests.models.llm import samples, scripted
from tests.models.llm.calling import completion, read
from tests.upstream import playing


def meaning(parts):
    """Without IDs, which doorkeep makes up for some providers, or the spacing of JSON."""
    return [(x.name, json.loads(x.arguments)) if isinstance(x, ToolCall) else x for x in parts]


@pytest.mark.parametrize("provider", samples.PROVIDERS)
def test_however_a_stream_is_split_it_assembles_to_the_whole_reply(provider):
    with playing() as upstream:

        @given(scripted.answers, st.integers(1, 9), st.integers(1, 300))
        def check(said, characters, size):
            upstream.replies(scripted.whole(provider, said))
            expected = meaning(read(whole := completion(upstream.url, provider)))
            data = scripted.stream(provider, said, characters)
            upstream.streams(*(data[at : at + size] for at in range(0, len(data), size)))
            parts = read(streamed := completion(upstream.url, provider, stream=True))
            assert meaning(parts) == expected
            assert streamed.provider.counts == whole.provider.counts
            assert [x for x in expected if isinstance(x, tuple)] == list(said.calls)
            for kind, text in [(Text, said.text), (Reasoning, said.reasoning)]:
                assert "".join(part.text for part in parts if isinstance(part, kind)) == text

        check()


def streamed(upstream, *deltas):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    upstream.streams(*(samples.event("openai", x) for x in chunks), samples.closing("openai"))
    return read(completion(upstream.url, "openai", stream=True))


def call(arguments, name=None, **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **more}]}


def test_calls_that_share_an_index_or_have_none_stay_apart(upstream):
    for index in ({"index": 0}, {}):
        parts = streamed(upstream, call("{}", "f", id="1", **index), call("", "g", id="2", **index))
        assert parts == [ToolCall("1", "f", "{}"), ToolCall("2", "g", "{}")]


def test_text_in_the_middle_of_a_call_follows_it(upstream):
    parts = streamed(upstream, call('{"a":', "f", id="1"), {"content": "x"}, call("1}"))
    assert parts == [ToolCall("1", "f", '{"a":1}'), Text("x")]


def test_a_call_without_a_name_is_a_failure(upstream):
    with pytest.raises(UpstreamError):
        streamed(upstream, call("{}", id="1"))


def test_a_signature_from_geminis_openai_endpoint_goes_back_on_its_call(upstream):
    signed = {"extra_content": {"google": {"thought_signature": "s"}}}
    parts = streamed(upstream, call("{}", "f", id="1", **signed))
    upstream.replies(samples.whole("openai"))
    read(completion(upstream.url, "openai", turns=(Message("assistant", tuple(parts)),)))
    assert signed.items() <= upstream.received[1].json["messages"][0]["tool_calls"][0].items()


def test_content_in_parts_keeps_thinking_apart(upstream):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    parts = streamed(upstream, {"content": [thinking, {"type": "text", "text": "Yes."}]})
    assert parts == [Reasoning("Hm."), Text("Yes.")]
