import sys

import flask
import pytest

import doorkeep
from tests.models.text import tiny
from tests.support.instance import BODY, bearer
from tests.support.raw import add_tls

SCRIPT = """
import atexit, ssl, requests, access, webapp
from sklearn.datasets import load_iris
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
import doorkeep

atexit.register(print, "exit hook ran")
network = MLPClassifier([8], solver="lbfgs", random_state=0)
fitted = make_pipeline(StandardScaler(), network).fit(*load_iris(return_X_y=True))
doorkeep.app("Lab").model("/predict", fitted).allow_anonymous().bind(port=0).serve()
print("back in the script with", access.OWNER, webapp.OWNER)
"""


EXPOSED = """
import sys, doorkeep
(doorkeep.app("Lab", instance="elsewhere").model("/predict", sys.argv[1])
    .text("/v1/emotions", "words")
    .auth("env:TOKEN").metrics("env:METRICS").access(database="keys.sqlite3").request_log(False)
    .tls(certificate="instance0/chain.pem", private_key="instance0/key.pem")
    .bind(port=0).hostname("api.lab.example").trusted_proxy("127.0.0.2").serve())
"""


@pytest.fixture
def app(tmp_path, iris_file):
    return doorkeep.app("Lab", instance=tmp_path / "instance").model("/secret-route", iris_file)


def test_a_plain_script_serves_from_a_folder_with_its_own_webapp_and_access(make_server, tmp_path):
    (tmp_path / "webapp").mkdir()
    for module in ("webapp/__init__.py", "access.py"):
        (tmp_path / module).write_text("OWNER = 'mine'")
    (tmp_path / "script.py").write_text(SCRIPT)
    server = make_server().start([sys.executable, "script.py"])
    assert server.predict().json()["labels"] == [2]
    assert server.stop() == 0
    assert server.log.count("back in the script with mine mine") == 1
    assert server.log.count("exit hook ran") == 1


def test_a_script_serves_tls_with_a_token_and_paths_from_its_own_folder(
    make_server, tmp_path, iris_file
):
    tiny.write_keyword_model(tmp_path / "words")
    token, metrics, host = "t" * 32, "m" * 32, {"Host": "api.lab.example"}
    server = add_tls(make_server())
    server.start(
        [sys.executable, "-c", EXPOSED, iris_file], env={"TOKEN": token, "METRICS": metrics}
    )
    assert [server.predict(each, headers=host).status_code for each in (None, token)] == [401, 200]
    assert server.post("/v1/emotions", token, json={"text": "thanks"}).json()["labels"] == [
        "gratitude"
    ]
    assert "doorkeep_requests_total" in server.get("/metrics", metrics).text
    assert server.url.startswith("https://")
    assert (tmp_path / "keys.sqlite3").exists()
    assert "status=" not in server.log


def test_each_call_returns_a_new_value_and_keeps_no_hold_on_its_arguments(app, iris_file):
    example = {"inputs": [[1, 2, 3, 4]]}
    before, extended = app.openapi(), app.model("/second", iris_file, example=example)
    example["inputs"].clear()
    assert app.openapi() == before
    assert "[[1, 2, 3, 4]]" in str(extended.openapi()["paths"]["/second"])
    with pytest.raises(AttributeError):
        app._settings = {}


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda app: app.bind(port="80"), r"bind\(\): server.port must be a whole number"),
        (lambda app: app.bind(host="example.com"), "server.host must be an IP address"),
        (lambda app: app.hostname("https://a.example"), r"server.hostnames\[0\]"),
        (lambda app: app.limits(max_rows=4097), "max_rows must be a whole number from 1 to 4096"),
        (lambda app: app.limits(timeout_ms=True), "timeout_ms must be a whole number"),
        (lambda app: app.limits(timeout=1), "unknown key 'timeout'"),
        (lambda app: app.output_limit(max_tokens=0), "max_tokens must be"),
        (lambda app: app.rate_limit(requests_per_minute=100_001), "from 1 to 100000"),
        (lambda app: app.auth("hunter2" * 6), "must be a reference to a secret"),
        (lambda app: app.auth(None), "reference"),
        (lambda app: app.tls(certificate=None, private_key="k.pem"), "a path"),
        (lambda app: app.model("/health", "m.safetensors"), "belongs to the service"),
        (lambda app: app.model("/secret-route", "m.safetensors"), "used by two routes"),
        (lambda app: app.model("/other", object()), "object"),
        (lambda app: app.llm("/generate", "ollama"), "llm_client"),
        (lambda _: doorkeep.llm_client("openai", "m", api_key="hunter2"), "api_key must be a ref"),
        (lambda _: doorkeep.app(""), "title"),
    ],
)
def test_a_bad_argument_is_refused_by_the_call_that_takes_it(app, call, expected):
    with pytest.raises(doorkeep.DoorkeepError, match=expected) as refusal:
        call(app)
    assert "hunter2" not in str(refusal.value)


