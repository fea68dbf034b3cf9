"""No checkpoint can meet a writer that starts the log over, which is SQLite's WAL-reset bug."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from doorkeep.access.keys import decisions
from doorkeep.access.stores.sqlite import pool, write_ahead_log


def can_start_the_log_over(file):
    """Whether a writer can have all of the log copied, after which its next commit restarts it."""
    with closing(sqlite3.connect(file, timeout=0, isolation_level=None)) as other:
        try:
            other.execute("INSERT INTO routes VALUES (hex(randomblob(8)))")
        except sqlite3.OperationalError:
            return False
        _, pages, copied = other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        return copied == pages


def test_the_log_cannot_start_over_during_any_checkpoint(sqlite_harness, monkeypatch):
    harness, connect, seen, automatic = sqlite_harness, pool.connect, [], set()

    def watched(*arguments, **options):
        def before(sql):
            # Only once for TRUNCATE, which is repeated until no write comes in between.
            if "wal_checkpoint" in sql and not ("TRUNCATE" in sql and sql in dict(seen)):
                seen.append((sql, can_start_the_log_over(harness.database)))
            elif "autocheckpoint" in sql:
                automatic.add(sql)

        connection = connect(*arguments, **options)
        connection.set_trace_callback(before)
        return connection

    harness.close()
    monkeypatch.setattr(pool, "connect", watched)
    monkeypatch.setattr(write_ahead_log, "MAX_LOG_PAGES", 0)
    harness.open()
    id, _ = harness.apply()
    harness.store.maintain()
    harness.owner("forget", id)
    assert can_start_the_log_over(harness.database)
    assert set(seen) == {(f"PRAGMA wal_checkpoint({m})", False) for m in ("PASSIVE", "TRUNCATE")}
    assert automatic == {"PRAGMA wal_autocheckpoint = 0"}


def test_under_constant_writes_the_log_starts_over_and_can_be_emptied(sqlite_harness, monkeypatch):
    monkeypatch.setattr(write_ahead_log, "MAX_LOG_PAGES", 20)
    harness, done = sqlite_harness, threading.Event()
    (_, key), (id, _) = harness.grant(rpm=10**9, daily=10**9), harness.apply(contact="ann@a.test")
    log = harness.folder / "access.sqlite3-wal"

    def keep_calling():
        calls = 0
        while not done.is_set():
            calls += harness.call(key) == "ok"
        return calls

    with ThreadPoolExecutor(1) as thread:
        calls, salts = thread.submit(keep_calling), set()
        try:
            while len(salts) < 4 and not calls.done():
                harness.store.maintain()
                salts.add(log.read_bytes()[16:24])
            decisions.forget(harness.store, id)
        finally:
            done.set()
    assert harness.rows("SELECT requests FROM usage") == [(calls.result(),)]
    assert b"ann@a.test" not in log.read_bytes()
    assert harness.rows("PRAGMA integrity_check") == [("ok",)]


def test_an_idle_store_is_not_written_to(sqlite_harness):
    sqlite_harness.grant()
    sqlite_harness.store.maintain()
    log = sqlite_harness.folder / "access.sqlite3-wal"
    before = log.read_bytes()
    sqlite_harness.store.maintain()
    sqlite_harness.owner("list")
    assert log.read_bytes() == before
