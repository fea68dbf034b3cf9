"""An SQLite file that is moved or copied over the database never meets the old file's log."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from doorkeep.access.stores.database import StoreUnavailable
from tests.access.harness import Harness
from tests.support.instance import FORM, UNLIMITED, Instance
from tests.support.server import eventually

REFUSAL = "restore BACKUP --new"


def put(how, source, target):
    """In another process, since closing a file here would drop this process's locks on it."""
    subprocess.run([how, source, target], check=True)


def run_sql(file, sql):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def by_backup(harness, file):
    harness.owner("backup", file)


def by_backup_that_was_used(harness, file):
    harness.owner("backup", file)
    harness.owner("--db", file, "group", "set", "lab")
    harness.owner("--db", file, "group", "delete", "lab")


def by_cp_while_stopped(harness, file):
    harness.close()
    put("cp", harness.database, file)
    harness.open()


def by_cp_while_open(harness, file):
    harness.store.maintain()
    put("cp", harness.database, file)


def by_sqlites_backup(harness, file):
    with closing(sqlite3.connect(harness.database)) as live, closing(sqlite3.connect(file)) as copy:
        live.backup(copy)


def by_vacuum_into(harness, file):
    run_sql(harness.database, f"VACUUM INTO '{file}'")


def by_another_instance(harness, file):
    with closing(Harness(file.parent / "other", str(file))) as other:
        other.grant("Saved")


every_copy = pytest.mark.parametrize(
    "save",
    [
        *(by_backup, by_backup_that_was_used, by_cp_while_stopped, by_cp_while_open),
        *(by_sqlites_backup, by_vacuum_into, by_another_instance),
    ],
)
mv_and_cp = pytest.mark.parametrize("how", ["mv", "cp"])


def saved_then_changed(harness, save):
    """A copy that holds one key, after which the store gains more, some of them only in its log."""
    harness.grant("Saved")
    save(harness, file := harness.folder.parent / "copy")
    harness.grant("Later")
    harness.store.maintain()
    return file, harness.grant("Latest")[1]


def crashed_copy(harness):
    """The folder as `kill -9` would leave it."""
    folder = harness.folder.with_name("crashed")
    subprocess.run(["cp", "-r", harness.folder, folder], check=True)
    return Instance(folder)


def assert_restore_brings_back(instance, saved):
    for command in (["list"], ["issue", "More"], ["init"], ["restore", instance.database]):
        assert REFUSAL in instance.run("access", *command).stderr
    # Another program would apply the log, if it were still beside the file.
    assert run_sql(instance.database, "PRAGMA integrity_check") == [("ok",)]
    assert instance.database.read_bytes() == saved
    file = instance.database.rename(instance.folder / "backup")
    instance.owner("restore", file, "--new")
    assert run_sql(instance.database, "PRAGMA integrity_check") == [("ok",)]
    assert run_sql(instance.database, "SELECT app_name FROM applicants") == [("Saved",)]


@every_copy
@mv_and_cp
def test_a_copy_put_over_an_open_store_stays_whole(sqlite_harness, save, how):
    harness = sqlite_harness
    file, key = saved_then_changed(harness, save)
    saved = file.read_bytes()
    put(how, file, harness.database)
    for use in (harness.grant, harness.store.maintain, lambda: harness.call(key)):
        with pytest.raises(StoreUnavailable, match=REFUSAL):
            use()
    harness.close()
    assert_restore_brings_back(harness, saved)


@mv_and_cp
def test_closing_before_the_change_is_noticed_writes_nothing_to_the_new_file(sqlite_harness, how):
    file, _ = saved_then_changed(sqlite_harness, by_cp_while_stopped)
    saved = file.read_bytes()
    put(how, file, sqlite_harness.database)
    sqlite_harness.close()
    assert_restore_brings_back(sqlite_harness, saved)


@pytest.mark.parametrize("is_open", [True, False])
def test_the_earlier_file_can_be_put_back_and_has_its_log_again(sqlite_harness, is_open):
    file, key = saved_then_changed(sqlite_harness, by_backup)
    instance = sqlite_harness if is_open else crashed_copy(sqlite_harness)
    earlier = instance.database.rename(file.with_name("earlier"))
    put("mv", file, instance.database)
    assert REFUSAL in instance.run("access", "list").stderr
    put("mv", earlier, instance.database)
    sqlite_harness.store.maintain()
    assert sqlite_harness.call(key) == "ok"
    assert "Latest" in instance.owner("usage" if is_open else "list")


def test_a_service_on_the_earlier_file_leaves_a_restored_store_alone(sqlite_harness):
    file, _ = saved_then_changed(sqlite_harness, by_backup)
    sqlite_harness.database.unlink()
    sqlite_harness.owner("restore", file, "--new")
    with closing(Harness(sqlite_harness.folder, "access.sqlite3")) as restored:
        restored.grant("New")
        with pytest.raises(StoreUnavailable, match=REFUSAL):
            sqlite_harness.store.maintain()
        sqlite_harness.close()
        assert {row["app_name"] for row in restored.json("list")} == {"Saved", "New"}
        assert restored.call(restored.key()) == "ok"


