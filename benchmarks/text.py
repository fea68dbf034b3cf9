"""A text route, through gunicorn with keys on, against the transformers pipeline.

    python -m benchmarks.text MODEL GOEMOTIONS_FOLDER

MODEL is a folder or a Hugging Face name. The texts are GoEmotions' dev.tsv, and a document is its
comments in a row. Needs the `adapters` extra and wrk.
"""

import json
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from statistics import mean, median
from typing import Any

import click
import msgspec
import requests

from benchmarks import harness
from benchmarks.text_pipeline import Pipeline
from doorkeep.models.encoder.runtime import cores_per_worker

PATH = "/v1/emotions"
SENTENCE = "Thank you so much, that really made my day"
CALLERS, COMMENTS = 16, 64
# A token for each word, which gives 128 windows to a model that takes 128 tokens.
LONGEST_DOCUMENT = {"text": " ".join("a" * (126 + 127 * 63)), "overlap": 63}
IRIS_ROW = {"inputs": [[6.7, 3.0, 5.2, 2.3]]}


class Ours:
    def __init__(
        self, server: harness.Server, keys: list[str], first_start_seconds: float = 0
    ) -> None:
        self.server, self.keys, self.first_start_seconds = server, keys, first_start_seconds
        self.start_seconds, self.memory_mb = server.start_seconds, server.memory_mb
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.headers["Authorization"] = f"Bearer {keys[0]}"

    def post(self, body: object, path: str = PATH) -> Any:
        reply = self._session.post(self.server.url + path, json=body, timeout=300)
        reply.raise_for_status()
        return reply.json()

    def seconds(self, body: object, path: str = PATH) -> float:
        began = time.perf_counter()
        self.post(body, path)
        return time.perf_counter() - began

    def seconds_for_each(self, texts: list[str]) -> float:
        bodies = (json.dumps({"text": text}).encode() for text in texts)
        calls = (harness.Request(self.server.url + PATH, body) for body in bodies)
        keyed = [replace(call, key=key) for call, key in zip(calls, cycle(self.keys))]
        return mean(harness.time_in_turn(keyed)) / 1000

    def load(self, connections: int, seconds: int) -> harness.Load:
        body = json.dumps({"text": SENTENCE}).encode()
        request = harness.Request(self.server.url + PATH, body, self.keys)
        return harness.sound([harness.run_load(request, connections=connections, seconds=seconds)])


@contextmanager
def serving(model: str, precision: str, name: str = "", **more_tables: object) -> Iterator[Ours]:
    """The first start prepares the graph, and the second is the one that is measured."""
    instance = harness.scratch(f"text-{name or precision}")
    route = {"path": PATH, "model": model, "precision": precision}
    (instance / "doorkeep.toml").write_bytes(msgspec.toml.encode({"text": [route], **more_tables}))
    keys = harness.issue_keys(instance)
    with harness.doorkeep_server(instance) as server:
        first_start = server.start_seconds
    with harness.doorkeep_server(instance) as server:
        yield Ours(server, keys, first_start)


def one_round(
    pipeline: Pipeline, servers: list[Ours], short: list[str], document: str, seconds: int
) -> tuple[list[float], ...]:
    """Seconds for a comment, for a window, and for a text in a crowd: the pipeline's first."""
    comment = [pipeline.seconds(short) / len(short)]
    comment += [ours.seconds_for_each(short) for ours in servers]
    batch = [pipeline.seconds(short, CALLERS) / len(short)]
    batch += [ours.seconds({"texts": short}) / len(short) for ours in servers]
    windows = [each["text"] for each in servers[0].post({"text": document})["windows"]]
    window = [min(pipeline.seconds(windows, size) for size in (1, 4)) / len(windows)]
    window += [ours.seconds({"text": document}) / len(windows) for ours in servers]
    many = [SENTENCE] * 4 * CALLERS
    one_by_one, batched = (pipeline.seconds(many, size) / len(many) for size in (1, CALLERS))
    loaded = [1 / ours.load(CALLERS, seconds).rate for ours in servers]
    return comment, batch, window, [one_by_one, *loaded], [batched, *loaded]


def report_speed(
    pipeline: Pipeline, servers: list[Ours], comments: list[str], rounds: int, seconds: int
) -> None:
    document = " ".join(comments)[:10_000]
    document = document[: servers[0].post({"text": document})["windows"][-2]["end"]]
    samples = (comments[turn * COMMENTS :][:COMMENTS] for turn in range(rounds))
    measured = [one_round(pipeline, servers, short, document, seconds) for short in samples]
    names = [
        "Short comments, one at a time",
        f"{COMMENTS} in one request; the pipeline is handed batches of {CALLERS}",
        "A full window of a document",
        f"A sentence among {CALLERS} callers; the pipeline takes one at a time",
        f"The same; the pipeline is handed batches of {CALLERS}",
    ]
    rows = []
    for name, figures in zip(names, zip(*measured, strict=True), strict=True):
        theirs, *ours = map(median, zip(*figures, strict=True))
        cells = (f"{each * 1000:.1f} ({theirs / each:.2f}x)" for each in ours)
        rows.append([name, f"{theirs * 1000:.1f}", *cells])
    harness.print_table("Milliseconds for each text", ["", "pipeline", "fp32", "int8"], rows)


