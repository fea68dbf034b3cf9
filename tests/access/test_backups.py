"""backup, restore and copy-to."""

import re
import sqlite3
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from doorkeep.access.backup import transfer
from doorkeep.access.keys import invitations
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.intake import Submission
from doorkeep.access.stores.sqlite.connection import SqliteConnection
from doorkeep.cost import Cost, Price
from tests.access.harness import PEER, Harness, contents

pytestmark = pytest.mark.usefixtures("keys_known_at_once")


def fill(harness):
    """Some rows in every table."""
    id, key = harness.apply("Ünïcode 漢字 \\N", "a\tb@example.com", "Two\nlines, 'quoted' ? %s $1")
    harness.set_group("lab", shared_budget=10**18, shared_tokens=30)
    harness.owner("approve", id, "--group", "lab", "--route", "generate", "--expires", "2999-01-01")
    cost = Cost(0, 30, price=Price(request=10**15))
    harness.settle(harness.admit(key, "generate", cost, budget=100), 24)
    for tokens in (6, 7):
        harness.call(key, "generate", tokens)
    _, code = harness.store.write(lambda each: invitations.create(each, "lab", 2, None))
    harness.intake.apply(PEER, Submission(Applicant("Guest", "guest@example.com"), code, "k" * 20))
    harness.store.write(lambda each: each.execute("INSERT INTO routes VALUES ('generate')"))
    harness.apply(), harness.grant()
    key = harness.self_service.rotate(key)
    assert all(contents(harness.store).values())
    return key


def contents_at(folder, location):
    with closing(Harness(folder, str(location))) as harness:
        return contents(harness.store)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.sqlite3"


def test_a_backup_is_one_private_file_with_everything_in_it(harness, file):
    fill(harness)
    harness.owner("backup", file)
    assert [each.name for each in file.parent.glob("*backup*")] == [file.name]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "add --force" in harness.error("backup", file)
    harness.grant()
    harness.owner("backup", file, "--force")
    assert contents_at(file.parent / "other", file) == contents(harness.store)


def test_a_backup_is_consistent_while_calls_are_being_counted(harness, file):
    _, key = harness.grant(rpm=10**6, daily=10**6)
    harness.call(key)
    done = threading.Event()

    def keep_calling():
        while not done.wait(0.001):
            assert harness.call(key) == "ok"

    with ThreadPoolExecutor(1) as thread:
        calls = thread.submit(keep_calling)
        try:
            harness.owner("backup", file)
        finally:
            done.set()
        calls.result()
    saved = contents_at(file.parent / "other", file)
    assert len(saved["hits"]) == saved["usage"][0][4]


def test_a_damaged_store_does_not_replace_a_good_backup(sqlite_harness, file):
    fill(sqlite_harness)
    sqlite_harness.owner("backup", file)
    good = file.read_bytes()
    sqlite_harness.close()
    sqlite_harness.database.write_bytes(sqlite_harness.database.read_bytes()[:-1024] + bytes(1024))
    assert re.search("damaged|malformed", sqlite_harness.error("backup", file, "--force"))
    assert file.read_bytes() == good


@pytest.mark.parametrize("suffix", ["", "-wal"])
def test_a_backup_never_replaces_the_database(sqlite_harness, suffix):
    assert "itself" in sqlite_harness.error(
        "backup", f"{sqlite_harness.database}{suffix}", "--force"
    )


