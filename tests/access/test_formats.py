"""A database from each format, opened whole by today's code."""

import json
import sqlite3
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from doorkeep.access.backup import checksum
from doorkeep.access.quotas.callers import Caller
from doorkeep.access.stores.migrate import known_migrations
from doorkeep.access.stores.opening import open_store
from tests.access.harness import PEER, Harness, at_once, code, copy_of_format
from tests.support.instance import Instance

every_format = pytest.mark.parametrize("version", known_migrations())


def assert_whole(harness, version):
    path = Path(__file__).with_name("fixtures") / f"format-{version}.json"
    expected = json.loads(path.read_text())
    for command, rows in expected["reports"].items():
        for row, found in zip(rows, harness.json(command), strict=True):
            assert found.items() >= row.items()
    harness.clock.now = expected["now"]
    assert {key: harness.call(key) for key in expected["calls"]} == expected["calls"]


@every_format
def test_a_database_of_any_format_opens_with_every_key_and_count(version, tmp_path):
    with closing(Harness(tmp_path, str(copy_of_format(version, tmp_path)))) as harness:
        assert_whole(harness, version)


@every_format
def test_a_backup_of_any_format_restores_to_either_store(version, harness, tmp_path):
    harness.while_stopped("restore", copy_of_format(version, tmp_path))
    assert_whole(harness, version)


def test_a_secret_that_format_1_let_revoke_for_a_week_can_no_longer(tmp_path):
    with closing(Harness(tmp_path, str(copy_of_format(1, tmp_path)))) as harness:
        ((expires_at,),) = harness.rows("SELECT expires_at FROM replaced_keys")
        harness.clock.now = expires_at - 1
        admission = harness.self_service.admit_to_revoke(Caller(PEER, "key", "dk_fixture0"))
        assert code(admission) == "key_replaced"


def test_a_command_upgrades_a_store_in_place_but_not_under_an_earlier_service(
    location, tmp_path, monkeypatch
):
    with monkeypatch.context() as released:
        first = {1: known_migrations()[1]}
        released.setattr("doorkeep.access.stores.migrate.known_migrations", lambda: first)
        old = open_store(location, tmp_path, create=True, wait_seconds=60)
    owner = Instance(tmp_path)
    with closing(old), closing(sqlite3.connect(copy_of_format(1, tmp_path))) as source:
        names = source.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        tables = {name: source.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}
        old.write(lambda each: [each.replace_rows(name, [rows]) for name, rows in tables.items()])
        assert "Stop every service" in owner.run("access", "--db", location, "list").stderr
        assert old.read(old.schema_version) == 1
    assert "Busy" in owner.owner("--db", location, "list")
    with closing(Harness(tmp_path, location)) as harness:
        assert_whole(harness, 1)


def test_looking_into_a_backup_of_format_1_leaves_it_for_the_release_that_made_it(tmp_path):
    file = copy_of_format(1, tmp_path)
    with closing(sqlite3.connect(file)) as backup:
        backup.execute("PRAGMA journal_mode = DELETE")
    checksum.append(file)
    before, look = file.read_bytes(), partial(Instance(tmp_path / "other").owner, "--db", file)
    id = json.loads(look("list", "--json"))[0]["request_id"]
    for command in ("usage", "log", "group list", f"show {id}"):
        look(*command.split())
    look("report", "--out", tmp_path / "report.html")
    assert file.read_bytes() == before


def test_the_limits_that_a_key_of_format_1_was_given_stay_its_own_in_a_group(tmp_path):
    with closing(Harness(tmp_path, str(copy_of_format(1, tmp_path)))) as harness:
        harness.set_group("lab", rpm=77, daily=88, routes="other")
        ids = [row["request_id"] for row in harness.json("list", "--status", "approved")]
        harness.owner("approve", *ids, "--group", "lab")
        members = harness.json("list", "--group", "lab")
    assert {row["app_name"]: (row["rpm"], row["daily"], row["routes"]) for row in members} == {
        "Pingüinos 企鹅": (77, 2, ["predict", "generate"]),
        "Busy": (1, 88, ["other"]),
        "Fresh": (77, 88, ["other"]),
    }


def test_a_worker_waits_for_another_that_is_slow_to_upgrade(location, tmp_path, monkeypatch):
    migrations = known_migrations()
    with closing(open_store(location, tmp_path, create=True, wait_seconds=60)) as store:
        apply = type(store).apply_migration

    def slowly(*arguments):
        time.sleep(1)
        apply(*arguments)

    later = {**migrations, max(migrations) + 1: "CREATE TABLE later (id BIGINT);"}
    monkeypatch.setattr("doorkeep.access.stores.migrate.known_migrations", lambda: later)
    monkeypatch.setattr(type(store), "apply_migration", slowly)
    for store in at_once(
        2, lambda _: open_store(location, tmp_path, create=False, wait_seconds=0.5)
    ):
        with closing(store):
            assert store.read(store.schema_version) == max(later)
