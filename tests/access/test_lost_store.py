"""An instance that has had a store makes no new one unasked."""

import re
import shlex
import shutil

import pytest

from tests.access.harness import copy_of_format
from tests.support.instance import UNLIMITED, Instance
from tests.support.server import DOORKEEP, eventually

REFUSAL = "is gone, and none was made in its place"


@pytest.fixture
def lose(request, location, tmp_path):
    """Takes the store away without a trace."""
    if location.startswith("postgresql:"):
        cluster, name = request.getfixturevalue("cluster"), location.rpartition("/")[2]
        return lambda: cluster.administer("DROP SCHEMA doorkeep CASCADE", name)
    return lambda: shutil.rmtree(tmp_path / "store")


def test_no_reload_worker_restart_or_command_replaces_a_lost_store_until_init(
    make_server, location, lose
):
    server = make_server(access={"database": location}).start()
    key = server.key(*UNLIMITED)
    lose()
    assert REFUSAL in server.reload()
    eventually(lambda: server.predict(key).status_code == 503)
    server.workers[0].kill()
    eventually(lambda: server.log.count(REFUSAL) > 1)
    server.kill()
    assert REFUSAL in server.failure()
    for command in (["issue", "App"], ["list"]):
        assert REFUSAL in server.run("access", *command).stderr
    assert "has no keys" in server.owner("init")
    assert server.issue()["status"] == "approved"
    assert "already holds keys" in server.run("access", "init").stderr


def test_a_file_that_is_moved_away_and_back_is_served_again_with_all_its_counts(server, tmp_path):
    issued = server.issue(*UNLIMITED)
    statuses = []

    def call():
        statuses.append(server.predict(issued["api_key"]).status_code)
        return statuses[-1]

    assert call() == 200
    for marker in server.folder.glob("*.marker"):
        marker.unlink()
    server.database.rename(tmp_path / "away")
    eventually(lambda: call() == 503)
    assert REFUSAL in server.reload()
    (tmp_path / "away").rename(server.database)
    eventually(lambda: call() == 200)
    assert f",{statuses.count(200)},0" in server.owner("usage", "--by", "key", "--csv")


def test_a_running_service_remembers_its_store_when_the_whole_instance_is_gone(
    make_server, iris_file
):
    server = make_server()
    server.start([*DOORKEEP, "serve", "--port", 0, "--model", f"/predict={iris_file}"])
    shutil.rmtree(server.folder)
    assert "Reload failed" in server.reload()
    assert not server.database.exists()


@pytest.mark.parametrize("lose", ["delete", "empty"])
def test_a_store_from_before_markers_is_remembered_from_its_first_opening(tmp_path, lose):
    (tmp_path / "old").mkdir()
    copy_of_format(1, tmp_path / "old").rename(tmp_path / "old/access.sqlite3")
    Instance(tmp_path / "old").owner("list")
    instance = Instance((tmp_path / "old").rename(tmp_path / "moved"))
    for file in instance.folder.glob("access.sqlite3*"):
        file.unlink()
    if lose == "empty":
        instance.database.touch()
    assert REFUSAL in instance.run("access", "issue", "App").stderr
    instance.configure({})
    elsewhere = Instance(tmp_path / "elsewhere")
    assert REFUSAL in elsewhere.run("access", "--db", instance.database, "issue", "App").stderr


def test_the_advice_reaches_a_store_that_the_configuration_does_not_name(tmp_path):
    instance, file = Instance(tmp_path / "instance"), tmp_path / "other place.sqlite3"
    issue = ("access", "--db", file, "issue", "App")
    instance.run(*issue)
    file.unlink()
    _, *advice = shlex.split(re.findall("`(.*?)`", instance.run(*issue).stderr)[-1])
    instance.run(*advice)
    assert "App" in instance.owner(*issue[1:])
    assert not instance.database.exists()


def test_a_leftover_log_tells_of_a_store_that_no_marker_does(tmp_path):
    (tmp_path / "access.sqlite3-wal").write_bytes(b"the last commits")
    assert REFUSAL in Instance(tmp_path).run("access", "issue", "App").stderr
    assert (tmp_path / "access.sqlite3-wal").read_bytes() == b"the last commits"


def test_a_store_in_another_place_is_still_made_on_first_use(server, tmp_path):
    old = server.key()
    server.configure({**server.settings, "access": {"database": "second.sqlite3"}})
    assert "Reloaded" in server.reload()
    assert [server.predict(key).status_code for key in (old, server.key())] == [401, 200]
    server.stop()
    server.start([*DOORKEEP, "serve", "--port", 0, "--access-db", tmp_path / "third.sqlite3"])
    assert server.get("/ready").ok
