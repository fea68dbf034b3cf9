"""The load that runs through every fault, and what must be true of it afterwards."""

import json
import random
import subprocess
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import Any, Self

import psutil
import requests

from benchmarks import harness
from benchmarks.faults.checks import await_that, check_postgres, check_sqlite, require
from benchmarks.harness import Request, Server
from tests.support.postgres import Cluster

ROW = b'{"inputs": [[6.7, 3.0, 5.2, 2.3]]}'
FORM = b'{"app_name": "Faults", "contact": "team@example.com"}'
SCARCE = 200
FIGURES = ("200s seen", "Requests recorded", "503s", "Applications", "Decisions")
_SETTINGS = """
[[classifier]]
path = "/predict"
checkpoint = "iris.safetensors"
[access]
database = "{database}"
{limits}"""
_RAISED_LIMITS = """
applications_per_hour = 1000000
applications_per_day = 1000000
[limits]
peer_posts_per_minute = 1000000
peer_posts_per_day = 1000000
"""

# A trial's lines in the report.
Rows = list[list[object]]


class Scenario:
    """Callers, applicants and an owner, who remember what they were told."""

    def __init__(self, name: str, database: str, check_store: Callable[[], None]) -> None:
        self.folder = prepare_instance(name, database, open_to_applicants=True)
        self._check_store = check_store
        self._program = [str(harness.DOORKEEP), "--instance", str(self.folder)]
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

    @classmethod
    def on_sqlite(cls, name: str) -> Self:
        path = harness.WORK / "faults" / name / "access.sqlite3"
        return cls(name, path.name, lambda: check_sqlite(path))

    @classmethod
    def on_postgres(cls, name: str, cluster: Cluster) -> Self:
        url = cluster.new_database()
        return cls(name, url, lambda: check_postgres(cluster, url))

    def owner(self, *arguments: str | Path) -> bytes:
        return subprocess.check_output([*self._program, "access", *arguments])

    def ask(self, *arguments: str) -> Any:
        return json.loads(self.owner(*arguments, "--json"))

    def failure(self, *arguments: str) -> str:
        """The message of a command that has to fail."""
        command = [*self._program, *arguments]
        with subprocess.Popen(command, stdout=PIPE, stderr=STDOUT, text=True) as process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.terminate()
            output = process.communicate()[0]
        require(process.returncode != 0, f"`{' '.join(arguments)}` did not fail")
        return output

    def log(self) -> str:
        return (self.folder / "server.log").read_text()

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

    def replace_workers(self, server: Server) -> None:
        master = psutil.Process(server.pid)
        killed = set(master.children())
        for worker in killed:
            worker.kill()
        await_that(lambda: len(set(master.children()) - killed) == len(killed), "no new workers")

    def forget_what_was_acknowledged(self) -> None:
        for memory in (self.replies, self._applied, self._undecided, self._decided):
            memory.clear()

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
        """The values of `FIGURES`."""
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
        self._command = subprocess.Popen(command, stdout=PIPE, stderr=STDOUT)
        said = self._command.communicate()[0].decode()
        require("Traceback" not in said, said)
        self._decided |= {id: status for id in ids if f"{id} (Faults) is {status}" in said}


def prepare_instance(name: str, database: str, *, open_to_applicants: bool = False) -> Path:
    """A new instance folder that serves Iris."""
    folder = harness.scratch(f"faults/{name}")
    limits = _RAISED_LIMITS if open_to_applicants else ""
    (folder / "doorkeep.toml").write_text(_SETTINGS.format(database=database, limits=limits))
    train = ["train", "iris", "--hidden", "8", "--out", str(folder / "iris.safetensors")]
    subprocess.run([harness.DOORKEEP, *train], check=True, stdout=subprocess.DEVNULL)
    return folder
