import json
import re
import sysconfig

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.config.instance import find_instance
from doorkeep.config.loading import load_config, make_config
from doorkeep.config.service import Access, Limits, Server
from doorkeep.errors import ConfigError
from tests.support.instance import Instance
from tests.support.server import CHECKOUT

INGRESS = {"behind_ingress": True, "trusted_proxies": ["10.0.0.1"]}
TLS = {"certificate": "chain.pem", "private_key": "key.pem"}


def routes(*paths):
    return [{"path": path, "checkpoint": "m.safetensors"} for path in paths]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (
            {"tittle": "x"},
            "the top level has the unknown key 'tittle'; it takes only title, currency",
        ),
        ({"instance": "/x"}, "--instance"),
        ({"title": "é" * 65}, "title must be one line of 1 to 128 UTF-8 bytes"),
        ({"server": 1}, "server must be a table"),
        ({"server": {"port": "80"}}, "server.port must be a whole number from 0 to 65535"),
        ({"server": {"host": "lab.example"}}, "server.host must be an IP address"),
        ({"server": {"hostnames": ["a", "*.example"]}}, "server.hostnames[1] must be one exact"),
        ({"server": {"hostnames": ["a.example:443"]}}, "server.hostnames[0]"),
        ({"server": {"hostnames": list("abcdefghi")}}, "at most 8 items"),
        ({"server": {"trusted_proxies": ["proxy"]}}, "server.trusted_proxies[0] must be an IP"),
        ({"server": {"trusted_proxies": ["0.0.0.0/0"]}}, "choose its own address"),
        ({"server": {"certificate": "c.pem"}}, "set both or neither"),
        ({"server": {"host": "192.0.2.1"}}, "needs TLS"),
        ({"server": {"behind_ingress": True}}, "behind_ingress serves only trusted_proxies"),
        ({"server": {"host": "::", **INGRESS}}, "needs server.hostnames"),
        ({"server": INGRESS, "access": {"allow_anonymous": True}}, "cannot be combined"),
        *(
            ({"server": {"origins": [each]}}, "server.origins[0] must be one exact")
            for each in ("*", "null", "a.example", "https://*.example", "https://a.example/app")
        ),
        ({"server": {"host": "::", **TLS}}, "needs server.hostnames"),
        ({"server": {"host": "192.0.2.1", **TLS}, "access": {"allow_anonymous": True}}, "be off"),
        ({"server": {"hostnames": ["a"]}, "access": {"allow_anonymous": True}}, "server.hostnames"),
        ({"server": {"trusted_proxies": ["::1"]}, "access": {"allow_anonymous": True}}, "proxies"),
        ({"access": {"token": "hunter2" * 5}}, "access.token must be a reference to a secret"),
        ({"access": {"database": "mysql://a:hunter2@b/c"}}, "access.database must be a file"),
        ({"limits": {"timeout_ms": 600_001}}, "limits.timeout_ms must be a whole number from 1"),
        ({"classifier": []}, "No model is configured"),
        ({"classifier": [{"path": "/a"}]}, "classifier[0].checkpoint is required"),
        ({"classifier": routes("predict")}, "classifier[0].path must be a path such as"),
        ({"classifier": routes("/a\n")}, "classifier[0].path must be a path such as"),
        ({"classifier": routes("/v1/models")}, "belongs to the service itself"),
        ({"classifier": routes("/a/x", "/b/x")}, "both named x"),
        ({"classifier": routes(*(f"/m{n}" for n in range(257)))}, "more than 256"),
        ({"classifier": routes("/a")}, "m.safetensors"),
    ],
)
def test_check_names_the_place_and_the_rule(make_instance, settings, expected):
    result = make_instance(**settings).run("check")
    assert result.exit_code == 1
    assert expected in result.stderr
    assert "hunter2" not in result.stderr


def test_a_wrong_example_is_refused(make_instance, iris_file):
    route = {"path": "/a", "checkpoint": str(iris_file), "example": {"inputs": [[1]]}}
    assert "inputs[0] must be" in make_instance(classifier=[route]).run("check").stderr