def test_a_connection_that_is_made_after_a_move_does_not_read_the_new_file(sqlite_harness):
    file, _ = saved_then_changed(sqlite_harness, by_backup)
    put("mv", file, sqlite_harness.database)
    with pytest.raises(StoreUnavailable, match=REFUSAL):
        sqlite_harness.store.read(lambda _: sqlite_harness.rows("SELECT * FROM routes"))


@every_copy
def test_a_copy_put_beside_a_leftover_log_stays_whole(sqlite_harness, save):
    file, _ = saved_then_changed(sqlite_harness, save)
    crashed = crashed_copy(sqlite_harness)
    put("cp", file, crashed.database)
    assert_restore_brings_back(crashed, file.read_bytes())


def test_beside_a_log_without_stamps_the_right_file_opens_and_a_backup_does_not(sqlite_harness):
    """As 0.1.0 leaves it."""
    file, _ = saved_then_changed(sqlite_harness, by_backup)
    crashed = crashed_copy(sqlite_harness)
    (crashed.folder / "access.sqlite3-stamps").unlink()
    intact = Instance(shutil.copytree(crashed.folder, crashed.folder.with_name("intact")))
    assert "Latest" in intact.owner("list")
    put("cp", file, crashed.database)
    assert_restore_brings_back(crashed, file.read_bytes())


def test_a_folder_that_is_copied_whole_after_a_crash_opens_with_everything(sqlite_harness):
    saved_then_changed(sqlite_harness, by_backup)
    assert "Latest" in crashed_copy(sqlite_harness).owner("list")


def test_with_no_log_beside_it_any_copy_is_taken_as_it_is(sqlite_harness):
    file, _ = saved_then_changed(sqlite_harness, by_cp_while_stopped)
    crashed = crashed_copy(sqlite_harness)
    (crashed.folder / "access.sqlite3-wal").unlink()
    sqlite_harness.close()
    for instance in (sqlite_harness, crashed):
        put("cp", file, instance.database)
        instance.issue()
        names = run_sql(instance.database, "SELECT app_name FROM applicants ORDER BY 1")
        assert names == [("Saved",), ("Test",)]


def test_the_empty_log_that_a_read_only_program_leaves_refuses_no_backup(sqlite_harness):
    file, _ = saved_then_changed(sqlite_harness, by_backup)
    sqlite_harness.close()
    with closing(sqlite3.connect(f"file:{sqlite_harness.database}?mode=ro", uri=True)) as reader:
        reader.execute("SELECT * FROM usage").fetchall()
    assert (sqlite_harness.folder / "access.sqlite3-wal").read_bytes() == b""
    put("cp", file, sqlite_harness.database)
    assert [row["app_name"] for row in sqlite_harness.json("list")] == ["Saved"]


def test_without_stamps_a_log_that_was_set_aside_is_applied_to_no_file(sqlite_harness):
    file, _ = saved_then_changed(sqlite_harness, by_cp_while_stopped)
    crashed = crashed_copy(sqlite_harness)
    put("cp", file, crashed.database)
    assert REFUSAL in crashed.run("access", "list").stderr
    (crashed.folder / "access.sqlite3-stamps").unlink()
    assert "Nothing tells whether" in crashed.run("access", "list").stderr
    assert crashed.database.read_bytes() == file.read_bytes()
    (crashed.folder / "access.sqlite3-wal-orphaned").unlink()
    assert "Saved" in crashed.owner("list")


def test_damaged_stamps_come_with_a_way_out_that_loses_nothing(sqlite_harness):
    saved_then_changed(sqlite_harness, by_backup)
    crashed = crashed_copy(sqlite_harness)
    (stamps := crashed.folder / "access.sqlite3-stamps").write_bytes(bytes(1024))
    assert "delete it" in crashed.run("access", "list").stderr
    stamps.unlink()
    assert "Latest" in crashed.owner("list")


@pytest.mark.parametrize("sql", ["VACUUM", "ANALYZE", "DELETE FROM routes"])
def test_another_programs_changes_and_checkpoints_are_no_replacement(sqlite_harness, sql):
    _, key = sqlite_harness.grant()
    for _ in range(2):
        run_sql(sqlite_harness.database, sql)
        run_sql(sqlite_harness.database, "PRAGMA wal_checkpoint(TRUNCATE)")
        sqlite_harness.store.maintain()
        assert sqlite_harness.call(key) == "ok"


@pytest.mark.parametrize(("how", "crash"), [("mv", False), ("cp", False), ("cp", True)])
def test_a_real_service_refuses_to_start_on_the_wrong_log_and_then_serves_the_backup(
    server, tmp_path, how, crash
):
    key = server.key(*UNLIMITED)
    server.owner("backup", file := tmp_path / "backup")
    saved = file.read_bytes()
    later = server.post("/v1/access-requests", json=FORM).json()["api_key"]
    assert server.predict(key).ok
    if crash:
        server.kill()
    put(how, file, server.database)
    if not crash:
        eventually(lambda: server.get("/ready").status_code == 503)
        assert REFUSAL in server.reload()
        assert server.stop() == 0
    assert REFUSAL in server.failure()
    assert server.database.read_bytes() == saved
    server.owner("restore", server.database.rename(file), "--new")
    server.start()
    assert [server.predict(each).status_code for each in (key, later)] == [200, 401]
