"""A real model answers OpenAI's client through each format that Ollama speaks."""

import pytest

from tests.models.llm.real_ollama import CONTEXT_TOKENS, MODEL, serving_smollm
from tests.support.server import Server
from tests.webapp.llm.calls import error_of, openai_client, route, spent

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


def test_a_prompt_beyond_the_context_is_refused_rather_than_cut(server):
    reply = server.post("/ollama", key := server.key(), json={"prompt": "word " * CONTEXT_TOKENS})
    assert (error_of(reply), spent(server, key)) == ((400, "invalid_input"), (1, 0))


def test_a_missing_model_is_explained_to_the_owner(server):
    reply = server.post("/missing", server.key(), json={"prompt": "Hi"})
    assert error_of(reply) == (502, "upstream_error")
    server.await_log(r"/missing \(ollama\): HTTP 404: .*ollama pull")
