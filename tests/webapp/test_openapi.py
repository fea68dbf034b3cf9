import json
import subprocess
import sys
from pathlib import Path

import pytest
from openapi_spec_validator import validate

from doorkeep.errors import ERROR_CODES
from tests.support.instance import UNLIMITED

TOKEN = "t" * 32
ROOMY = {
    "limits": {"peer_posts_per_minute": 10**6, "peer_gets_per_minute": 10**6},
    "access": {"applications_per_hour": 10**6, "applications_per_day": 10**6},
}


@pytest.mark.parametrize(
    ("access", "security", "health"),
    [
        ({}, [{"apiKey": []}], []),
        ({"allow_anonymous": True}, [{"apiKey": []}, {}], []),
        ({"token": "env:UNSET"}, [{"serviceToken": []}], [{"serviceToken": []}]),
    ],
)
def test_the_description_is_valid_and_states_real_security(make_instance, access, security, health):
    instance = make_instance(access=access, server={"metrics_token": "env:UNSET"})
    description = json.loads(instance.run("openapi").stdout)
    validate(description)
    assert description["paths"]["/predict"]["post"]["security"] == security
    assert description["paths"]["/health"]["get"]["security"] == health
    assert [path.name for path in instance.folder.iterdir()] == ["doorkeep.toml"]


def test_each_route_has_its_own_bounds_and_an_example_that_works(make_site, iris_file):
    limits = {"/a-b": 3, "/a_b": 5, "/a/c": 7}
    routes = [{"path": p, "checkpoint": str(iris_file), "max_rows": n} for p, n in limits.items()]
    site = make_site(classifier=routes)
    description = site.get("/openapi.json").json
    validate(description)
    for path, max_rows in limits.items():
        body = description["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        schema = description["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
        assert schema["properties"]["inputs"]["maxItems"] == max_rows
        assert site.post(path, site.key(), json=body["example"]).status_code == 200


@pytest.mark.parametrize("mode", ["keys", "token"])
def test_schemathesis_finds_no_5xx_and_no_reply_outside_the_description(
    make_server, tmp_path, mode
):
    token_mode = {"access": {"token": "env:TOKEN"}, "limits": {"requests_per_minute": 100_000}}
    server = make_server(**(ROOMY if mode == "keys" else token_mode)).start(env={"TOKEN": TOKEN})
    key = server.key(*UNLIMITED) if mode == "keys" else TOKEN
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,"
        "response_headers_conformance,response_schema_conformance,negative_data_rejection"
    )
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {key}", "--checks", checks, "--seed", "1"),
        *("--max-examples", "25", "--phases", "examples,coverage,fuzzing"),
    ]
    # Rotating or revoking ends the key, so those two go last, on their own.
    selections = [["--exclude-path-regex", "/v1/me/"], ["--include-path-regex", "/v1/me/"]]
    for selection in selections[: 2 if mode == "keys" else 1]:
        result = subprocess.run(
            [*command, *selection], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
    assert "route=predict status=200" in server.log
    assert "status=5" not in server.log


def _values(limits):
    return {limit["name"]: limit["value"] for limit in limits}


def test_the_stated_limits_are_the_configured_ones(make_instance, iris_file):
    chat = {"provider": "openai", "model": "m", "base_url": "http://127.0.0.1:9"}
    instance = make_instance(
        access={"rpm": 7, "tokens": 900, "allow_anonymous": True, "anonymous_daily": 33},
        limits={"body_bytes": 2048, "timeout_ms": 4000},
        classifier=[{"path": "/predict", "checkpoint": str(iris_file)}],
        llm=[{"path": "/chat", "daily_tokens": 5000, "timeout_ms": 30_000, **chat}],
    )
    description = json.loads(instance.run("openapi").stdout)
    validate(description)
    service = {heading: _values(each) for heading, each in description["x-limits"].items()}
    assert service["A key, by default"].items() >= {"rpm": 7, "daily": 500, "tokens": 900}.items()
    assert service["Callers without a key, together"]["daily"] == 33
    expected = {
        ("/predict", "predict"): {"timeout_ms": 4000, "queue_ms": 5000, "body_bytes": 2048},
        ("/chat", "chat"): {"daily_tokens": 5000, "timeout_ms": 30_000},
        ("/v1/messages", "chat"): {"daily_tokens": 5000, "timeout_ms": 30_000},
        ("/v1/access-requests", ""): {"body_bytes": 2048},
    }
    for (path, model), limits in expected.items():
        stated = description["paths"][path]["post"]["x-limits"][model]
        assert _values(stated).items() >= limits.items()


def test_each_error_code_has_its_meaning_and_the_envelope_that_is_sent(site):
    description = site.get("/openapi.json").json
    refusal = description["paths"]["/predict"]["post"]["responses"]["401"]
    name = refusal["content"]["application/json"]["examples"]["unauthorized"]["$ref"]
    example = description["components"]["examples"][name.rpartition("/")[2]]
    assert example["description"] == ERROR_CODES["unauthorized"].meaning
    assert example["value"] == {"error": site.predict().json["error"] | {"message": "…"}}
    assert "tokens" not in _values(description["x-limits"]["A key, by default"])
