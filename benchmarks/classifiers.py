"""doorkeep against other model servers, on the same scikit-learn pipelines.

doorkeep runs with its default settings: 50 keys used in turn, durable quotas, validation and a log.
The peers run with none of those. They are installed from PyPI into virtualenvs under
benchmarks/.work.
"""

import json
import os
import platform
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import groupby, product
from operator import itemgetter
from typing import Any

import click
import numpy as np
from sklearn.datasets import load_digits, load_iris
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import harness
from benchmarks.harness import Load, Request, Server
from benchmarks.peers.catalogue import PEERS, rows_as_inputs
from doorkeep.models.tabular.checkpoint import save_model
from doorkeep.models.tabular.importing import from_sklearn

MODELS = {"iris": (load_iris, (8,)), "digits": (load_digits, (128, 64))}
# The model, and the rows in a request.
WORKLOADS = {"S": ("iris", 1), "M": ("digits", 32), "L": ("digits", 256)}
CONNECTIONS = (1, 16)
WORKERS = {"doorkeep": 1, "doorkeep-2-workers": 2}
SERVERS = (*WORKERS, *PEERS)
# What the worker does for a request that calls no model. It takes its turn beside this cell.
HEALTH, HEALTH_CELL = "doorkeep's /health", ("S", 16)
RIVALS = {
    "best of LitServe, BentoML, MLServer, MLflow": [n for n in PEERS if "mosec" not in n],
    "mosec without batching": ["mosec"],
    "mosec's best": ["mosec", "mosec-batching"],
}

Cell = tuple[str, int]


@dataclass(frozen=True)
class Contender:
    name: str
    server: Server
    request: Callable[[np.ndarray], Request]
    probabilities: Callable[[Any], Any]

    def check(self, pipeline: Any, rows: np.ndarray) -> None:
        reply = self.request(rows).send()
        reply.raise_for_status()
        got, expected = self.probabilities(reply.json()), pipeline.predict_proba(rows)
        np.testing.assert_allclose(got, expected, atol=1e-9, err_msg=self.name, strict=True)


@dataclass
class Results:
    loads: dict[tuple[str, Cell], list[Load]] = field(default_factory=lambda: defaultdict(list))
    memory_mb: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    start_seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


@click.command(help=__doc__)
@click.option("--only", multiple=True, type=click.Choice(SERVERS), help="Repeatable.")
@click.option("--workload", multiple=True, type=click.Choice(list(WORKLOADS)), help="Repeatable.")
@click.option("--rounds", type=click.IntRange(1, 99), default=3, show_default=True)
@click.option("--seconds", type=click.IntRange(1, 600), default=3, show_default=True)
def main(only: Sequence[str], workload: Sequence[str], rounds: int, seconds: int) -> None:
    names = [name for name in SERVERS if name in (only or SERVERS)]
    workloads = [name for name in WORKLOADS if name in (workload or WORKLOADS)]
    for name in filter(PEERS.__contains__, names):
        PEERS[name].install()
    results = Results()
    for model, group in groupby(workloads, key=lambda name: WORKLOADS[name][0]):
        measure(model, list(group), names, rounds, seconds, results)
    print(f"{platform.system()}, {os.cpu_count()} cores, Python {platform.python_version()}.")
    print(f"Medians of {rounds} rounds of {seconds} s. A column is a workload and its connections.")
    report(results, names, list(product(workloads, CONNECTIONS)))


def measure(
    model: str, workloads: list[str], names: list[str], rounds: int, seconds: int, results: Results
) -> None:
    """Each server starts once for a model, and sits idle while the others take their turns."""
    pipeline, data = fit(model)
    rows = {workload: data[: WORKLOADS[workload][1]] for workload in workloads}
    with ExitStack() as stack:
        contenders = [stack.enter_context(serving(name, pipeline, data[:1])) for name in names]
        for contender, sample in product(contenders, rows.values()):
            contender.check(pipeline, sample)
        for contender in contenders:
            harness.run_load(contender.request(rows[workloads[0]]), connections=16, seconds=1)
        harness.note(f"Idle, these servers together use {idle_cores(contenders):.1%} of a core")
        for turn, cell in product(range(rounds), product(workloads, CONNECTIONS)):
            for contender in contenders[:: -1 if turn % 2 else 1]:
                if not takes_part(contender.name, cell):
                    continue
                request = contender.request(rows[cell[0]])
                load = harness.run_load(request, connections=cell[1], seconds=seconds)
                # This also waits out the requests that wrk left behind.
                contender.check(pipeline, rows[cell[0]])
                results.loads[contender.name, cell].append(load)
                harness.note(
                    f"Round {turn + 1}, {label(cell)}, {contender.name}: {load.rate:.0f}/s"
                )
                if (contender.name, cell) == ("doorkeep", HEALTH_CELL):
                    health = Request(f"{contender.server.url}/health")
                    load = harness.run_load(health, connections=cell[1], seconds=seconds)
                    results.loads[HEALTH, cell].append(load)
        for contender in contenders:
            results.memory_mb[contender.name].append(contender.server.memory_mb())
            results.start_seconds[contender.name].append(contender.server.start_seconds)


