"""What must hold, and each database's own check of its files."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from tests.support.postgres import Cluster


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise SystemExit(f"FAILED: {complaint}")


def await_that(condition: Callable[[], bool], complaint: str) -> None:
    give_up_at = time.monotonic() + 120
    while not condition():
        require(time.monotonic() < give_up_at, complaint)
        time.sleep(0.01)


def check_sqlite(path: Path) -> None:
    with closing(sqlite3.connect(path, timeout=60)) as database:
        verdict = database.execute("PRAGMA integrity_check").fetchall()
    require(verdict == [("ok",)], f"the file is damaged: {verdict}")


def check_postgres(cluster: Cluster, url: str) -> None:
    """amcheck raises on a damaged index, and lists damaged rows."""
    name = url.rpartition("/")[2]
    ours = "relnamespace = 'doorkeep'::regnamespace AND relkind"
    cluster.administer("CREATE EXTENSION IF NOT EXISTS amcheck", name)
    cluster.administer(f"SELECT bt_index_check(oid, true) FROM pg_class WHERE {ours} = 'i'", name)
    tables = f"(SELECT oid FROM pg_class WHERE {ours} = 'r') AS t"
    damage = cluster.administer(f"SELECT msg FROM {tables}, verify_heapam(t.oid)", name)
    require(not damage, f"a table is damaged: {damage}")
