"""An approved key's calls while three peers, its own address among them, send bad keys."""

import asyncio
import math
import multiprocessing
import re
import secrets
import time
from collections import Counter
from concurrent.futures import Future, ProcessPoolExecutor
from statistics import median
from typing import Any
from urllib.parse import urlsplit

from benchmarks import harness
from benchmarks.faults.checks import require
from benchmarks.faults.scenario import ROW, prepare_instance
from tests.support.postgres import running_cluster
from tests.support.server import new_session

_PEERS = ("127.0.0.2", "127.0.0.3", "127.0.0.4")
_TARGETS = ("POST /predict", "GET /v1/me")
_SECONDS = 5
_MAX_SECONDS = 60
_PACE_SECONDS = 0.02
_MAX_RATIO = 10


def report(connections: int) -> None:
    with running_cluster() as cluster:
        results = [
            _measure(store, database, target, connections)
            for target in _TARGETS
            for store, database in (
                ("SQLite", "access.sqlite3"),
                ("PostgreSQL", cluster.new_database()),
            )
        ]
    harness.print_table(
        f"An approved key beside three peers with {connections} connections of bad keys each",
        ["Flood", "Bad keys a second", "Calls", "Refused", "Quiet, ms", "Flooded, ms", "Ratio"],
        [row for row, _ in results],
    )
    require(all(passed for _, passed in results), "the flood refused or slowed an approved key")


def _measure(store: str, database: str, target: str, connections: int) -> tuple[list[object], bool]:
    folder = prepare_instance("flood", database)
    key, fresh = harness.issue_key(folder), multiprocessing.get_context("spawn")
    with harness.doorkeep_server(folder) as server, ProcessPoolExecutor(1, fresh) as flooder:
        flooder.submit(_flood, server.url, target, 0).result()  # its imports are not measured
        rest = flooder.submit(time.sleep, _SECONDS / 2)
        quiet = _median(_call_during(rest, server.url, key))
        flood = flooder.submit(_flood, server.url, target, connections)
        calls = _call_during(flood, server.url, key)
        statuses, rate = flood.result()
    require(statuses.keys() == {401, 429}, f"the flood got {dict(statuses)}")
    refused, flooded = sum(status != 200 for status, _ in calls), _median(calls)
    row = [f"{store}, `{target}`", f"{rate:,.0f}", len(calls), refused]
    row += [f"{quiet * 1000:.2f}", f"{flooded * 1000:.2f}", f"{flooded / quiet:.1f}"]
    return row, not refused and flooded <= _MAX_RATIO * quiet


def _call_during(other: Future[Any], url: str, key: str) -> list[tuple[int, float]]:
    """The status and duration of each call, at 50 a second or as fast as they are answered."""
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    calls = []
    with new_session(_PEERS[0]) as session:
        while not other.done():
            began = time.monotonic()
            reply = session.post(f"{url}/predict", ROW, headers=headers, timeout=60)
            calls.append((reply.status_code, time.monotonic() - began))
            time.sleep(max(began + _PACE_SECONDS - time.monotonic(), 0))
    return calls


def _median(calls: list[tuple[int, float]]) -> float:
    """A slow call also stands for those that it kept from being made, or fast ones would win."""
    return median(each for _, each in calls for _ in range(math.ceil(each / _PACE_SECONDS)))


def _flood(url: str, target: str, connections: int) -> tuple[Counter[int], float]:
    """The statuses, and replies a second. A peer goes on for `_SECONDS` after its first 429."""
    statuses: Counter[int] = Counter()
    address, began = urlsplit(url), time.monotonic()
    until = dict.fromkeys(_PEERS, began + _MAX_SECONDS)

    async def send_bad_keys(peer: str) -> None:
        """With no body, since a reply that leaves one unread may close the connection."""
        reader, writer = await asyncio.open_connection(
            address.hostname, address.port, local_addr=(peer, 0)
        )
        start = f"{target} HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer dk_"
        while time.monotonic() < until[peer]:
            writer.write(f"{start}{secrets.token_urlsafe(32)}\r\n\r\n".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            (length,) = re.findall(rb"(?i)content-length: (\d+)", head)
            await reader.readexactly(int(length))
            statuses[status := int(head.split()[1])] += 1
            if status == 429:
                until[peer] = min(until[peer], time.monotonic() + _SECONDS)
        writer.close()

    async def run() -> None:
        await asyncio.gather(*map(send_bad_keys, _PEERS * connections))

    asyncio.run(run())
    return statuses, statuses.total() / (time.monotonic() - began)
