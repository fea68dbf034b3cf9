import errno
import os
import shlex
import socket
import ssl
import subprocess
import sys

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

import doorkeep
from doorkeep.config.loading import load_config
from doorkeep.server.tls import server_context
from tests.support.instance import FORM
from tests.support.raw import add_tls, connect
from tests.support.server import CHECKOUT, DOORKEEP, GUNICORN


def test_the_demo_can_run_twice_and_the_commands_it_prints_work(make_server):
    server = make_server()
    for _ in range(2):
        server.start([*DOORKEEP, "demo", "--port", 0])
        curl = shlex.split(server.await_log(r"curl .*\n")[0])
        assert b'"labels":["virginica"]' in subprocess.check_output([*curl, "-s"])
        applied = server.post("/v1/access-requests", json=FORM).json()
        *approve, _ = shlex.split(server.await_log("Approve one: +(.*)")[1])
        subprocess.run([*approve, applied["request_id"]], cwd="/", check=True)
        assert server.predict(applied["api_key"]).ok
        assert server.stop() == 0


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-9], lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]],
    ids=["truncated", "altered"],
)
def test_a_damaged_checkpoint_stops_the_start_with_one_message(make_server, iris_file, damage):
    routes = [{"path": "/predict", "checkpoint": "damaged.safetensors"}]
    server = make_server(classifier=routes, server={"workers": 3})
    (server.folder / "damaged.safetensors").write_bytes(damage(iris_file.read_bytes()))
    for command in (None, [*GUNICORN, "-b", "127.0.0.1:0"]):
        (message,) = server.failure(command, cwd=CHECKOUT).splitlines()
        assert message.startswith("Error: ")
        assert "damaged.safetensors" in message


def test_a_missing_secret_stops_the_start(make_server):
    output = make_server(access={"token": "stored:lab"}).failure()
    assert "access.token" in output
    assert "doorkeep secrets set lab" in output


def test_a_folder_is_not_taken_for_a_database(make_instance, tmp_path):
    assert "is a folder" in make_instance().run("access", "--db", tmp_path, "issue", "App").stderr


