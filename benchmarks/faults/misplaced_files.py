"""An SQLite database that is replaced by a backup, or moved away, under a running service."""

import os
import signal
import subprocess
from itertools import product

from benchmarks.faults.checks import await_that, check_sqlite, require
from benchmarks.faults.scenario import Rows, Scenario

_ADVICE = "restore BACKUP --new"


def replaced() -> Rows:
    return [_replace_by_backup(*case) for case in product(("mv", "cp"), (False, True))]


def _replace_by_backup(program: str, after_crash: bool) -> list[object]:
    """What the service acknowledged after the backup is given up on purpose."""
    scenario = Scenario.on_sqlite(f"replaced-{program}")
    database, backup = scenario.folder / "access.sqlite3", scenario.folder / "backup"
    with scenario.serving() as server, scenario.busy(server):
        scenario.await_decision()
        scenario.owner("backup", backup)
        saved = backup.read_bytes()
        scenario.await_decision()
        if after_crash:
            os.killpg(server.pid, signal.SIGKILL)
        subprocess.run([program, backup, database], check=True)
        if not after_crash:
            scenario.await_replies(503, 200)
    for command in (["serve", "--port", "0"], ["access", "list"]):
        require(_ADVICE in scenario.failure(*command), f"`{command[0]}` does not point to restore")
    require(database.read_bytes() == saved, "the backup was written to")
    check_sqlite(database.rename(backup))
    scenario.owner("restore", backup, "--new")
    scenario.forget_what_was_acknowledged()
    with scenario.serving() as server, scenario.busy(server):
        scenario.await_decision()
        scenario.await_replies(200, 50)
    when = "after kill -9" if after_crash else "while serving"
    return [f"SQLite, `{program}` of a backup {when}, then `restore`", *scenario.check()]


def moved_away() -> Rows:
    scenario = Scenario.on_sqlite("lost-file")
    database, away = scenario.folder / "access.sqlite3", scenario.folder / "away"
    with scenario.serving() as server, scenario.busy(server):
        scenario.await_decision()
        database.rename(away)
        scenario.await_replies(503, 50)
        os.kill(server.pid, signal.SIGHUP)
        await_that(lambda: scenario.log().count("Reload failed") == 2, "a reload did not fail")
        scenario.replace_workers(server)
        scenario.await_replies(503, 50)
        require(_ADVICE in scenario.failure("access", "issue", "More"), "`issue` gives no advice")
        require(not database.exists(), "a new store was made")
        away.rename(database)
        scenario.await_replies(200, 50)
    return [["SQLite, moved away over a reload and new workers", *scenario.check()]]
