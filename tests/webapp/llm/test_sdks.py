"""OpenAI's and Anthropic's packages, in every format, to every provider, whole and streamed."""

import json

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.llm import scripted
from tests.models.llm.samples import PROVIDERS
from tests.support.instance import UNLIMITED
from tests.support.server import Server
from tests.upstream import playing
from tests.webapp.llm import forecaster
from tests.webapp.llm.calls import USED, anthropic_client, openai_client
from tests.webapp.llm.forecaster import ANSWER, CALLS, REPORT, THOUGHT

every_provider = pytest.mark.parametrize("model", PROVIDERS)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
QUESTION = {"role": "user", "content": "How is the weather in Oslo and Tokyo?"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "get_weather", "description": "Today's.", "parameters": SCHEMA}
# The packages then check each whole reply and each event against their own types.
STRICT = {"_strict_response_validation": True, "max_retries": 0}


class Report(pydantic.BaseModel):
    summary: str
    cities: int


@pytest.fixture(scope="module")
def provider():
    with playing() as upstream:
        yield upstream


@pytest.fixture(autouse=True)
def _forecasting(provider):
    provider.script = forecaster.script


@pytest.fixture(scope="module")
def running(tmp_path_factory, provider):
    server = Server(tmp_path_factory.mktemp("sdks") / "instance")
    server.configure({"llm": forecaster.routes(provider.url)})
    try:
        yield server.start(), server.key(*UNLIMITED, "--tokens", "10000000")
    finally:
        server.kill()


@pytest.fixture(scope="module")
def gpt(running):
    return openai_client(*running, **STRICT)


@pytest.fixture(scope="module")
def claude(running):
    return anthropic_client(*running, **STRICT)


def weather(arguments):
    return f"Rain in {arguments['city']}"


@every_provider
@both_ways
def test_a_tool_loop_in_chat_completions(gpt, model, stream):
    def ask(messages):
        request = {"model": model, "messages": messages}
        request["tools"] = [{"type": "function", "function": FUNCTION}]
        if not stream:
            return gpt.chat.completions.create(**request).choices[0]
        with gpt.chat.completions.stream(**request) as events:
            return events.get_final_completion().choices[0]

    first = ask([QUESTION])
    calls = first.message.tool_calls
    assert (first.finish_reason, first.message.reasoning_content) == ("tool_calls", THOUGHT)
    assert tuple((x.function.name, json.loads(x.function.arguments)) for x in calls) == CALLS
    results = [
        {"role": "tool", "tool_call_id": x.id, "content": weather(json.loads(x.function.arguments))}
        for x in calls
    ]
    last = ask([QUESTION, first.message, *results])
    assert (last.finish_reason, last.message.content) == ("stop", ANSWER)


@every_provider
@both_ways
def test_a_tool_loop_in_responses(gpt, model, stream):
    def ask(items):
        request = {"model": model, "input": items, "tools": [{"type": "function", **FUNCTION}]}
        if not stream:
            return gpt.responses.create(**request)
        with gpt.responses.stream(**request) as events:
            return events.get_final_response()

    first = ask([QUESTION])
    calls = [item for item in first.output if item.type == "function_call"]
    assert first.output[0].content[0].text == THOUGHT
    assert tuple((call.name, json.loads(call.arguments)) for call in calls) == CALLS
    results = [
        {
            "type": "function_call_output",
            "call_id": call.call_id,
            "output": weather(json.loads(call.arguments)),
        }
        for call in calls
    ]
    last = ask([QUESTION, *first.output, *results])
    assert (last.status, last.output_text, last.usage.total_tokens) == ("completed", ANSWER, USED)


@every_provider
@both_ways
def test_a_tool_loop_in_messages(claude, model, stream):
    def ask(messages):
        tools = [{"name": "get_weather", "input_schema": SCHEMA}]
        request = {"model": model, "messages": messages, "tools": tools, "max_tokens": 1000}
        if not stream:
            return claude.messages.create(**request)
        with claude.messages.stream(**request) as events:
            return events.get_final_message()

    first = ask([QUESTION])
    calls = [block for block in first.content if block.type == "tool_use"]
    assert (first.stop_reason, first.content[0].thinking) == ("tool_use", THOUGHT)
    assert tuple((call.name, call.input) for call in calls) == CALLS
    results = [
        {"type": "tool_result", "tool_use_id": call.id, "content": weather(call.input)}
        for call in calls
    ]
    turns = [{"role": "assistant", "content": first.content}, {"role": "user", "content": results}]
    last = ask([QUESTION, *turns])
    assert (last.stop_reason, last.content[0].text) == ("end_turn", ANSWER)
    usage = last.usage
    cached = usage.cache_read_input_tokens + usage.cache_creation_input_tokens
    assert (usage.input_tokens + cached, usage.output_tokens) == (11, 7)


