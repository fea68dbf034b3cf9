"""kill -9 under load on both stores, and a full disk under SQLite.

After each fault the store must be sound, hold every acknowledged application and decision, and
have recorded no fewer requests than callers saw answered. Exits non-zero if it does not.
"""

import json
import os
import random
import signal
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import click
import psutil
import requests

from benchmarks import harness
from benchmarks.harness import Request, Server
from tests.support.postgres import Cluster, running_cluster

TRIALS = ("sqlite", "postgres", "full-disk")
ROW = b'{"inputs": [[6.7, 3.0, 5.2, 2.3]]}'
FORM = b'{"app_name": "Faults", "contact": "team@example.com"}'
SCARCE = 200
SETTINGS = """
[access]
database = "{database}"
applications_per_hour = 1000000
applications_per_day = 1000000
[limits]
peer_posts_per_minute = 1000000
peer_posts_per_day = 1000000
[[classifier]]
path = "/predict"
checkpoint = "iris.safetensors"
"""


class Scenario:
    """Callers, applicants and an owner, who remember what they were told."""

    def __init__(self, name: str, database: str, check_store: Callable[[], None]) -> None:
        self.folder = harness.scratch(f"faults/{name}")
        self._check_store = check_store
        self._program = [str(harness.DOORKEEP), "--instance", str(self.folder)]
        (self.folder / "doorkeep.toml").write_text(SETTINGS.format(database=database))
        self._run("train", "iris", "--hidden", "8", "--out", self.folder / "iris.safetensors")
        self._keys = {
            daily: self.ask("issue", "Caller", "--rpm", "1000000", "--daily", str(daily))
            for daily in (10**9, SCARCE)
        }
        # Appended to by many threads: (the key's daily limit or None for an applicant, status).
        self.replies: list[tuple[int | None, int]] = []
        self._applied: list[str] = []
        self._undecided: list[str] = []
        self._decided: dict[str, str] = {}
        self._command: subprocess.Popen[bytes] | None = None

    def ask(self, *arguments: str) -> Any:
        return json.loads(self._run("access", *arguments, "--json"))

    def serving(self) -> AbstractContextManager[Server]:
        return harness.doorkeep_server(self.folder, "--workers", "2")

    @contextmanager
    def busy(self, server: Server) -> Iterator[None]:
        done = threading.Event()

        def repeat(act: Callable[[], None]) -> None:
            while not done.wait(0.001):
                with suppress(requests.RequestException):
                    act()

        acts = [lambda: self._call(server, 10**9)] * 4 + [lambda: self._call(server, SCARCE)]
        acts += [lambda: self._apply(server), self._decide]
        with ThreadPoolExecutor(len(acts)) as threads:
            running = [threads.submit(repeat, act) for act in acts]
            try:
                yield
            finally:
                done.set()
            for each in running:
                each.result()

    def kill_owner_command(self) -> None:
        if self._command:
            self._command.kill()

    def await_replies(self, status: int, count: int) -> None:
        start = len(self.replies)
        await_that(
            lambda: sum(got == status for _, got in self.replies[start:]) >= count,
            f"callers got no {count} replies of {status}",
        )

    def await_decision(self) -> None:
        before = len(self._decided)
        await_that(lambda: len(self._decided) > before, "the owner could decide nothing")

    def check(self) -> list[int]:
        """The figures for the report."""
        self._check_store()
        stored = {row["request_id"]: row["status"] for row in self.ask("list")}
        require(stored.keys() >= set(self._applied), "an acknowledged application is gone")
        require(stored.items() >= self._decided.items(), "an acknowledged decision is gone")
        replies, answered, recorded = Counter(self.replies), 0, 0
        require({status for _, status in replies} <= {200, 201, 429, 503}, f"odd replies {replies}")
        for daily, issued in self._keys.items():
            days = [row["requests"] for row in self.ask("usage", issued["request_id"])]
            require(sum(days) >= replies[daily, 200], "a call was served and not counted")
            require(max(days, default=0) <= daily, "a key passed its daily limit")
            answered, recorded = answered + replies[daily, 200], recorded + sum(days)
        refused = sum(count for (_, status), count in replies.items() if status == 503)
        return [answered, recorded, refused, len(self._applied), len(self._decided)]

    def _run(self, *arguments: str | Path) -> bytes:
        return subprocess.run(
            [*self._program, *arguments], check=True, stdout=subprocess.PIPE
        ).stdout

    def _call(self, server: Server, daily: int) -> None:
        reply = Request(f"{server.url}/predict", ROW, self._keys[daily]["api_key"]).send()
        self.replies.append((daily, reply.status_code))

    def _apply(self, server: Server) -> None:
        reply = Request(f"{server.url}/v1/access-requests", FORM).send()
        self.replies.append((None, reply.status_code))
        if reply.status_code == 201:
            self._applied.append(request_id := reply.json()["request_id"])
            self._undecided.append(request_id)

    def _decide(self) -> None:
        if not self._undecided:
            return
        ids = [self._undecided.pop() for _ in range(min(len(self._undecided), 5))]
        verb, status = random.choice([("approve", "approved"), ("revoke", "revoked")])
        command = [*self._program, "access", verb, *ids]
        self._command = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        said = self._command.communicate()[0].decode()
        require("Traceback" not in said, said)
        self._decided |= {id: status for id in ids if f"{id} (Faults) is {status}" in said}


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


