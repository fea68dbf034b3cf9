"""A million requests through one server: does its memory stay flat and its database bounded?

Run as `python -m benchmarks.soak`. Traffic is mostly predictions, on kept and on new connections,
mixed with bad keys and bad bodies.
"""

import subprocess
import time
from dataclasses import replace
from pathlib import Path

import click

from benchmarks.harness import (
    DOORKEEP,
    Request,
    doorkeep_server,
    issue_keys,
    print_table,
    run_load,
    scratch,
)

_ALLOWED_GROWTH = 1.05
# The database holds one minute of hits, so it is compared only once that minute has filled.
_SETTLING_SECONDS = 90


def _store_mb(instance: Path) -> float:
    return sum(file.stat().st_size for file in instance.glob("access.sqlite3*")) / 2**20


@click.command(help=__doc__)
@click.option("--requests", "wanted", default=1_000_000, show_default=True)
def main(wanted: int) -> None:
    instance = scratch("soak")
    checkpoint = instance / "iris.safetensors"
    subprocess.run(
        [DOORKEEP, "train", "iris", "--out", checkpoint], check=True, capture_output=True
    )
    keys = issue_keys(instance)
    samples: list[tuple[int, int, float, float]] = []
    with doorkeep_server(instance, "--model", f"/predict={checkpoint}") as server:
        good = Request(f"{server.url}/predict", b'{"inputs": [[6.7, 3.0, 5.2, 2.3]]}', keys)
        mixture = [
            (good, 12, 0),
            (replace(good, keep_alive=False), 2, 0),
            (replace(good, body=b'{"inputs": [[NaN]]}'), 1, 1),
            (replace(good, key="dk_wrong", keep_alive=False), 1, 1),
        ]
        began, sent = time.monotonic(), 0
        while sent < wanted or time.monotonic() - began < 2 * _SETTLING_SECONDS:
            for request, seconds, failing in mixture:
                load = run_load(request, connections=16, seconds=seconds)
                if load.failures != failing * load.requests:
                    raise SystemExit(f"{load.failures} of {load.requests} requests failed.")
                sent += load.requests
            elapsed = round(time.monotonic() - began)
            samples.append((elapsed, sent, server.memory_mb(), _store_mb(instance)))
    rows = [(s, f"{n:,}", f"{memory:.1f}", f"{store:.1f}") for s, n, memory, store in samples]
    print_table("Soak", ["Seconds", "Requests", "Memory, MB", "Database, MB"], rows)
    *_, memory, store = next(sample for sample in samples if sample[0] >= _SETTLING_SECONDS)
    # The database follows the request rate, which wanders more than memory may.
    if samples[-1][2] > memory * _ALLOWED_GROWTH or samples[-1][3] > store * 1.5:
        raise SystemExit("Memory or the database kept growing.")


if __name__ == "__main__":
    main()
