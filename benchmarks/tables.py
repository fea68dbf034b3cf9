"""doorkeep against mosec, on a pipeline with a forest and on bare XGBoost and LightGBM.

DIAMONDS is ggplot2's table of that name as a CSV file. Each model has 100 trees and its library's
defaults, and tells whether the cut is ideal. The forest is fitted on 10,000 rows, and the others on
all that are not sent, which gives the large forest over a million nodes. doorkeep has 50 keys, used
in turn, and all its guards. mosec runs the original model with none, at whichever setting suits it
best. Requests hold different rows, since a processor learns its way through the trees for repeats.
"""

import json
import os
import platform
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import click
import joblib
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from benchmarks import harness
from benchmarks.harness import Load, Request
from benchmarks.peers.catalogue import PEERS, rows_as_inputs

MODELS = ("forest", "large-forest", "xgboost", "lightgbm")
FOREST_ROWS, SENT_ROWS, BODIES = 10_000, 4000, 16
NUMBERS, CATEGORIES = ["carat", "depth", "table", "price", "x", "y", "z"], ["color", "clarity"]
# The rows in a request, and the connections.
CELLS = list(product((1, 250), (1, 16)))
# By name: the processes, and the most requests in a batch.
SETTINGS = {
    "doorkeep": (1, 0),
    "doorkeep, 2 workers": (2, 0),
    "mosec": (1, 0),
    "mosec, 2 workers": (2, 0),
    "mosec, batching": (1, 16),
    "mosec, 2 workers, batching": (2, 8),
}

Cell = tuple[int, int]
Loads = dict[tuple[str, Cell], list[Load]]


@dataclass(frozen=True)
class Contender:
    name: str
    url: str
    keys: Sequence[str] = ()

    def request(self, rows: Any, count: int) -> Request:
        """Of the first `count` rows, and under load of those that follow."""
        parts = (rows[start : start + count] for start in range(0, len(rows), count)[:BODIES])
        first, *others = (json.dumps(as_inputs(p), separators=(",", ":")).encode() for p in parts)
        return Request(self.url, first, self.keys, other_bodies=others)

    def check(self, rows: Any, expected: np.ndarray) -> None:
        reply = self.request(rows, len(rows)).send()
        reply.raise_for_status()
        tolerance = 1e-6 if expected.dtype == np.float32 else 1e-9
        got = reply.json()["probabilities"]
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance, err_msg=self.name)


