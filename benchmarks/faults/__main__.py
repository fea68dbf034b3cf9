"""Crashes, a full disk, a replaced or lost database, outages and floods, all under load.

After each fault the store must be intact, hold every acknowledged application and decision, and
have recorded no fewer requests than callers saw answered. Beside a flood, an approved key must get
no refusal, and its median must stay within 10 times the quiet one. Exits non-zero otherwise.
"""

from collections.abc import Callable, Sequence
from functools import partial

import click

from benchmarks import harness
from benchmarks.faults import crashes, flood, misplaced_files, outages
from benchmarks.faults.scenario import FIGURES, Rows


def _trials(rounds: int) -> dict[str, Callable[[], Rows]]:
    return {
        "sqlite": partial(crashes.on_sqlite, rounds),
        "postgres": partial(crashes.on_postgres, rounds),
        "full-disk": outages.full_disk,
        "replaced-file": misplaced_files.replaced,
        "lost-file": misplaced_files.moved_away,
        "blocked-log": outages.blocked_log,
        "postgres-down": outages.worker_dies_while_postgres_is_down,
    }


@click.command(help=__doc__)
@click.option(
    "--only", multiple=True, type=click.Choice([*_trials(1), "flood"]), help="Repeatable."
)
@click.option("--rounds", type=click.IntRange(1, 1000), default=50, show_default=True)
@click.option(
    "--connections",
    type=click.IntRange(1, 250),
    default=64,
    show_default=True,
    help="For each of the flood's three peers.",
)
def main(only: Sequence[str], rounds: int, connections: int) -> None:
    chosen = [run for name, run in _trials(rounds).items() if name in only or not only]
    if rows := [row for run in chosen for row in run()]:
        title = "Intact after every fault, with nothing acknowledged lost"
        harness.print_table(title, ["Fault", *FIGURES], rows)
    if "flood" in only or not only:
        flood.report(connections)


if __name__ == "__main__":
    main()
