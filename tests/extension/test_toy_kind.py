"""What a new kind of model, or a new wire format, gets from one module and one registry line."""

import json
import subprocess
import sys

import jsonschema
import pytest
from openapi_spec_validator import validate
from playwright.sync_api import expect

from tests.page.browser import Tab, chromium, require_chromium
from tests.support.server import CHECKOUT, Server
from tests.webapp.llm.calls import error_of, reported, spent

TOY = [sys.executable, "-m", "tests.extension.toy"]
HELLO = {"word": "hello", "times": 3}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("toy") / "instance")
    server.configure({"echo": [{"path": "/echo"}, {"path": "/v1/long", "max_times": 9}]})
    try:
        yield server.start([*TOY, "serve", "--port", 0], cwd=CHECKOUT)
    finally:
        server.kill()


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        ({"path": "/a", "max_times": 10}, "echo[0].max_times must be a whole number from 1 to 9"),
        ({"path": "/a", "example": {"word": 1}}, "The example of /a is wrong: word must be"),
        ({"path": "/say"}, "belongs to the service itself"),
    ],
)
def test_its_table_is_validated(make_instance, route, expected):
    folder = make_instance(echo=[route]).folder
    command = [*TOY, "--instance", folder, "check"]
    assert expected in subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True).stderr


def test_it_stands_behind_the_guards(server):
    def post(key, body=HELLO, **options):
        return server.post("/echo", key, json=body, **options)

    assert error_of(post(None)) == (401, "unauthorized")
    assert error_of(post(server.key("--route", "long"))) == (403, "route_not_allowed")
    key = server.key("--rpm", "2")
    assert error_of(post(key, headers={"Origin": "https://a.example"})) == (403, "origin_rejected")
    assert post(key).json() == {"words": ["hello"] * 3}
    refused = post(key, {"word": "a", "times": 4}).json()["error"]
    assert refused["message"] == "times must be a whole number from 1 to 3"
    assert error_of(post(key)) == (429, "rate_limited")


def test_its_cost_is_reserved_settled_and_reported_also_after_a_reload(server):
    key = server.key("--tokens", "10")
    assert server.reload().startswith("Reloaded")
    assert server.post("/v1/long", key, json={"word": "once", "times": 9}).ok
    assert server.post("/v1/long", key, json={"word": "a", "times": 5}).ok
    over = server.post("/v1/long", key, json={"word": "once", "times": 5})
    assert error_of(over) == (429, "token_budget_exceeded")
    assert spent(server, key) == (2, 6)
    assert ("long", 2, 6) in reported(server)


def test_it_is_listed_and_described(server):
    listed, spec = server.get("/v1/models").json(), server.get("/openapi.json").json()
    assert [(each["kind"], each["max_times"]) for each in listed["data"]] == [
        ("echo", 3),
        ("echo", 9),
    ]
    validate(spec)
    assert "max_times" in spec["components"]["schemas"]["EchoModel"]["required"]
    operation = spec["paths"]["/echo"]["post"]
    assert "token_budget_exceeded" in operation["responses"]["429"]["description"]
    example = operation["requestBody"]["content"]["application/json"]["example"]
    schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
    jsonschema.validate(server.post("/echo", server.key(), json=example).json(), spec | schema)


def test_a_format_has_its_own_header_and_errors_and_the_same_quotas(server):
    key = server.key("--daily", "2")

    def say(to, **headers):
        reply = server.post("/say", json={"to": to, "say": "hi"}, headers=headers)
        return reply.status_code, reply.json()

    with_key = {"X-Say-Key": key}
    assert say("echo") == (401, {"fault": "unauthorized"})
    assert say("echo", Host="a.example", **with_key) == (400, {"fault": "invalid_host"})
    assert say("echo", **with_key) == (200, {"said": "hi hi"})
    assert say("nobody", **with_key) == (404, {"fault": "not_found"})
    assert say("echo", **with_key) == (429, {"fault": "daily_quota_exceeded"})
    assert spent(server, key) == (2, 2)
    assert server.post("/echo", json=HELLO, headers=with_key).status_code == 401
    operation = server.get("/openapi.json").json()["paths"]["/say"]["post"]
    assert {"X-Say-Key": []} in operation["security"]
    assert "/Fault" in json.dumps(operation["responses"]["401"])


def test_it_has_a_playground(server):
    require_chromium()
    with chromium() as browser:
        tab = Tab(browser, server.url).use_key(server.key())
        sent, _ = tab.run("Send")
        assert sent == {"word": "hello", "times": 2}
        tab.field("Request").fill('{"word": "<b>", "times": 1}')
        tab.run("Send")
        assert json.loads(tab.find(".result pre").inner_text()) == {"words": ["<b>"]}
        tab.field("Request").fill("{")
        tab.button("Send").click()
        expect(tab.alert).to_contain_text("not valid JSON")
        assert (len(tab.posts()), tab.faults) == (2, [])