def kill_rounds(scenario: Scenario, rounds: int, cluster: Cluster | None = None) -> list[int]:
    """Each round ends with the death of the whole service and the owner's running command.

    Before that, every third loses a worker, and on PostgreSQL another third loses the database.
    """
    for number in range(rounds):
        with scenario.serving() as server, scenario.busy(server):
            scenario.await_decision()
            time.sleep(random.uniform(0.1, 0.6))
            if number % 3 == 1:
                random.choice(psutil.Process(server.pid).children()).kill()
                scenario.await_replies(200, 10)
            elif number % 3 == 2 and cluster:
                cluster.crash()
                cluster.start()
                scenario.await_replies(200, 10)
            os.killpg(server.pid, signal.SIGKILL)
            scenario.kill_owner_command()
        figures = scenario.check()
        harness.note(f"{scenario.folder.name}, round {number + 1}: {figures}")
    return figures


@contextmanager
def small_disk(folder: Path) -> Iterator[bool]:
    """Whether `folder` is now a tmpfs. Mounting one takes root."""
    command = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", str(folder)]
    mounted = subprocess.run(command, capture_output=True, check=False).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", folder], check=True)


@contextmanager
def filled(folder: Path) -> Iterator[None]:
    with (folder / "filler").open("wb", buffering=0) as filler, suppress(OSError):
        while True:
            filler.write(bytes(4096))
    yield
    (folder / "filler").unlink()


@contextmanager
def files_limited(server: Server) -> Iterator[None]:
    workers, unlimited = psutil.Process(server.pid).children(), psutil.RLIM_INFINITY
    for worker in workers:
        worker.rlimit(psutil.RLIMIT_FSIZE, (4096, unlimited))
    yield
    for worker in workers:
        worker.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))


def full_disk() -> list[object]:
    disk = harness.scratch("faults/disk")
    path = disk / "access.sqlite3"
    with small_disk(disk) as mounted:
        scenario = Scenario("full-disk", str(path), lambda: check_sqlite(path))
        with scenario.serving() as server, scenario.busy(server):
            for _ in range(3):
                scenario.await_decision()
                with filled(disk) if mounted else files_limited(server):
                    scenario.await_replies(503, 200)
            scenario.await_replies(200, 50)
        how = "a full tmpfs" if mounted else "RLIMIT_FSIZE"
        return [f"SQLite, 3 times {how}", *scenario.check()]


def run_trial(trial: str, rounds: int) -> list[object]:
    if trial == "full-disk":
        return full_disk()
    if trial == "sqlite":
        path = harness.WORK / "faults/sqlite/access.sqlite3"
        scenario = Scenario(trial, str(path), lambda: check_sqlite(path))
        return [f"SQLite, {rounds} rounds of kill -9", *kill_rounds(scenario, rounds)]
    with running_cluster() as cluster:
        url = cluster.new_database()
        scenario = Scenario(trial, url, lambda: check_postgres(cluster, url))
        return [f"PostgreSQL, {rounds} rounds of kill -9", *kill_rounds(scenario, rounds, cluster)]


@click.command(help=__doc__)
@click.option("--only", multiple=True, type=click.Choice(TRIALS), help="Repeatable.")
@click.option("--rounds", type=click.IntRange(1, 1000), default=50, show_default=True)
def main(only: Sequence[str], rounds: int) -> None:
    harness.print_table(
        "Sound after every fault, with nothing acknowledged lost",
        ["Fault", "200s seen", "Requests recorded", "503s", "Applications", "Decisions"],
        [run_trial(trial, rounds) for trial in only or TRIALS],
    )


if __name__ == "__main__":
    main()