def test_restoring_undoes_grants_and_nothing_that_stopped_a_key(harness, file):
    ids, keys = {}, {}
    for name in ("revoked", "denied", "rotated", "reissued", "raised"):
        ids[name], keys[name] = harness.grant(rpm=2)
    ids["approved"], keys["approved"] = harness.apply()
    harness.call(keys["raised"])
    harness.owner("backup", file)
    saved = file.read_bytes()
    harness.call(keys["raised"])
    harness.owner("revoke", ids["revoked"])
    harness.owner("deny", ids["denied"])
    harness.owner("approve", ids["raised"], ids["approved"], "--rpm", "99")
    keys["new rotated"] = harness.self_service.rotate(keys["rotated"])
    keys["new reissued"] = harness.json("reissue", ids["reissued"])["api_key"]
    (_, keys["newer"]), (newer, keys["newer revoked"]) = harness.grant(), harness.grant()
    harness.owner("revoke", newer)
    log = harness.json("log")

    output = harness.while_stopped("restore", file)

    assert {name: harness.call(key) for name, key in keys.items()} == {
        **{"revoked": "key_revoked", "denied": "key_denied", "newer revoked": "key_revoked"},
        **{"rotated": "key_replaced", "reissued": "key_replaced", "newer": "unauthorized"},
        **{"new rotated": "ok", "new reissued": "ok"},
        **{"approved": "key_pending", "raised": "rate_limited"},
    }
    assert harness.json("show", ids["raised"])["used"]["requests"] == 2
    assert [entry for entry in harness.json("log") if entry in log] == log
    assert "Still revoked: 1\n" in output
    assert "Secrets that stay replaced: 2\nRemoved, as they are not in the backup: 1\n" in output
    assert file.read_bytes() == saved


def test_restoring_keeps_an_expiry(sqlite_harness, file):
    id, key = sqlite_harness.grant()
    sqlite_harness.owner("backup", file)
    sqlite_harness.store.write(lambda each: each.execute("UPDATE applications SET last_day = 1"))
    sqlite_harness.while_stopped("restore", file)
    assert sqlite_harness.call(key) == "key_expired"
    assert sqlite_harness.json("log", id)[-1]["action"] == "restored"


def test_going_back_and_forth_revives_no_secret_and_no_contact(harness, file):
    harness.owner("backup", blank := file.with_name("blank"))
    id, leaked = harness.apply(contact="ann@example.com")
    harness.owner("approve", id)
    harness.owner("backup", file)
    harness.self_service.rotate(leaked)
    harness.owner("forget", id)
    harness.while_stopped("restore", blank)
    assert harness.json("list") == []
    assert "Contacts that stay erased: 1" in harness.while_stopped("restore", file)
    assert harness.call(leaked) == "key_replaced"
    assert harness.json("show", id)["contact"] == ""
    stored = b"".join(each.read_bytes() for each in file.parent.rglob("access.sqlite3*"))
    assert b"ann@example.com" not in stored
    assert harness.call(harness.json("reissue", id)["api_key"]) == "ok"


def test_an_erased_contact_does_not_return_with_an_application_that_was_away(sqlite_harness, file):
    harness = sqlite_harness
    first, _ = harness.apply(contact="ann@example.com")
    harness.owner("backup", early := file.with_name("early"))
    second, _ = harness.apply(contact="Ann@example.com")
    harness.apply(contact="bob@example.com")
    harness.owner("backup", file)
    harness.while_stopped("restore", early)
    harness.owner("forget", first)
    assert "Contacts that stay erased: 2" in harness.while_stopped("restore", file)
    assert {row["contact"] for row in harness.json("list")} == {"", "bob@example.com"}
    assert [entry["action"] for entry in harness.json("log", second)].count("forgotten") == 1
    assert [entry["action"] for entry in harness.json("log", first)].count("forgotten") == 1


def test_restore_and_copy_to_wait_for_the_service_to_stop(harness, file):
    harness.owner("backup", file)
    _, key = harness.grant()
    for command in (["restore", file], ["copy-to", file.with_name("copy")]):
        assert "is in use. Stop every doorkeep service" in harness.error(*command)
    assert harness.call(key) == "ok"


def test_a_lost_store_is_restored_only_when_asked_to_be_new(sqlite_harness, location, file):
    fill(sqlite_harness)
    sqlite_harness.owner("backup", file)
    assert "restore with --new" in sqlite_harness.error("--db", location, "restore", file)
    sqlite_harness.owner("--db", location, "restore", file, "--new")
    assert contents_at(file.parent / "other", location) == contents(sqlite_harness.store)