def report_footprint(pipeline: Pipeline, servers: list[Ours]) -> None:
    theirs = pipeline.memory_mb()
    starts = [pipeline.start_seconds, *(ours.start_seconds for ours in servers)]
    memory = (f"{ours.memory_mb():.0f} ({ours.memory_mb() / theirs:.0%})" for ours in servers)
    rows = [
        ["Resident MB after the runs, all processes", f"{theirs:.0f}", *memory],
        ["Seconds to start", *(f"{seconds:.1f}" for seconds in starts)],
        ["The first time, preparing", "", *(f"{s.first_start_seconds:.1f}" for s in servers)],
    ]
    harness.print_table("Memory and start", ["", "pipeline", "fp32", "int8"], rows)


def report_mixed_load(model: str) -> None:
    iris = harness.scratch("text-iris") / "iris.safetensors"
    command: harness.Command = [
        harness.DOORKEEP,
        "--instance",
        iris.parent,
        "train",
        "iris",
        "--out",
        iris,
    ]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    classifier = [{"path": "/predict", "checkpoint": str(iris)}]
    with (
        serving(model, "fp32", "mixed", classifier=classifier) as ours,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(Ours(ours.server, ours.keys[1:]).post, LONGEST_DOCUMENT)
        waits: dict[str, list[float]] = {"Classifier call": [], "Short text": []}
        while not running.done():
            waits["Short text"].append(ours.seconds({"text": SENTENCE}))
            for _ in range(3):
                time.sleep(0.04)
                waits["Classifier call"].append(ours.seconds(IRIS_ROW, "/predict"))
    harness.print_table(
        f"Milliseconds while a document of {len(running.result()['windows'])} windows runs",
        ["", "calls", "median", "slowest"],
        [[n, len(w), f"{median(w) * 1000:.0f}", f"{max(w) * 1000:.0f}"] for n, w in waits.items()],
    )


def report_agreement(
    pipeline: Pipeline, servers: list[Ours], comments: list[str], count: int
) -> None:
    """Comments from the end of the file, which the model's threshold was not chosen on."""
    comments = comments[::-1]
    samples = {
        "comments": comments[:count],
        "windows of documents": [" ".join(comments[n : n + 60]) for n in range(0, 2 * count, 60)],
    }
    rows = []
    for name, texts in samples.items():
        exact, rounded = (
            [w for t in texts for w in s.post({"text": t})["windows"]] for s in servers
        )
        reference = pipeline.scores([window["text"] for window in exact])
        same = sum(
            set(a["labels"]) == set(b["labels"]) for a, b in zip(exact, rounded, strict=True)
        )
        errors = (f"{largest_error(windows, reference):.1e}" for windows in (exact, rounded))
        rows.append([f"{len(exact)} {name}", *errors, f"{same / len(exact):.1%}"])
    header = ["", "fp32, largest error", "int8, largest error", "int8, same labels as fp32"]
    harness.print_table("Agreement with the pipeline", header, rows)


def largest_error(windows: list[Any], reference: list[dict[str, float]]) -> Any:
    pairs = zip(windows, reference, strict=True)
    return max(abs(w["scores"][label] - score) for w, row in pairs for label, score in row.items())


@click.command(help=__doc__)
@click.argument("model")
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--rounds", default=5, show_default=True, help="0 leaves out the timings.")
@click.option("--seconds", default=5, show_default=True, help="Of each run with many callers.")
@click.option("--agreement", default=2000, show_default=True, help="Comments to compare, or 0.")
def main(model: str, data: Path, rounds: int, seconds: int, agreement: int) -> None:
    model = harness.located(model)
    lines = (data / "dev.tsv").read_text(encoding="utf-8").splitlines()
    comments = [line.partition("\t")[0] for line in lines]
    with ExitStack() as stack:
        servers = [stack.enter_context(serving(model, each)) for each in ("fp32", "int8")]
        pipeline = stack.enter_context(Pipeline(model, cores_per_worker(1)))
        if rounds:
            report_speed(pipeline, servers, comments, rounds, seconds)
        if agreement:
            report_agreement(pipeline, servers, comments, agreement)
        report_footprint(pipeline, servers)
    if rounds:
        report_mixed_load(model)


if __name__ == "__main__":
    main()
