"""What a group with budgets adds to a small request. `benchmarks.scaling` runs it."""

from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import median

import msgspec

from benchmarks import harness
from benchmarks.harness import Request

# Connections, and the keys that they use in turn.
LOADS = ((1, 1), (16, 60))
ROUTES = {"free": {}, "priced": {"price": {"request": 0.001}}}
_BUDGETS = ("--budget", "1000000", "--shared-budget", "1000000", "--shared-tokens", "1000000")


def compare_groups(
    store: str, database: str, checkpoint: Path, body: bytes, rounds: int, seconds: int
) -> None:
    folder = harness.scratch(f"scaling/groups-{store}")
    routes = [
        {"path": f"/{name}", "checkpoint": str(checkpoint), **ROUTES[name]} for name in ROUTES
    ]
    settings = {"access": {"database": database}, "classifier": routes}
    (folder / "doorkeep.toml").write_bytes(msgspec.toml.encode(settings))
    most = max(count for _, count in LOADS)
    keys = harness.issue_keys(folder, most), harness.issue_members(folder, "all", most, *_BUDGETS)
    cells = list(product(ROUTES, LOADS))
    rates: dict[tuple[object, int], list[float]] = defaultdict(list)
    with harness.doorkeep_server(folder) as server:
        for turn, cell in product(range(rounds), cells):
            route, (connections, count) = cell
            for in_group in (0, 1)[:: -1 if turn % 2 else 1]:
                request = Request(f"{server.url}/{route}", body, keys[in_group][:count])
                load = harness.run_load(request, connections=connections, seconds=seconds)
                rates[cell, in_group].append(harness.sound([load]).rate)
    harness.print_table(
        f"A small request on {store} in µs, medians of {rounds} x {seconds} s",
        ["Route", "Connections", "Keys", "No group", "In a group", "Added"],
        [
            [cell[0], *map(str, cell[1]), *_compared(rates[cell, 0], rates[cell, 1])]
            for cell in cells
        ],
    )


def _compared(alone: list[float], in_group: list[float]) -> list[str]:
    without, within = (1e6 / median(rates) for rates in (alone, in_group))
    return [f"{without:,.0f}", f"{within:,.0f}", f"{within / without - 1:.0%}"]
