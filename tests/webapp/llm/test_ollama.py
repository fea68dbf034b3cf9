"""A real model answers OpenAI's client through each format that Ollama speaks."""

import json
from itertools import islice
from typing import Literal

import pydantic
import pytest

from tests.models.llm.real_ollama import CONTEXT_TOKENS, MODEL, serving_smollm
from tests.support.server import Server, eventually
from tests.webapp.llm.calls import CHAT, anthropic_client, error_of, openai_client, route, spent

BASES = {"ollama": "", "openai": "/v1", "anthropic": ""}
every_format = pytest.mark.parametrize("name", BASES)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("real") / "instance")
    with serving_smollm(server.folder.parent) as url:
        routes = [
            route(url + base, path=f"/{name}", provider=name, model=MODEL)
            for name, base in BASES.items()
        ]
        missing = route(url, path="/missing", provider="ollama", model="never-created")
        server.configure({"llm": [*routes, missing]})
        try:
            yield server.start()
        finally:
            server.kill()


def asking(text):
    return {"messages": [{"role": "user", "content": text}], "temperature": 0}


def test_the_client_lists_the_routes(server):
    listed = openai_client(server, server.key()).models.list()
    assert [model.id for model in listed] == [*BASES, "missing"]


@every_format
def test_the_ceiling_reaches_the_model(server, name):
    body = {"prompt": "Write a long story about a lighthouse.", "max_tokens": 5, "temperature": 0}
    reply = server.post(f"/{name}", key := server.key(), json=body).json()
    assert (reply["finish_reason"], reply["output_tokens"], reply["model"]) == ("length", 5, MODEL)
    assert reply["text"].strip()
    assert spent(server, key) == (1, reply["input_tokens"] + 5)


@every_format
def test_the_client_chats(server, name):
    chat = openai_client(server, server.key()).chat.completions
    reply = chat.create(model=name, max_tokens=30, **asking("What is the capital of France?"))
    assert "Paris" in reply.choices[0].message.content
    assert 0 < reply.usage.completion_tokens <= 30


@every_format
def test_the_client_streams_text_that_is_not_ascii(server, name):
    chat = openai_client(server, key := server.key()).chat.completions
    question = asking("Repeat this exactly: 你好世界 café 🙂")
    options = {"stream": True, "stream_options": {"include_usage": True}, "max_tokens": 24}
    *chunks, last = chat.create(model=name, **question, **options)
    assert "你好" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert chunks[-1].choices[0].finish_reason in ("stop", "length")
    assert spent(server, key) == (1, last.usage.total_tokens)


class Place(pydantic.BaseModel):
    city: Literal["Oslo", "Paris"]


class Trip(pydantic.BaseModel):
    to: Place


@pytest.mark.parametrize("name", ["ollama", "openai"])
def test_a_schema_binds_the_answer(server, name):
    responses = openai_client(server, server.key()).responses
    reply = responses.parse(model=name, input="Go to Oslo.", text_format=Trip, temperature=0)
    assert isinstance(reply.output_parsed, Trip)


@every_format
def test_a_tool_call_is_streamed(server, name):
    """So small a model calls a tool only by copying an earlier turn."""
    question = {"role": "user", "content": "Weather in Oslo?"}
    call = {"type": "tool_use", "id": "c", "name": "weather", "input": {"city": "Oslo"}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": "Rain"}
    earlier = [
        question,
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result]},
        {"role": "assistant", "content": "Rain."},
    ]
    with anthropic_client(server, key := server.key()).messages.stream(
        model=name,
        messages=[*earlier, *earlier, question],
        tools=[{"name": "weather", "input_schema": Place.model_json_schema()}],
        max_tokens=40,
        extra_body={"temperature": 0},
    ) as events:
        reply = events.get_final_message()
    assert (reply.stop_reason, reply.content[-1].input) == ("tool_use", {"city": "Oslo"})
    assert spent(server, key) == (1, reply.usage.input_tokens + reply.usage.output_tokens)


def test_ollama_is_made_to_call_a_tool_that_is_required(server):
    chat = openai_client(server, server.key()).chat.completions
    tool = {"type": "function", "function": {"name": "go", "parameters": Trip.model_json_schema()}}
    reply = chat.create(model="ollama", tools=[tool], tool_choice="required", **asking("Hello."))
    (call,) = reply.choices[0].message.tool_calls
    assert (call.function.name, list(json.loads(call.function.arguments))) == ("go", ["to"])
    Trip.model_validate_json(call.function.arguments)


def test_a_schema_that_ollama_cannot_use_is_the_callers_mistake(server):
    output = {"type": "json_schema", "json_schema": {"schema": {"type": "nothing"}}}
    body = {"model": "ollama", "response_format": output, "max_tokens": 5, **asking("Hi")}
    reply = server.post(CHAT, server.key(), json=body)
    assert reply.json()["error"]["message"].startswith("response_format is not accepted")


def test_stop_costs_about_what_was_used(server):
    question = asking(f"{'The lighthouse stands on a rock. ' * 12}Write a long story about it.")
    counted = openai_client(server, server.key()).chat.completions.create(
        model="ollama", max_tokens=10, **question
    )
    chat = openai_client(server, key := server.key()).chat.completions
    with chat.create(model="ollama", max_tokens=300, stream=True, **question) as chunks:
        assert len(list(islice(chunks, 10))) == 10
    eventually(lambda: spent(server, key)[1] < 300)
    assert 1 / 1.5 < spent(server, key)[1] / counted.usage.total_tokens < 1.5


def test_a_prompt_beyond_the_context_is_refused_rather_than_cut(server):
    reply = server.post("/ollama", key := server.key(), json={"prompt": "word " * CONTEXT_TOKENS})
    assert (error_of(reply), spent(server, key)) == ((400, "invalid_input"), (1, 0))


def test_a_missing_model_is_explained_to_the_owner(server):
    reply = server.post("/missing", server.key(), json={"prompt": "Hi"})
    assert error_of(reply) == (502, "upstream_error")
    server.await_log(r"/missing \(ollama\): HTTP 404: .*ollama pull")