@click.command(help=__doc__)
@click.argument("diamonds", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", "chosen", multiple=True, type=click.Choice(MODELS), help="Repeatable.")
@click.option("--rounds", type=click.IntRange(1, 99), default=5, show_default=True)
@click.option("--seconds", type=click.IntRange(1, 600), default=1, show_default=True)
def main(diamonds: Path, chosen: Sequence[str], rounds: int, seconds: int) -> None:
    table = pd.read_csv(diamonds).sample(frac=1, random_state=0)
    print(f"{platform.system()}, {os.cpu_count()} cores, Python {platform.python_version()}.")
    print(f"Medians of {rounds} rounds of {seconds} s. A column is the rows and the connections.")
    for name in chosen or MODELS:
        model, unseen_rows = fit(name, table)
        checkpoint = imported(name, model)
        with ExitStack() as stack:
            servers = (serving(each, model, checkpoint, unseen_rows[:1]) for each in SETTINGS)
            contenders = list(map(stack.enter_context, servers))
            report(name, measure(contenders, model, unseen_rows, rounds, seconds))


def fit(name: str, table: Any) -> tuple[Any, Any]:
    """The model, and the rows that were kept from it: a DataFrame, or for boosters an array."""
    harness.note(f"Fitting {name}")
    rows, labels = table[NUMBERS].to_numpy(), table.cut == "Ideal"
    if name == "xgboost":
        model = XGBClassifier(n_jobs=1)
    elif name == "lightgbm":
        model = LGBMClassifier(n_jobs=1, verbose=-1)
    else:
        numbers = make_pipeline(SimpleImputer(), StandardScaler())
        categories = OneHotEncoder(handle_unknown="ignore")
        steps = ColumnTransformer([("n", numbers, NUMBERS), ("c", categories, CATEGORIES)])
        model = make_pipeline(steps, RandomForestClassifier(random_state=0))
        rows = table[NUMBERS + CATEGORIES]
    fitted_on = slice(SENT_ROWS, SENT_ROWS + FOREST_ROWS if name == "forest" else None)
    return model.fit(rows[fitted_on], labels[fitted_on]), rows[:SENT_ROWS]


def as_inputs(rows: Any) -> Any:
    is_frame = isinstance(rows, pd.DataFrame)
    return {"inputs": rows.to_dict("records")} if is_frame else rows_as_inputs(rows)


def imported(name: str, model: Any) -> Path:
    """Also reports how long the command takes, and then a server until it is ready."""
    folder = harness.scratch(f"tables/{name}")
    saved, checkpoint = folder / "model.joblib", folder / "model.safetensors"
    joblib.dump(model, saved)
    began = time.perf_counter()
    command: harness.Command = [harness.DOORKEEP, "import", saved, "--trust-pickle", "--out"]
    summary = subprocess.check_output([*command, checkpoint], text=True)
    seconds = time.perf_counter() - began
    (size,) = (line.removeprefix("Trees") for line in summary.split("\n") if line[:5] == "Trees")
    with harness.doorkeep_server(folder, "--model", f"/predict={checkpoint}") as server:
        figures = [f"{seconds:.1f}", f"{server.start_seconds:.1f}", f"{server.memory_mb():.0f}"]
    header = ["Trees", "Import s", "Start s", "RSS MB"]
    harness.print_table(f"{name}: import and start", header, [[size.strip(), *figures]])
    return checkpoint


@contextmanager
def serving(name: str, model: Any, checkpoint: Path, row: Any) -> Iterator[Contender]:
    harness.note(f"Starting {name}")
    workers, batch = SETTINGS[name]
    folder = harness.scratch(f"tables/{name.replace(', ', '-').replace(' ', '-')}")
    if name.startswith("doorkeep"):
        keys = harness.issue_keys(folder)
        flags = ("--model", f"/predict={checkpoint}", "--workers", str(workers))
        with harness.doorkeep_server(folder, *flags) as server:
            yield Contender(name, f"{server.url}/predict", keys)
        return
    peer = replace(
        PEERS["mosec"],
        body=as_inputs,
        env={"WORKERS": str(workers), "BATCH": str(batch)},
        libraries=["pandas", "lightgbm", xgboost_package()],
    )
    with peer.serving(model, row, folder) as server:
        yield Contender(name, server.url + peer.path)


def xgboost_package() -> str:
    try:
        version("xgboost-cpu")
    except ModuleNotFoundError:
        return "xgboost"
    return "xgboost-cpu"


def measure(contenders: list[Contender], model: Any, rows: Any, rounds: int, seconds: int) -> Loads:
    expected = model.predict_proba(rows)
    for contender in contenders:
        harness.run_load(contender.request(rows, 1), connections=16, seconds=1)
    loads: Loads = defaultdict(list)
    for turn, (count, connections) in product(range(rounds), CELLS):
        for each in contenders[:: -1 if turn % 2 else 1]:
            # One connection keeps one process busy, and would only wait for a batch to fill.
            if connections == 1 and SETTINGS[each.name] != (1, 0):
                continue
            request = each.request(rows, count)
            load = harness.run_load(request, connections=connections, seconds=seconds)
            # This also waits out the requests that wrk left behind.
            each.check(rows[:count], expected[:count])
            loads[each.name, (count, connections)].append(load)
            harness.note(
                f"Round {turn + 1}, {count} ({connections}), {each.name}: {load.rate:.0f}/s"
            )
    return loads


def report(model: str, loads: Loads) -> None:
    typical = {entry: harness.typical(rounds) for entry, rounds in loads.items()}

    def best(server: str, cell: Cell) -> float:
        return max(load.rate for (n, c), load in typical.items() if c == cell and server in n)

    def rates(name: str) -> list[str]:
        return [f"{typical[name, c].rate:,.0f}" if (name, c) in typical else "" for c in CELLS]

    ratios = [f"{best('doorkeep', cell) / best('mosec', cell):.2f}" for cell in CELLS]
    harness.print_table(
        f"{model}: requests a second",
        ["Server", *(f"{count} ({connections})" for count, connections in CELLS)],
        [*([name, *rates(name)] for name in SETTINGS), ["doorkeep's best to mosec's", *ratios]],
    )
    if failed := [f"{name} {cell}" for (name, cell), load in typical.items() if load.failures]:
        raise SystemExit(f"Some requests failed, so these figures are void: {', '.join(failed)}")


if __name__ == "__main__":
    main()