def fit(model: str) -> tuple[Any, np.ndarray]:
    load, hidden = MODELS[model]
    data, labels = load(return_X_y=True)
    network = MLPClassifier(hidden, max_iter=3000, random_state=0)
    return make_pipeline(StandardScaler(), network).fit(data, labels), data


@contextmanager
def serving(name: str, pipeline: Any, row: np.ndarray) -> Iterator[Contender]:
    harness.note(f"Starting {name}")
    folder = harness.scratch(f"classifiers/{name}")
    if peer := PEERS.get(name):
        with peer.serving(pipeline, row, folder) as server:
            yield Contender(name, server, lambda r: peer.request(server.url, r), peer.probabilities)
        return
    checkpoint = folder / "model.safetensors"
    save_model(from_sklearn(pipeline), checkpoint)
    keys = harness.issue_keys(folder)
    flags = "--model", f"/predict={checkpoint}", "--workers", str(WORKERS[name])
    with harness.doorkeep_server(folder, *flags) as server:

        def request(rows: np.ndarray) -> Request:
            body = json.dumps(rows_as_inputs(rows), separators=(",", ":"))
            return Request(f"{server.url}/predict", body.encode(), keys)

        yield Contender(name, server, request, itemgetter("probabilities"))


def takes_part(name: str, cell: Cell) -> bool:
    """One connection keeps one worker busy, and would only wait for a batch to fill."""
    return cell[1] > 1 or not name.endswith(("-batching", "-workers"))


def idle_cores(contenders: Sequence[Contender]) -> float:
    time.sleep(1)
    before = sum(contender.server.cpu_seconds() for contender in contenders)
    time.sleep(1)
    return sum(contender.server.cpu_seconds() for contender in contenders) - before


def label(cell: Cell) -> str:
    return f"{cell[0]} ({cell[1]})"


def report(results: Results, names: list[str], cells: list[Cell]) -> None:
    loads = {entry: harness.typical(rounds) for entry, rounds in results.loads.items()}
    columns = [label(cell) for cell in cells]

    def figures(name: str, form: str) -> list[str]:
        found = [loads.get((name, cell)) for cell in cells]
        return [name, *(form.format(load) if load else "" for load in found)]

    for title, form in (
        ("Requests a second", "{0.rate:,.0f}"),
        ("Latency in ms, median / p99", "{0.median_ms:.2f} / {0.p99_ms:.2f}"),
    ):
        harness.print_table(title, ["Server", *columns], [figures(name, form) for name in names])
    harness.print_table(
        "Memory and start-up, the highest over the models",
        ["Server", "RSS MB", "Start s"],
        [
            [name, f"{max(results.memory_mb[name]):.0f}", f"{max(results.start_seconds[name]):.1f}"]
            for name in names
        ],
    )
    if "doorkeep" in names:
        harness.print_table("doorkeep's ratios", ["Ratio", *columns], ratios(loads, cells))
    if failed := [f"{name} {label(cell)}" for (name, cell), load in loads.items() if load.failures]:
        raise SystemExit(f"Some requests failed, so these figures are void: {', '.join(failed)}")


def ratios(loads: Mapping[tuple[str, Cell], Load], cells: list[Cell]) -> Iterator[list[str]]:
    ours = [loads["doorkeep", cell] for cell in cells]
    measured = {name for name, _ in loads}

    def best(names: Iterable[str], cell: Cell) -> float:
        return max(loads[name, cell].rate for name in names if (name, cell) in loads)

    for title, rivals in RIVALS.items():
        if measured.issuperset(rivals):
            shares = (best(["doorkeep"], c) / best(rivals, c) for c in cells)
            yield [f"rate to {title}", *(f"{x:.2f}" for x in shares)]
    if measured.issuperset([*WORKERS, *RIVALS["mosec's best"]]):
        shares = (best(WORKERS, c) / best(RIVALS["mosec's best"], c) for c in cells)
        yield ["the better of 1 and 2 workers to mosec's best", *(f"{x:.2f}" for x in shares)]
    if HEALTH in measured:
        share = best(["doorkeep"], HEALTH_CELL) / best([HEALTH], HEALTH_CELL)
        yield [f"rate to {HEALTH}", *(f"{share:.2f}" * (c == HEALTH_CELL) for c in cells)]
    yield ["p99 to median", *(f"{load.p99_ms / load.median_ms:.2f}" for load in ours)]


if __name__ == "__main__":
    main()
