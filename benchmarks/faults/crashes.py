"""kill -9 for workers, the whole service, the owner's commands and PostgreSQL."""

import os
import random
import signal
import time

import psutil

from benchmarks import harness
from benchmarks.faults.scenario import Rows, Scenario
from tests.support.postgres import Cluster, running_cluster


def on_sqlite(rounds: int) -> Rows:
    figures = _kill_rounds(Scenario.on_sqlite("sqlite"), rounds)
    return [[f"SQLite, {rounds} rounds of kill -9", *figures]]


def on_postgres(rounds: int) -> Rows:
    with running_cluster() as cluster:
        figures = _kill_rounds(Scenario.on_postgres("postgres", cluster), rounds, cluster)
    return [[f"PostgreSQL, {rounds} rounds of kill -9", *figures]]


def _kill_rounds(scenario: Scenario, rounds: int, cluster: Cluster | None = None) -> list[int]:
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
