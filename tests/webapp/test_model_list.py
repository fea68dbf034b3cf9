import jsonschema
import msgspec
import pytest

from doorkeep.client import Model
from tests.models.embedding.tiny import write_embedder
from tests.models.text import tiny
from tests.webapp.llm.calls import route


@pytest.fixture
def site(make_site, iris_file, tmp_path):
    folder = str(tiny.write_model(tmp_path / "model"))
    return make_site(
        embedding=[{"path": "/embed", "model": str(write_embedder(tmp_path / "embedder"))}],
        classifier=[{"path": "/predict", "checkpoint": str(iris_file)}],
        text=[{"path": "/text", "model": folder}, {"path": "/lazy", "model": folder, "lazy": True}],
        llm=[route("http://127.0.0.1:9")],
    )


def test_the_description_has_every_field_of_every_kind(site):
    spec, listed = site.get("/openapi.json").json, site.get("/v1/models").json
    for schema in spec["components"]["schemas"].values():
        schema["additionalProperties"] = False
    reply = spec["paths"]["/v1/models"]["get"]["responses"]["200"]["content"]["application/json"]
    jsonschema.validate(listed, spec | reply["schema"])
    assert {entry["kind"] for entry in listed["data"]} == {"classifier", "text", "embedding", "llm"}


def test_the_client_reads_no_field_that_the_service_does_not_send(site):
    sent = {name for entry in site.get("/v1/models").json["data"] for name in entry}
    assert {field.name for field in msgspec.structs.fields(Model)} <= sent
