import pytest

from doorkeep.config.secrets import read_secret, read_token
from doorkeep.errors import ConfigError


def test_a_stored_secret_is_private_never_printed_and_not_replaced_unasked(make_instance):
    instance = make_instance()
    outputs = [
        instance.run("secrets", "set", "lab", input="hunter2\n").output,
        instance.run("secrets", "set", "lab", input="other").output,
        instance.run("secrets", "list").output,
    ]
    assert "--force" in outputs[1]
    assert outputs[2] == "lab\n"
    assert "hunter2" not in "".join(outputs)
    assert read_secret("stored:lab", instance.folder, "setting") == "hunter2"
    assert (instance.folder / "secrets/lab").stat().st_mode & 0o777 == 0o600
    assert [instance.run("secrets", "delete", "lab").exit_code for _ in range(2)] == [0, 1]


@pytest.mark.parametrize(
    ("name", "value"),
    [("../up", "x"), ("a", ""), ("a", "two\nlines"), ("a", b"\xff"), ("a", "x" * 99_999)],
)
def test_a_bad_name_or_value_stores_nothing(make_instance, name, value):
    instance = make_instance()
    assert instance.run("secrets", "set", name, input=value).exit_code == 1
    assert [path.name for path in instance.folder.rglob("*")] == ["doorkeep.toml"]


def test_a_file_saved_on_windows_gives_the_same_secret(tmp_path):
    (tmp_path / "token.txt").write_bytes("hunter2\r\n".encode("utf-8-sig"))
    assert read_secret("file:token.txt", tmp_path, "setting") == "hunter2"


@pytest.mark.parametrize("token", ["t" * 31, "t" * 2049, "t" * 16 + " " + "t" * 16, "é" * 32, " "])
def test_an_unfit_token_is_refused_without_being_shown(tmp_path, monkeypatch, token):
    monkeypatch.setenv("TOKEN", token)
    with pytest.raises(ConfigError, match=r"access\.token: the secret env:TOKEN") as refusal:
        read_token("env:TOKEN", tmp_path, "access.token")
    assert "ttt" not in str(refusal.value)