def test_a_full_disk_under_the_output_is_one_plain_message(make_instance, monkeypatch):
    def fail(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    instance = make_instance()
    monkeypatch.setattr("doorkeep.cli.check.click.echo", fail)
    assert instance.run("check").stderr == "Error: The system refused: No space left on device.\n"


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has only UTF-8 file names")
def test_a_path_that_is_not_utf_8_works_or_is_refused_by_name(make_server, iris_file):
    server, name = make_server(), os.fsdecode(b"caf\xe9")
    output = server.failure([*DOORKEEP, "--instance", name, "demo", "--port", 0])
    assert "caf\N{REPLACEMENT CHARACTER}, is not UTF-8. Rename it" in output

    (checkpoint := server.folder / name).write_bytes(iris_file.read_bytes())
    server.start([*DOORKEEP, "serve", "--port", 0, "--model", f"/predict={checkpoint}"])
    server.workers[0].kill()
    assert server.predict(server.key()).ok
    assert "caf\\udce9.backup" in server.run("access", "backup", f"{checkpoint}.backup").output


def test_a_port_in_use_is_one_plain_message(make_server):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        output = make_server().failure([*DOORKEEP, "serve", "--port", taken.getsockname()[1]])
    assert output.startswith("Error: Cannot listen on 127.0.0.1:")
    assert output.count("\n") == 1


@pytest.mark.parametrize(
    ("flags", "tls", "expected"),
    [
        (["-b", "0.0.0.0:0"], False, "needs TLS"),
        (["-b", "127.0.0.1:0", "-b", "[::]:0"], True, "needs server.hostnames"),
        (["-b", "unix:doorkeep.sock"], False, "Bind to an IP address"),
        (["-k", "gthread"], False, "its own worker"),
        (["--reuse-port"], False, "Leave out --reuse-port"),
        (["--certfile", "chain.pem"], False, "server.certificate"),
        (
            ["-c", "python:doorkeep.errors", "-b", "127.0.0.1:0"],
            False,
            "needs its gunicorn.conf.py",
        ),
    ],
)
def test_gunicorns_flags_cannot_get_round_the_rules(make_server, flags, tls, expected):
    server = add_tls(make_server()) if tls else make_server()
    assert expected in server.failure([*GUNICORN, *flags], cwd=CHECKOUT)


def test_an_app_that_gunicorn_cannot_find_stops_the_start(make_server):
    command = [sys.executable, "-m", "gunicorn", "wsgi:typo", "-b", "127.0.0.1:0", "-w", 3]
    assert "'typo'" in make_server().failure(command, cwd=CHECKOUT)


def test_native_windows_is_told_to_use_wsl(make_instance, monkeypatch):
    instance = make_instance()
    instance.run("check")
    monkeypatch.setattr("doorkeep.server.foreground.sys", type("sys", (), {"platform": "win32"}))
    assert "WSL" in instance.run("serve").output


def test_ipv6_loopback_is_served(make_server):
    server = make_server(server={"host": "::1"}).start()
    assert server.url.startswith("http://[::1]:")
    assert server.predict(server.key()).ok


def encrypt(path):
    key = serialization.load_pem_private_key(path.read_bytes(), None)
    secrecy = serialization.BestAvailableEncryption(b"passphrase")
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    path.write_bytes(key.private_bytes(*formats, secrecy))


def replace_with(make):
    def change(path):
        make(path, path.rename(path.with_suffix(".real")))

    return change


@pytest.mark.parametrize(
    ("name", "change", "expected"),
    [
        ("key.pem", lambda path: path.chmod(0o640), "chmod 600"),
        ("key.pem", encrypt, "is encrypted"),
        ("key.pem", lambda path: path.unlink(), "cannot read"),
        ("key.pem", replace_with(lambda path, real: path.symlink_to(real)), "is a symlink"),
        ("key.pem", lambda path: trustme.CA().private_key_pem.write_to_path(path), "own key"),
        ("chain.pem", replace_with(lambda path, real: path.symlink_to(real)), "is a symlink"),
        ("chain.pem", replace_with(lambda path, _: os.mkfifo(path)), "regular file"),
        ("chain.pem", lambda path: path.write_text(""), "1 to 65536 bytes"),
        ("chain.pem", lambda path: path.write_text("x" * 65_537), "1 to 65536 bytes"),
        ("chain.pem", lambda path: path.write_text("not a certificate"), "must be PEM"),
    ],
)
def test_an_unfit_tls_file_is_refused_by_name(make_instance, name, change, expected):
    instance = add_tls(make_instance())
    change(instance.folder / name)
    with pytest.raises(doorkeep.ConfigError, match=expected) as refusal:
        server_context(load_config(instance.folder))
    assert name in str(refusal.value)


def test_another_users_key_is_refused(make_instance, monkeypatch):
    instance = add_tls(make_instance())
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(doorkeep.ConfigError, match="must belong to the user"):
        server_context(load_config(instance.folder))


def test_the_file_that_was_checked_is_the_one_that_is_loaded(make_instance, monkeypatch):
    instance = add_tls(make_instance())
    load = ssl.SSLContext.load_cert_chain

    def swap_then_load(*arguments, **options):
        for name in ("chain.pem", "key.pem"):
            (instance.folder / name).unlink()
            (instance.folder / name).write_text("swapped")
        load(*arguments, **options)

    monkeypatch.setattr(ssl.SSLContext, "load_cert_chain", swap_then_load)
    assert server_context(load_config(instance.folder)) is not None


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tls_is_1_2_or_newer_with_aead_suites(make_server):
    server = add_tls(make_server()).start()
    assert doorkeep.tls_available()
    assert server.url.startswith("https://")
    assert server.predict(server.key()).ok

    def handshake(version, ciphers):
        context = ssl.create_default_context(cafile=server.verify)
        context.minimum_version = context.maximum_version = version
        context.set_ciphers(f"{ciphers}:@SECLEVEL=0")
        context.wrap_socket(connect(server, handshake=False), server_hostname="localhost").close()

    handshake(ssl.TLSVersion.TLSv1_2, "ECDHE+AESGCM")
    for version, ciphers in [
        (ssl.TLSVersion.TLSv1_2, "ALL:!AESGCM:!CHACHA20"),
        (ssl.TLSVersion.TLSv1_1, "ALL"),
    ]:
        with pytest.raises((ssl.SSLError, ConnectionError)):
            handshake(version, ciphers)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "doorkeep", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "serve" in result.stdout
    for heavy in ("numpy", "flask", "requests", "msgspec", "rich"):
        assert heavy not in result.stderr
