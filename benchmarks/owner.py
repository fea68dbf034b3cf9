"""The owner's commands and admission, on an SQLite store with many keys and a year of usage."""

import json
import os
import random
import resource
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

import click

from benchmarks import harness
from doorkeep.access.clock import DAY, day_text, system_clock
from doorkeep.access.keys import api_keys
from doorkeep.access.quotas.admission import AdmissionControl
from doorkeep.access.quotas.callers import Caller
from doorkeep.access.stores.database import Batch, Database, Transaction
from doorkeep.access.stores.opening import open_store
from doorkeep.config.loading import make_config

DAYS = 365
ROSTER_SIZES = (60, 10_000)
TERMS = "10 a minute, 500 a day, 100,000 tokens a day, every route"


@click.command(help=__doc__)
@click.option("--keys", "count", type=click.IntRange(10_000), default=100_000, show_default=True)
@click.option("--active", default=3000, show_default=True, help="Keys in use on each day.")
@click.option("--rounds", type=click.IntRange(1, 99), default=3, show_default=True)
def main(count: int, active: int, rounds: int) -> None:
    large, small = harness.scratch("owner/large"), harness.scratch("owner/small")
    harness.note("Filling the stores")
    ids = fill(large, count, min(active, count))
    fill(small, 10, 0)
    megabytes = (large / "access.sqlite3").stat().st_size / 1e6
    print(f"{count:,} keys, {min(active, count) * DAYS:,} rows of usage, {megabytes:.0f} MB.")
    runs = [dict(time_commands(large, ids[turn])) for turn in range(rounds)]
    harness.print_table(
        f"Whole commands in seconds, median of {rounds}",
        ["Command", "Elapsed", "CPU"],
        [
            [f"`{name}`", *(f"{median(run[name][part] for run in runs):.2f}" for part in (0, 1))]
            for name in runs[0]
        ],
    )
    cases = {"10 keys": (small, 10), f"{count:,} keys, 10 calling": (large, 10)}
    cases[f"{count:,} keys, {min(active, count):,} calling"] = (large, min(active, count))
    turns = [{name: time_admission(*case) for name, case in cases.items()} for _ in range(rounds)]
    harness.print_table(
        "One admission in microseconds",
        ["Store", "Median"],
        [[name, f"{median(turn[name] for turn in turns):.0f}"] for name in cases],
    )


def opened(folder: Path) -> closing[Database]:
    return closing(open_store("access.sqlite3", folder, create=True, wait_seconds=60))


def fill(folder: Path, count: int, active: int) -> list[str]:
    """Key number N is `dk_N`. The last hundredth are pending, and their IDs are returned."""
    chance, now = random.Random(0), system_clock()
    ids = [f"{number:012x}" for number in chance.sample(range(16**12), count)]
    made = [now - (count - number) * (DAYS * DAY // count) for number in range(count)]
    approved = count - count // 100
    limits = (10**8, 10**9, 10**5, None, None)
    tables: dict[str, Batch] = {
        "applications": [
            (
                id,
                api_keys.digest(f"dk_{n}"),
                "approved" if n < approved else "pending",
                *limits,
                made[n],
                *(None, "month", None, ""),
            )
            for n, id in enumerate(ids)
        ],
        "applicants": [
            (id, f"Application {n}", f"developer{n % approved}@example.com", "A study of penguins")
            for n, id in enumerate(ids)
        ],
        "changes": [
            *((id, 1, made[n], "applied", "") for n, id in enumerate(ids)),
            *((id, 2, made[n] + 1, "approved", TERMS) for n, id in enumerate(ids[:approved])),
        ],
        "usage": sorted(
            (id, now // DAY - age, "predict", "", *_totals(chance))
            for age in range(DAYS)
            for id in chance.sample(ids, active)
        ),
    }

    def write(transaction: Transaction) -> None:
        for table, rows in tables.items():
            transaction.replace_rows(table, filter(None, [rows]))

    with opened(folder) as store:
        store.write(write)
    return ids[approved:]


def _totals(chance: random.Random) -> tuple[int, ...]:
    requests, read, written = (chance.randrange(1, most) for most in (500, 80_000, 20_000))
    return requests, read + written, read, written, 0, 0, 400 * read + 1600 * written


def time_commands(folder: Path, id: str) -> Iterator[tuple[str, tuple[float, float]]]:
    last_week = day_text(system_clock() // DAY - 6)
    values = {"ID": id, "DATE": last_week, "GROUP": f"course-{id}", **_files(folder, id)}
    for name in [
        *("--help", "list", "list --status pending", "list --json", "list --csv", "show ID"),
        *("review", "approve ID", "deny ID", "reissue ID", "revoke ID", "issue App --json"),
        *("usage", "usage ID", "usage --since DATE --csv", "usage --by key", "usage --by route"),
        *("usage --by day", "usage --csv", "log", "log ID", "log --csv", "forget ID"),
        *("report --out HTML", "backup FILE --force", "group set GROUP"),
        *(f"issue --csv ROSTER_{size} --group GROUP --out KEYS_{size}" for size in ROSTER_SIZES),
        "restore FILE",  # which also removes the rosters' keys before the next round
    ]:
        arguments = [values.get(word, word) for word in name.split()]
        began, used = time.perf_counter(), _children_cpu()
        done = subprocess.run(
            [harness.DOORKEEP, "--instance", folder, "access", *arguments],
            input=b"q\n",
            capture_output=True,
            env={**os.environ, "COLUMNS": "80"},
            check=True,
        )
        yield name, (time.perf_counter() - began, _children_cpu() - used)
        if "--json" in arguments:
            json.loads(done.stdout)


def _files(folder: Path, round_id: str) -> dict[str, str]:
    """Paths by their placeholder in a command. The rosters are written here."""
    files = {"FILE": folder / "backup.sqlite3", "HTML": folder / "report.html"}
    for size in ROSTER_SIZES:
        files[f"KEYS_{size}"] = folder / f"keys-{size}-{round_id}.csv"
        files[f"ROSTER_{size}"] = roster = folder / f"roster-{size}.csv"
        people = (f"Student {n},student{n}@class{size}.example.edu\n" for n in range(size))
        roster.write_text("name,contact\n" + "".join(people))
    return {name: str(path) for name, path in files.items()}


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def time_admission(folder: Path, callers: int) -> float:
    chance, seconds = random.Random(1), []
    with opened(folder) as store:
        admissions = AdmissionControl(store, make_config({}, folder))
        for _ in range(5000):
            caller = Caller("192.0.2.1", "key", f"dk_{chance.randrange(callers)}")
            began = time.perf_counter()
            admission = admissions.admit(caller, "predict")
            seconds.append(time.perf_counter() - began)
            if admission.error:
                raise admission.error
    return median(seconds) * 1e6


if __name__ == "__main__":
    main()