def chat_completion(gpt, model, stream):
    request = {"model": model, "messages": [QUESTION]}
    if not stream:
        (choice,) = gpt.chat.completions.create(**request).choices
    else:
        with gpt.chat.completions.stream(**request) as events:
            (choice,) = events.get_final_completion().choices
    message, calls = choice.message, [call.function for call in choice.message.tool_calls or ()]
    return (
        choice.finish_reason,
        message.content or "",
        getattr(message, "reasoning_content", ""),
        [(call.name, json.loads(call.arguments)) for call in calls],
    )


def response_items(gpt, model, stream):
    """Of a stream, from its deltas, since its last event repeats the whole response."""
    reply = gpt.responses.create(model=model, input="Hi", stream=stream)
    if not stream:
        return [
            (x.type, x.arguments if x.type == "function_call" else x.content[0].text)
            for x in reply.output
        ]
    items = []
    for event in reply:
        if event.type == "response.output_item.added":
            items.append([event.item.type, ""])
        elif event.type.endswith(".delta"):
            items[event.output_index][1] += event.delta
    return list(map(tuple, items))


def message_blocks(claude, model, stream):
    request = {"model": model, "messages": [QUESTION], "max_tokens": 100}
    if not stream:
        reply = claude.messages.create(**request)
    else:
        with claude.messages.stream(**request) as events:
            reply = events.get_final_message()
    blocks = [block.model_dump(exclude={"id"}, exclude_none=True) for block in reply.content]
    return reply.stop_reason, reply.usage, blocks


@pytest.mark.parametrize("ask", [chat_completion, response_items, message_blocks])
def test_however_a_stream_is_split_a_client_assembles_the_whole_reply(gpt, claude, provider, ask):
    client = claude if ask is message_blocks else gpt

    @settings(max_examples=25)
    @given(st.sampled_from(PROVIDERS), scripted.answers, st.integers(1, 9), st.integers(20, 400))
    def check(model, said, characters, size):
        provider.replies(scripted.whole(model, said))
        whole = ask(client, model, stream=False)
        data = scripted.stream(model, said, characters)
        provider.streams(*(data[at : at + size] for at in range(0, len(data), size)))
        assert ask(client, model, stream=True) == whole

    check()


@every_provider
def test_structured_output_in_every_format(gpt, claude, model):
    chat = gpt.chat.completions.parse(model=model, messages=[QUESTION], response_format=Report)
    response = gpt.responses.parse(model=model, input=[QUESTION], text_format=Report)
    message = claude.messages.parse(
        model=model, messages=[QUESTION], output_format=Report, max_tokens=100
    )
    parsed = [chat.choices[0].message.parsed, response.output_parsed, message.parsed_output]
    assert parsed == [Report(**REPORT)] * 3


def test_reasoning_is_the_summary_for_a_caller_who_asks_for_one(gpt):
    request = {"model": "gemini", "input": "Hi", "tools": [{"type": "function", **FUNCTION}]}
    with gpt.responses.stream(**request, reasoning={"summary": "auto"}) as events:
        deltas = [x.delta for x in events if x.type == "response.reasoning_summary_text.delta"]
        assert "".join(deltas) == events.get_final_response().output[0].summary[0].text == THOUGHT


def test_anthropics_beta_client_and_its_tool_runner(claude):
    from anthropic import beta_tool

    @beta_tool
    def get_weather(city: str) -> str:
        """Today's weather."""
        return f"Rain in {city}"

    runner = claude.beta.messages.tool_runner(
        model="gemini", messages=[QUESTION], tools=[get_weather], max_tokens=100
    )
    # It asks for a stored thread first, and goes on without one.
    assert runner.until_done().content[0].text == ANSWER


def test_counting_tokens_is_an_estimate(claude):
    for messages in (claude.messages, claude.beta.messages):
        count = messages.count_tokens(model="openai", messages=[QUESTION])
        assert (10 <= count.input_tokens <= 18, count.estimated) == (True, True)


def test_anthropics_package_raises_its_own_error_classes(running):
    import anthropic

    server, key = running
    for credential, model, kind, code in [
        ("dk_unknown", "openai", anthropic.AuthenticationError, "unauthorized"),
        (key, "other", anthropic.NotFoundError, "not_found"),
    ]:
        client = anthropic_client(server, credential)
        with pytest.raises(kind) as caught:
            client.messages.create(model=model, messages=[QUESTION], max_tokens=9)
        assert (caught.value.body["type"], caught.value.body["error"]["code"]) == ("error", code)