@pytest.mark.parametrize(
    ("content", "expected"),
    [(b"title = ", "not valid TOML"), ('title = "é"'.encode("utf-16"), "Save it as UTF-8")],
)
def test_an_unreadable_file_is_named(tmp_path, content, expected):
    (tmp_path / "doorkeep.toml").write_bytes(content)
    with pytest.raises(ConfigError, match=expected):
        load_config(tmp_path)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "doorkeep.toml").write_bytes(
        'title = "é"\r\n[server]\r\nport = 9\r\n'.encode("utf-8-sig")
    )
    assert load_config(tmp_path) == make_config({"title": "é", "server": {"port": 9}}, tmp_path)


def test_flags_override_the_file_and_start_from_the_current_folder(
    make_instance, iris_file, monkeypatch
):
    route = {"path": "/predict", "checkpoint": "gone.safetensors", "max_rows": 7}
    instance = make_instance(classifier=[route])
    monkeypatch.chdir(iris_file.parent)
    result = instance.run("openapi", "--model", f"/predict={iris_file.name}", "--allow-anonymous")
    operation = json.loads(result.stdout)["paths"]["/predict"]["post"]
    assert "1 to 7 rows" in operation["description"]
    assert {} in operation["security"]
    assert "PATH=FILE" in instance.run("check", "--model", "iris.safetensors").stderr


def test_a_title_may_hold_joiners_but_no_control_character(tmp_path):
    assert make_config({"title": "Art \U0001f469\u200d\U0001f3a8"}, tmp_path).title.startswith(
        "Art"
    )
    for title in ("a\nb", "\x1b[2J", "\ud800"):
        with pytest.raises(ConfigError, match="title"):
            make_config({"title": title}, tmp_path)


def test_init_writes_a_file_that_is_valid_once_uncommented_and_replaces_none(tmp_path):
    instance = Instance(tmp_path / "new")
    assert instance.run("init").exit_code == 0
    assert "No model is configured" in instance.run("check").stderr
    file = instance.folder / "doorkeep.toml"
    file.write_text(edited := re.sub(r"(?m)^# (?=\[|\w+ = )", "", file.read_text()))
    config = load_config(instance.folder)
    assert [len(config.classifier), len(config.text), len(config.llm)] == [1, 1, 2]
    assert min(route.max_tokens for route in config.llm) >= 4096
    assert "--force" in instance.run("init").stderr
    assert file.read_text() == edited


def test_a_service_takes_256_routes(make_site):
    llm = {"provider": "ollama", "model": "m", "base_url": "http://127.0.0.1:9"}
    site = make_site(llm=[{"path": f"/m{number}", **llm} for number in range(256)])
    assert len(site.get("/v1/models").json["data"]) == 256
    assert "/m255" in site.get("/openapi.json").json["paths"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["check", "--model", "/p=~no-such-user/m"], "no checkpoint file at"),
        (["--instance", "~no-such-user/i", "check"], "No model is configured"),
        (["--instance", "loop", "check"], "Cannot read"),
        (["--instance", "x" * 300, "check"], "Cannot read"),
        (["--instance", "x" * 300, "secrets", "list"], "Cannot use"),
    ],
)
def test_a_path_that_leads_nowhere_is_one_plain_message(
    make_instance, monkeypatch, tmp_path, arguments, expected
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    result = make_instance().run(*arguments)
    assert result.exit_code == 1
    assert expected in result.output


def test_the_instance_is_never_among_installed_packages():
    with pytest.raises(ConfigError, match="installed packages"):
        find_instance(f"{sysconfig.get_path('purelib')}/instance")


_NAMES = [
    (table.__name__.lower(), name)
    for table in (Server, Access, Limits)
    for name in table.__struct_fields__
]
_SCALARS = st.booleans() | st.integers() | st.floats() | st.text() | st.dates()


@given(st.sampled_from(_NAMES), _SCALARS | st.lists(_SCALARS, max_size=2))
def test_any_value_is_taken_or_refused_by_the_name_of_its_table(place, value):
    table, name = place
    try:
        outcome = getattr(getattr(make_config({table: {name: value}}, CHECKOUT), table), name)
    except ConfigError as error:
        outcome = error
    if isinstance(outcome, ConfigError):
        assert str(outcome).startswith(f"{table}.")
    else:
        assert outcome == (tuple(value) if isinstance(value, list) else value)