def test_a_backup_that_was_used_as_a_database_can_still_be_restored(sqlite_harness, file):
    id, key = sqlite_harness.apply()
    sqlite_harness.owner("backup", file)
    sqlite_harness.owner("--db", file, "approve", id)
    sqlite_harness.while_stopped("restore", file)
    assert sqlite_harness.call(key) == "ok"


def test_a_damaged_store_is_not_overwritten_unasked(sqlite_harness, file):
    sqlite_harness.owner("backup", file)
    sqlite_harness.close()
    sqlite_harness.database.write_bytes(b"rubbish" * 500)
    assert "move it away" in sqlite_harness.error("restore", file)
    assert sqlite_harness.database.read_bytes() == b"rubbish" * 500


def run_sql(sql):
    def alter(file):
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript(sql)

    return alter


def edit(change):
    return lambda file: file.write_bytes(change(file.read_bytes()))


def without_checksum(change):
    """As a copy that was made with other tools."""
    return edit(lambda data: change(data[:-512]))


DAMAGE = {
    "missing": (lambda file: file.unlink(), "There is no file"),
    "empty": (edit(lambda data: b""), "holds no doorkeep data"),
    "text": (edit(lambda data: b"a,b\n1,2\n" * 128), "is no backup"),
    "cut in half": (edit(lambda data: data[:8192]), "damaged"),
    "cut by a little": (without_checksum(lambda data: data[:-9]), "damaged"),
    "one letter changed": (edit(lambda data: data.replace(b"team@", b"tram@")), "damaged"),
    "zeros": (without_checksum(lambda data: data[:-2048] + bytes(1024) + data[-1024:]), "damaged"),
    "an index out of step": (
        without_checksum(lambda data: b"revoked".join(data.rsplit(b"pending", 1))),
        "damaged",
    ),
    "bad text": (without_checksum(lambda data: data.replace(b"team@", b"te\xffm@")), "damaged"),
    "a table gone": (run_sql("DROP TABLE tallies"), "damaged"),
    "foreign": (run_sql("PRAGMA application_id = 7"), "another program's"),
    "newer": (run_sql("PRAGMA user_version = 99"), "Upgrade doorkeep"),
}


@pytest.mark.parametrize(("damage", "reason"), DAMAGE.values(), ids=DAMAGE)
def test_a_bad_backup_is_refused_by_name_and_changes_nothing(sqlite_harness, file, damage, reason):
    fill(sqlite_harness)
    sqlite_harness.owner("backup", file)
    sqlite_harness.close()
    before = sqlite_harness.database.read_bytes()
    damage(file)
    message = sqlite_harness.error("restore", file)
    assert str(file) in message
    assert reason in message
    assert "m@example" not in message
    assert sqlite_harness.database.read_bytes() == before


def test_copy_to_moves_every_key_and_count_there_and_back(sqlite_harness, location, file):
    key = fill(sqlite_harness)
    everything = contents(sqlite_harness.store)
    assert "Copied 4 applications" in sqlite_harness.while_stopped("copy-to", location)
    sqlite_harness.owner("--db", location, "copy-to", file)
    assert contents_at(file.parent / "back", file) == everything
    with closing(Harness(file.parent / "moved", location)) as moved:
        assert moved.call(key, "generate", 1) == "token_budget_exceeded"
        assert moved.admit(key, "generate").states[0].in_window == 3
    sqlite_harness.close()
    assert "already holds keys" in sqlite_harness.error("copy-to", location)


def test_a_copy_that_reads_back_differently_is_not_kept(sqlite_harness, file, monkeypatch):
    fill(sqlite_harness)
    sqlite_harness.close()
    honest = SqliteConnection.replace_rows

    def lossy(connection, table, batches):
        honest(connection, table, batches)
        connection.execute("UPDATE usage SET tokens = 0")

    monkeypatch.setattr(SqliteConnection, "replace_rows", lossy)
    assert "usage read back differently" in sqlite_harness.error("copy-to", file)
    assert contents_at(file.parent / "copy", file) == {table: [] for table in transfer.TABLES}
