"""Many open streams through one worker, and what they cost its other callers.

The provider sends each stream 30 events a second. It shares the cores with the worker and readers.
"""

import asyncio
import resource
import time
from collections.abc import Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from statistics import median
from typing import Any
from urllib.parse import urlsplit

import click
import uvloop

from benchmarks import gateways, harness
from benchmarks.gateways import CHAT, Gateway, short_chat
from benchmarks.instant_provider import EVENTS_PER_SECOND, STEADY_WORD

_LIMITS = {"connections": 8192, "peer_connections": 8192}
_WORD = STEADY_WORD.encode()
_OPENING_SECONDS = 60
_PAUSE_SECONDS = 0.05


class Reader(asyncio.Protocol):
    words = 0
    has_ended = False

    def data_received(self, data: bytes) -> None:
        self.words += data.count(_WORD)
        self.has_ended |= b'"error"' in data

    def connection_lost(self, error: Exception | None) -> None:
        self.has_ended = True


@click.command(help=__doc__)
@click.option("--streams", multiple=True, type=click.IntRange(1, 4096), default=(100, 1000))
@click.option("--seconds", type=click.IntRange(1, 50), default=10, show_default=True)
def main(streams: Sequence[int], seconds: int) -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 10_000), hard))
    rows = []
    for count in streams:
        with (
            gateways.instant_provider() as provider,
            gateways.doorkeep(provider, limits=_LIMITS) as gateway,
            # So that reading the streams is no part of the time of /health.
            ProcessPoolExecutor(1) as prober,
        ):
            prober.submit(int).result()
            rows.append([f"{count:,}", *uvloop.run(measure(gateway, prober, count, seconds))])
    header = ["Streams", "Words delivered", "CPU", "RSS MB", "`/health` median / slowest, ms"]
    harness.print_table(f"{EVENTS_PER_SECOND} events a second to each stream", header, rows)


async def measure(gateway: Gateway, prober: Executor, count: int, seconds: int) -> list[str]:
    server = gateway.server
    opened = [await open_stream(gateway, number) for number in range(count)]
    readers = [reader for _, reader in opened]
    async with asyncio.timeout(_OPENING_SECONDS):
        while not all(reader.words or reader.has_ended for reader in readers):
            await asyncio.sleep(0.1)
    await asyncio.sleep(1)
    words, cpu, began = sum(each.words for each in readers), server.cpu_seconds(), time.monotonic()
    probes = (
        harness.Request(f"{server.url}/health"),
        round(seconds / _PAUSE_SECONDS),
        _PAUSE_SECONDS,
    )
    health = await asyncio.wrap_future(prober.submit(harness.time_each, *probes))
    elapsed = time.monotonic() - began
    rate = (sum(each.words for each in readers) - words) / elapsed
    figures = [
        f"{rate / (count * EVENTS_PER_SECOND):.1%}",
        f"{(server.cpu_seconds() - cpu) / elapsed:.0%}",
        f"{server.memory_mb():.0f}",
        f"{median(health):.1f} / {max(health):.1f}",
    ]
    if any(reader.has_ended for reader in readers):
        raise SystemExit(f"Some streams ended; see the logs in {harness.WORK / 'llm'}")
    for transport, _ in opened:
        transport.abort()
    return figures


async def open_stream(gateway: Gateway, number: int) -> tuple[Any, Reader]:
    address, key = urlsplit(gateway.server.url), gateway.keys[number % len(gateway.keys)]
    body = gateway.request(short_chat("steady", stream=True) | {"max_tokens": 512}).body or b""
    head = (
        f"POST {CHAT} HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {key}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    loop = asyncio.get_running_loop()
    transport, reader = await loop.create_connection(Reader, "127.0.0.1", address.port or 80)
    transport.write(head.encode() + body)
    return transport, reader


if __name__ == "__main__":
    main()
