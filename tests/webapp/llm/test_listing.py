import openai
import pytest
from openapi_spec_validator import validate

from tests.webapp.llm.calls import MESSAGES, anthropic_client, error_of, openai_client, route

NAME = "meta/llama3.2:3b"


@pytest.fixture
def tables(upstream, iris_file):
    return {
        "classifier": [{"path": "/predict", "checkpoint": str(iris_file)}],
        "llm": [route(upstream.url), route(upstream.url, path="/local", name=NAME)],
    }


def test_a_key_is_shown_only_what_it_may_use(make_site, tables):
    site = make_site(**tables)
    key = site.key("--route", NAME, "--route", "predict")
    for path, credential, names in [
        ("/v1/models", None, ["predict", "generate", NAME]),
        ("/v1/models", key, ["predict", NAME]),
        ("/llm/v1/models", None, ["generate", NAME]),
        ("/llm/v1/models", key, [NAME]),
    ]:
        assert [entry["id"] for entry in site.get(path, credential).json["data"]] == names
    assert site.get(f"/v1/models/{NAME}", key).json["path"] == "/local"
    for path in ("/v1/models/generate", "/v1/models/", "/llm/v1/models/predict"):
        assert error_of(site.get(path, key)) == (404, "not_found")
    validate(site.get("/openapi.json").json)


def test_clients_list_show_and_call_a_name_with_a_colon_and_a_slash(make_server, tables):
    server = make_server(**tables).start()
    client = openai_client(server, server.key()).with_options(base_url=f"{server.url}/llm/v1")
    assert [model.id for model in client.models.list()] == ["generate", NAME]
    assert client.models.retrieve(NAME).id == NAME
    assert client.chat.completions.create(model=NAME, messages=MESSAGES).model == NAME
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("predict")
    scoped = anthropic_client(server, server.key("--route", NAME))
    assert [model.id for model in scoped.models.list()] == [NAME]


def test_a_route_cannot_take_a_path_of_the_second_base(make_instance, upstream):
    for path in ("/llm/v1/models", "/llm/v1/responses"):
        instance = make_instance(llm=[route(upstream.url, path=path)])
        assert "belongs to the service itself" in instance.run("check").output
