"""`doorkeep train` against a script that makes the same fit with pandas and scikit-learn.

    python -m benchmarks.train [--rounds 5]

Both run as whole processes, from the CSV file to a saved model, with the same rows, settings and
seed, so they take the same number of epochs. The script is timed with one BLAS thread and with the
default, and its better time counts. "Fit alone" leaves out starting Python and reading the file.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np
from sklearn.datasets import load_digits, make_classification
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.harness import DOORKEEP, note, print_table, scratch
from doorkeep.models.tabular.training.fitting import Training
from doorkeep.models.tabular.training.labelled_table import Selection, read_dataset

SCRIPT = """
import json, sys, joblib, numpy, pandas
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

frame, held = pandas.read_csv("data.csv"), numpy.load("held.npy")
labels = frame.pop("label")
model = make_pipeline(StandardScaler(), MLPClassifier(**json.loads(sys.argv[1])))
model.fit(frame[~held], labels[~held])
joblib.dump(model, "model.joblib")
print("after", model[-1].n_iter_, "epochs; accuracy", model.score(frame[held], labels[held]))
"""


def timed(command: Sequence[str | Path], folder: Path, **env: str) -> tuple[float, int]:
    """Seconds, and the epochs that the command reports."""
    began = time.perf_counter()
    output = subprocess.check_output(command, cwd=folder, env=os.environ | env, text=True)
    return time.perf_counter() - began, int(re.findall(r"after (\d+) epochs", output)[0])


def one_round(folder: Path) -> tuple[float, float, float, float]:
    data, _ = read_dataset(folder / "data.csv", Selection())
    began = time.perf_counter()
    training = Training(data)
    epochs = training.run().epochs
    our_fit = time.perf_counter() - began

    settings, fitted = training.model.get_params(), ~training.held_out
    their_fits = []
    for threads in (1, None):
        model = make_pipeline(StandardScaler(), MLPClassifier(**settings))
        with threadpool_limits(threads):
            began = time.perf_counter()
            model.fit(data.rows[fitted], data.targets[fitted])
            their_fits.append(time.perf_counter() - began)

    np.save(folder / "held.npy", training.held_out)
    script = [sys.executable, "-c", SCRIPT, json.dumps(settings)]
    ours = timed([DOORKEEP, "train", "data.csv", "--out", "model.safetensors", "--force"], folder)
    theirs = min(timed(script, folder), timed(script, folder, OMP_NUM_THREADS="1"))
    if not epochs == ours[1] == theirs[1]:
        raise SystemExit(f"Not the same fit: {epochs}, {ours[1]} and {theirs[1]} epochs.")
    return ours[0], theirs[0], our_fit, min(their_fits)


def measure(name: str, rows: np.ndarray, labels: np.ndarray, rounds: int) -> list[str]:
    note(name)
    folder = scratch("train")
    header = ",".join([*(f"x{index}" for index in range(rows.shape[1])), "label"])
    table = np.column_stack([rows, labels])
    np.savetxt(folder / "data.csv", table, "%.6g", ",", header=header, comments="")
    times = [one_round(folder) for _ in range(rounds)]
    ours, theirs, our_fit, their_fit = map(median, zip(*times, strict=True))
    figures = (ours, theirs, ours / theirs, our_fit, their_fit, our_fit / their_fit)
    return [name, *(f"{figure:.2f}" for figure in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--rows", type=int, default=50_000, help="of the synthetic table")
    options = parser.parse_args()
    large = make_classification(options.rows, 64, n_informative=24, n_classes=10, random_state=0)
    tables = {"digits": load_digits(return_X_y=True), f"{options.rows:,} x 64": large}
    print_table(
        f"Training, in seconds (median of {options.rounds})",
        ["Data", "doorkeep train", "Script", "Ratio", "Fit alone", "scikit-learn fit", "Ratio"],
        [measure(name, rows, labels, options.rounds) for name, (rows, labels) in tables.items()],
    )


if __name__ == "__main__":
    main()
