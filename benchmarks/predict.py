"""`doorkeep predict` through a real service on loopback, with a key and durable quotas.

    python -m benchmarks.predict [--rows 100000 1000000] [--rounds 3] [--text-model MODEL]

The model is the default one for digits: 64 features, hidden layers of 128 and 64, 10 classes, and
256 rows a request. Times are those of the whole command, start-up included.

With --text-model, a folder or a Hugging Face name, 2,000 short texts are also scored: in batches,
and through a route that takes one text a request.
"""

import argparse
import os
import subprocess
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import msgspec
import numpy as np
import psutil

from benchmarks.harness import (
    DOORKEEP,
    doorkeep_server,
    issue_key,
    located,
    note,
    print_table,
    scratch,
)
from doorkeep.models.tabular.training.datasets import builtin_dataset

TEXTS = 2000
WORDS = ("the", "film", "was", "not", "very", "good", "and", "I", "loved", "its", "slow", "ending")


def write_input(path: Path, rows: int, decimals: int) -> None:
    digits = builtin_dataset("digits")
    values = digits.rows() + (
        np.random.default_rng(0).random(digits.rows().shape) if decimals else 0
    )
    lines = [",".join(f"{value:.{decimals}f}" for value in row) + "\n" for row in values]
    with path.open("w") as file:
        file.write(",".join(digits.features) + "\n")
        file.writelines(islice(cycle(lines), rows))


def score(source: Path, rows: int, url: str, key: str, *flags: str) -> tuple[float, float]:
    """Seconds, and the most resident memory seen, in MB."""
    out = source.with_name("scored.csv")
    command: list[str | Path] = [
        DOORKEEP,
        "predict",
        source,
        "--url",
        url,
        "--out",
        out,
        *flags,
    ]
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=os.environ | {"DOORKEEP_KEY": key}, stdout=subprocess.PIPE)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    seconds = time.perf_counter() - began
    if process.returncode:
        raise SystemExit("doorkeep predict failed.")
    with out.open("rb") as file:
        if sum(1 for _ in file) != rows + 1:
            raise SystemExit("The output does not have every row.")
    out.unlink()
    return seconds, peak / 2**20


def score_texts(model: str, rounds: int) -> None:
    folder, random = scratch("predict-texts"), np.random.default_rng(0)
    source = folder / "input.csv"
    texts = (" ".join(random.choice(WORDS, random.integers(3, 25))) for _ in range(TEXTS))
    source.write_text("text\n" + "".join(f"{text}\n" for text in texts))
    routes = [
        {"path": f"/by{size}", "model": located(model), "max_texts": size} for size in (256, 1)
    ]
    (folder / "doorkeep.toml").write_bytes(msgspec.toml.encode({"text": routes}))
    key, table = issue_key(folder), []
    with doorkeep_server(folder) as server:
        for route in routes:
            url = f"{server.url}{route['path']}"
            runs = [score(source, TEXTS, url, key, "--text-column=text") for _ in range(rounds)]
            seconds = median(seconds for seconds, _ in runs)
            table.append([route["max_texts"], f"{seconds:.2f}", f"{TEXTS / seconds:,.0f}"])
    title = f"Scoring {TEXTS:,} short texts (median of {rounds})"
    print_table(title, ["Texts in a request", "Seconds", "Rows a second"], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--text-model")
    options = parser.parse_args()
    folder = scratch("predict")
    model, source = folder / "digits.safetensors", folder / "input.csv"
    subprocess.run([DOORKEEP, "train", "digits", "--out", model], check=True, capture_output=True)
    key, table = issue_key(folder), []
    with doorkeep_server(folder, "--model", f"/predict={model}") as server:
        for cells, decimals in (("whole numbers", 0), ("4 decimals", 4)):
            for rows in options.rows:
                note(f"{rows:,} rows of {cells}")
                write_input(source, rows, decimals)
                runs = [
                    score(source, rows, f"{server.url}/predict", key) for _ in range(options.rounds)
                ]
                seconds, memory = map(median, zip(*runs, strict=True))
                rate = f"{rows / seconds:,.0f}"
                table.append([cells, f"{rows:,}", f"{seconds:.2f}", rate, f"{memory:.0f}"])
    source.unlink()
    title = f"Scoring a file of 64 features (median of {options.rounds})"
    print_table(title, ["Cells", "Rows", "Seconds", "Rows a second", "Peak MB"], table)
    if options.text_model:
        score_texts(options.text_model, options.rounds)


if __name__ == "__main__":
    main()
