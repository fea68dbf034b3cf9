"""Something that the service writes to stops taking writes: its disk, its log or its database."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks import harness
from benchmarks.faults.checks import await_that, check_sqlite, require
from benchmarks.faults.scenario import Rows, Scenario
from benchmarks.harness import Request, Server
from tests.support.postgres import running_cluster

# Enough lines to overflow the pipe, and what the service keeps back for it.
_LINES_TO_OVERFLOW = 15_000


def full_disk() -> Rows:
    disk = harness.scratch("faults/disk")
    path = disk / "access.sqlite3"
    with _small_disk(disk) as mounted:
        scenario = Scenario("full-disk", str(path), lambda: check_sqlite(path))
        with scenario.serving() as server, scenario.busy(server):
            for _ in range(3):
                scenario.await_decision()
                with _filled(disk) if mounted else _files_limited(server):
                    scenario.await_replies(503, 200)
            scenario.await_replies(200, 50)
        how = "a full tmpfs" if mounted else "RLIMIT_FSIZE"
        return [[f"SQLite, 3 times {how}", *scenario.check()]]


def blocked_log() -> Rows:
    scenario = Scenario.on_sqlite("blocked-log")
    os.mkfifo(pipe := scenario.folder / "server.log")
    reader = os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0)
    with reader, scenario.serving() as server:
        with scenario.busy(server):
            _overflow_log(server)
            scenario.await_replies(200, 50)
            scenario.await_decision()
            await_that(lambda: b"Dropped" in (reader.readall() or b""), "no loss was reported")
        _overflow_log(server)
        master = psutil.Process(server.pid)
        master.send_signal(signal.SIGTERM)
        await_that(lambda: master.status() == psutil.STATUS_ZOMBIE, "SIGTERM did not stop it")
    return [["SQLite, the log on a pipe that nobody reads", *scenario.check()]]


def worker_dies_while_postgres_is_down() -> Rows:
    with running_cluster() as cluster:
        scenario = Scenario.on_postgres("postgres-down", cluster)
        with scenario.serving() as server, scenario.busy(server):
            for outage in (cluster.stop, cluster.crash):
                scenario.await_decision()
                outage()
                scenario.replace_workers(server)
                scenario.await_replies(503, 20)
                require(Request(f"{server.url}/health").send().ok, "/health failed")
                cluster.start()
                scenario.await_replies(200, 50)
        return [["PostgreSQL, twice down while every worker dies", *scenario.check()]]


def _overflow_log(server: Server) -> None:
    """For each of the two workers."""
    requests = 0
    while requests < 2 * _LINES_TO_OVERFLOW:
        load = harness.run_load(Request(f"{server.url}/health"), connections=16, seconds=2)
        require(load.requests > 0 and not load.failures, "the service hangs on its log")
        requests += load.requests


@contextmanager
def _small_disk(folder: Path) -> Iterator[bool]:
    """Whether `folder` is now a tmpfs. Mounting one takes root."""
    command = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", str(folder)]
    mounted = subprocess.run(command, capture_output=True, check=False).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", folder], check=True)


@contextmanager
def _filled(folder: Path) -> Iterator[None]:
    with (folder / "filler").open("wb", buffering=0) as filler, suppress(OSError):
        while True:
            filler.write(bytes(4096))
    yield
    (folder / "filler").unlink()


@contextmanager
def _files_limited(server: Server) -> Iterator[None]:
    workers, unlimited = psutil.Process(server.pid).children(), psutil.RLIM_INFINITY
    for worker in workers:
        worker.rlimit(psutil.RLIMIT_FSIZE, (4096, unlimited))
    yield
    for worker in workers:
        worker.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
