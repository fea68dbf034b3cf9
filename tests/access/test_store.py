"""Opening a store: migrations, and places that hold none."""

import sqlite3
import stat
from contextlib import closing

import pytest

from doorkeep.access.backup import transfer
from doorkeep.access.stores import migrate
from doorkeep.access.stores.database import StoreInUse, StoreUnavailable
from doorkeep.access.stores.opening import open_store
from doorkeep.errors import DoorkeepError
from tests.access.harness import at_once, contents
from tests.support.instance import Instance

NEWEST = max(migrate.known_migrations())


def opened(location, folder, create=True, **options):
    return closing(open_store(location, folder, create=create, wait_seconds=60, **options))


def with_migration(monkeypatch, sql):
    known = {**migrate.known_migrations(), NEWEST + 1: sql}
    monkeypatch.setattr(migrate, "known_migrations", lambda: known)


def test_workers_that_start_together_on_a_blank_store_migrate_it_once(location, tmp_path):
    def start(_):
        with opened(location, tmp_path) as store:
            return store.read(store.schema_version), contents(store)

    assert at_once(6, start) == [(NEWEST, {table: [] for table in transfer.TABLES})] * 6


def test_a_later_migration_keeps_the_data_and_older_code_then_refuses_the_store(
    harness, monkeypatch
):
    harness.grant()
    before = contents(harness.store)
    with monkeypatch.context() as patch:
        with_migration(patch, "CREATE TABLE notes (\n    note TEXT NOT NULL\n);\n")
        with opened(harness.location, harness.folder) as store:
            assert contents(store) == before
            assert harness.rows("SELECT * FROM notes") == []
    assert f"has format {NEWEST + 1}" in harness.error("list")
    assert "Upgrade doorkeep" in harness.error("issue", "More")


def test_a_migration_that_fails_halfway_changes_nothing(harness, monkeypatch):
    with_migration(monkeypatch, "DROP TABLE routes;\nDROP TABLE missing;\n")
    with pytest.raises(StoreUnavailable, match="missing"):
        opened(harness.location, harness.folder)
    assert harness.rows("SELECT * FROM routes") == []
    assert harness.store.read(harness.store.schema_version) == NEWEST


def test_a_store_opens_exclusively_only_when_nobody_else_has_it_open(harness):
    for _ in range(2):
        with pytest.raises(StoreInUse):
            opened(harness.location, harness.folder, exclusive=True)
        harness.store.maintain()
    harness.close()
    with opened(harness.location, harness.folder, exclusive=True), pytest.raises(StoreUnavailable):
        open_store(harness.location, harness.folder, create=False, wait_seconds=0.1)
    harness.open()


def test_the_list_of_tables_to_copy_is_the_whole_schema(sqlite_harness):
    tables = sqlite_harness.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
    assert {name for (name,) in tables} == set(transfer.TABLES)


@pytest.mark.parametrize(
    "command", ["list", "show a", "review", "approve a", "reissue a", "usage", "log", "forget a"]
)
def test_a_wrong_path_is_an_error_and_creates_nothing(tmp_path, command):
    result = Instance(tmp_path / "instance").run("access", "--db", tmp_path / "x", *command.split())
    assert result.exit_code == 1
    assert "There is no database at" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_another_programs_file_is_refused_and_left_as_it_was(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE things (name)")
    (tmp_path / "notes.txt").write_text("Not a database. " * 20)
    for name, reason in [("other.db", "another program's"), ("notes.txt", "not a database")]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(DoorkeepError, match=reason):
            opened(name, tmp_path)
        assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize(
    "location",
    [
        "mysql://me:hunter2@127.0.0.1/keys",
        "postgresql+psycopg://me:hunter2@127.0.0.1/keys",
        "postgresql:/me:hunter2@127.0.0.1/keys",
        "host=127.0.0.1 password=hunter2",
        "sqlite:///hunter2.db",
    ],
)
def test_an_unknown_kind_of_address_is_an_error_that_does_not_repeat_it(tmp_path, location):
    result = Instance(tmp_path / "instance").run("access", "--db", location, "issue", "App")
    assert "must be an SQLite file's path, or a URL such as postgresql://" in result.stderr
    assert "hunter2" not in result.output
    assert list(tmp_path.iterdir()) == []


def test_the_files_are_private_and_hold_no_key(sqlite_harness):
    _, key = sqlite_harness.grant()
    newer = sqlite_harness.self_service.rotate(key)
    files = list(sqlite_harness.folder.glob("access.sqlite3*"))
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o600] * 4
    assert not any(each.encode() in file.read_bytes() for each in (key, newer) for file in files)
