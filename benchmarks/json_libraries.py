"""What pysimdjson and orjson save over msgspec alone, on the arrays of a large table request."""

import json
import struct
import timeit
from collections.abc import Callable
from itertools import starmap

import click
import msgspec
import numpy as np
import orjson

from benchmarks import harness
from doorkeep.models.tabular.number_grid import read_grid

ROWS, WIDTH, CLASSES = 256, 64, 10
_ROUNDS, _CALLS = 15, 20


@click.command(help=__doc__)
def main() -> None:
    random = np.random.default_rng(0)
    body = json.dumps({"inputs": random.normal(size=(ROWS, WIDTH)).round(2).tolist()}).encode()
    answer = random.dirichlet(np.ones(CLASSES), ROWS)
    decode = msgspec.json.Decoder(dict[str, list[list[float]]]).decode
    pack = struct.Struct(f"{WIDTH}d").pack
    rows = [
        compare(
            f"Parse {ROWS} rows of {WIDTH}: pysimdjson",
            lambda: read_grid(body, WIDTH, ROWS),
            lambda: np.frombuffer(b"".join(starmap(pack, decode(body)["inputs"]))),
        ),
        compare(
            f"Write {ROWS} rows of {CLASSES}: orjson",
            lambda: orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY),
            lambda: msgspec.json.encode(answer.tolist()),
        ),
    ]
    harness.print_table("Microseconds", ["Step", "With it", "msgspec alone", "Ratio"], rows)


def compare(step: str, *rivals: Callable[[], object]) -> list[str]:
    rounds = [[timeit.timeit(each, number=_CALLS) for each in rivals] for _ in range(_ROUNDS)]
    ours, plain = np.median(rounds, axis=0) / _CALLS * 1e6
    return [step, f"{ours:.0f}", f"{plain:.0f}", f"{plain / ours:.1f}"]


if __name__ == "__main__":
    main()