def test_rules_that_span_settings_wait_for_wsgi_and_nothing_is_touched_before(app, tmp_path):
    exposed = app.bind(host="0.0.0.0").auth("env:UNSET")
    assert exposed.openapi()["info"]["title"] == "Lab"
    assert not (tmp_path / "instance").exists()
    for finish in (exposed.wsgi, exposed.serve):
        with pytest.raises(doorkeep.ConfigError, match="needs TLS"):
            finish()
    assert not any(word in repr(exposed) for word in ("secret-route", "UNSET", "iris"))


def test_an_ingress_and_origins_are_set_from_python(app):
    exposed = app.bind(host="0.0.0.0").hostname("a.example").trusted_proxy("127.0.0.1")
    served = exposed.behind_ingress().origin("https://b.example").wsgi()
    headers = {"Host": "a.example", "Origin": "https://b.example"}
    reply = served.test_client().get("/v1/models", headers=headers)
    assert (reply.status_code, reply.access_control_allow_origin) == (200, "https://b.example")


def test_route_defaults_hold_in_any_order_and_a_routes_own_setting_wins(
    app, iris_file, monkeypatch
):
    monkeypatch.setenv("TOKEN", "t" * 32)
    built = (
        app.limits(max_rows=1024)
        .model("/later", doorkeep.load_classifier(iris_file))
        .model("/own", iris_file, max_rows=2)
        .llm("/generate", doorkeep.llm_client("ollama", "qwen3:4b"))
        .output_limit(max_tokens=300)
        .rate_limit(requests_per_minute=2)
        .auth("env:TOKEN")
    )
    client, headers = built.wsgi().test_client(), bearer("t" * 32)
    *classifiers, llm = client.get("/v1/models", headers=headers).json["data"]
    assert [model["limits"]["max_rows"] for model in classifiers] == [1024, 1024, 2]
    assert llm["limits"]["max_tokens"] == 300
    statuses = [client.post("/later", json=BODY, headers=headers).status_code for _ in range(2)]
    assert statuses == [200, 429]


@pytest.mark.parametrize(
    ("method", "call"),
    [
        ("app", lambda: doorkeep.app(instance=5)),
        ("access", lambda: doorkeep.app().access(database=5)),
        ("model", lambda: doorkeep.app().model("/predict", "")),
        ("model", lambda: doorkeep.app().model("/predict", None)),
    ],
)
def test_an_unfit_path_or_model_is_a_config_error_too(method, call):
    with pytest.raises(doorkeep.ConfigError, match=rf"^{method}\(\): "):
        call()


def test_hooks_that_a_program_adds_to_the_flask_app_run(tmp_path, iris_file):
    app = doorkeep.app(instance=tmp_path).model("/predict", iris_file).allow_anonymous().wsgi()
    ran = []
    app.before_request(lambda: ran.append(flask.request.url_rule.rule))
    app.before_request(lambda: ran.append((flask.request.method, flask.request.headers["Host"])))
    app.after_request(lambda response: ran.append(response.status_code) or response)
    app.teardown_request(lambda _: ran.append("request"))
    app.teardown_appcontext(lambda _: ran.append("context"))
    assert app.test_client().post("/predict", json={"inputs": [[1, 2, 3, 4]]}).json["labels"]
    assert ran == ["/predict", ("POST", "localhost"), 200, "request", "context"]
