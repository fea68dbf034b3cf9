"""One worker against two, and SQLite against PostgreSQL, with keys and durable quotas on.

PostgreSQL runs as a throw-away cluster on this machine, and shares its cores with the workers and
the load, which uses 50 keys in turn. A last table has what a group with budgets adds to a small
request.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from statistics import median

import click

from benchmarks import harness
from benchmarks.classifiers import WORKLOADS, fit
from benchmarks.groups import compare_groups
from benchmarks.harness import Request, Server
from doorkeep.models.tabular.checkpoint import save_model
from doorkeep.models.tabular.importing import from_sklearn
from tests.support.postgres import running_cluster

# The workload, and the connections.
CELLS = (("S", 1), ("S", 16), ("L", 16))
STORES = ("sqlite", "postgres")

Setup = tuple[str, int]


@click.command(help=__doc__)
@click.option("--store", multiple=True, type=click.Choice(STORES), help="Repeatable.")
@click.option("--only", type=click.Choice(["workers", "groups"]))
@click.option("--rounds", type=click.IntRange(1, 99), default=3, show_default=True)
@click.option("--seconds", type=click.IntRange(1, 600), default=3, show_default=True)
def main(store: Sequence[str], only: str | None, rounds: int, seconds: int) -> None:
    models = harness.scratch("scaling/models")
    flags, bodies = prepare_models(models)
    with ExitStack() as stack:
        stores = store or STORES
        cluster = stack.enter_context(running_cluster()) if "postgres" in stores else None

        def new_database(name: str) -> str:
            return cluster.new_database() if cluster and name == "postgres" else "access.sqlite3"

        if only != "groups":
            databases = {setup: new_database(setup[0]) for setup in product(stores, (1, 2))}
            compare_workers(databases, flags, bodies, rounds, seconds)
        if only != "workers":
            checkpoint = models / f"{WORKLOADS['S'][0]}.safetensors"
            for name in stores:
                compare_groups(name, new_database(name), checkpoint, bodies["S"], rounds, seconds)


def compare_workers(
    databases: dict[Setup, str],
    flags: list[str],
    bodies: dict[str, bytes],
    rounds: int,
    seconds: int,
) -> None:
    setups = list(databases)
    runs: dict[tuple[Setup, tuple[str, int]], list[tuple[float, float]]] = defaultdict(list)
    with ExitStack() as stack:
        services = {
            (name, workers): stack.enter_context(serving(name, database, workers, flags))
            for (name, workers), database in databases.items()
        }
        for turn, (workload, connections) in product(range(rounds), CELLS):
            for setup in setups[:: -1 if turn % 2 else 1]:
                server, keys = services[setup]
                request = Request(f"{server.url}/{workload}", bodies[workload], keys)
                taken = measure(server, request, connections, seconds)
                runs[setup, (workload, connections)].append(taken)
            harness.note(f"Round {turn + 1}: {workload} ({connections})")
    print(f"{os.cpu_count()} cores, medians of {rounds} x {seconds} s.")
    columns = [f"{workload} ({connections})" for workload, connections in CELLS]
    rates, costs = (
        {setup: [median(run[part] for run in runs[setup, c]) for c in CELLS] for setup in setups}
        for part in (0, 1)
    )
    for title, figures in (("Requests a second", rates), ("Workers' CPU per request, µs", costs)):
        rows = [[label(each), *(f"{x:,.0f}" for x in figures[each])] for each in setups]
        harness.print_table(title, ["Set-up", *columns], rows)
    harness.print_table("Ratios", ["Ratio", *columns], ratios(rates))


def prepare_models(folder: Path) -> tuple[list[str], dict[str, bytes]]:
    flags, bodies = [], {}
    for workload in ("S", "L"):
        model, rows = WORKLOADS[workload]
        pipeline, data = fit(model)
        save_model(from_sklearn(pipeline), folder / f"{model}.safetensors")
        flags += ["--model", f"/{workload}={folder / model}.safetensors"]
        body = {"inputs": data[:rows].tolist()}
        bodies[workload] = json.dumps(body, separators=(",", ":")).encode()
    return flags, bodies


@contextmanager
def serving(
    name: str, database: str, workers: int, flags: list[str]
) -> Iterator[tuple[Server, list[str]]]:
    folder = harness.scratch(f"scaling/{name}-{workers}")
    (folder / "doorkeep.toml").write_text(f'[access]\ndatabase = "{database}"\n')
    keys = harness.issue_keys(folder)
    with harness.doorkeep_server(folder, "--workers", str(workers), *flags) as server:
        yield server, keys


def measure(
    server: Server, request: Request, connections: int, seconds: int
) -> tuple[float, float]:
    """Requests a second, and microseconds of CPU for each."""
    before = server.cpu_seconds()
    load = harness.sound([harness.run_load(request, connections=connections, seconds=seconds)])
    return load.rate, (server.cpu_seconds() - before) / load.requests * 1e6


def label(setup: Setup) -> str:
    return f"{setup[0]}, {setup[1]} worker{'s' * (setup[1] > 1)}"


def ratios(rates: dict[Setup, list[float]]) -> Iterator[list[str]]:
    pairs = [((store, 2), (store, 1)) for store in STORES]
    pairs += [(("postgres", workers), ("sqlite", workers)) for workers in (1, 2)]
    for over, under in pairs:
        if over in rates and under in rates:
            shares = (f"{a / b:.2f}" for a, b in zip(rates[over], rates[under], strict=True))
            yield [f"{label(over)} to {label(under)}", *shares]


if __name__ == "__main__":
    main()
