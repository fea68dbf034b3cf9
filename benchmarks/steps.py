"""Where the time of a lone caller's request goes, with 50 keys in turn.

The worker's own code runs in this process, and is handed each request in place of a socket. A step
does not include the steps within it, and the timers add about a microsecond to each.
"""

import asyncio
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from functools import wraps
from itertools import cycle, islice
from pkgutil import resolve_name
from typing import Any

import click
import uvloop

from benchmarks import gateways, harness
from benchmarks.conversations import history
from benchmarks.scaling import prepare_models
from doorkeep.config.loading import make_config
from doorkeep.scheduling.sockets import socket_watcher
from doorkeep.server.connection import Connection
from doorkeep.server.http1 import Http1Handler, connection_environ
from doorkeep.server.loaded_app import LoadedApp
from doorkeep.webapp.service import Overrides

STEPS = {
    "HTTP": ["server.http1:Http1Handler._read_head", "server.http1:Http1Handler._send"],
    "Flask's contexts": ["webapp.flask_app:DoorkeepFlask.respond"],
    "Guards and rate headers": ["webapp.flask_app:DoorkeepFlask.preprocess_request"],
    "Quota rules": ["access.quotas.group_commit:GroupCommit.run"],
    "SQLite": ["access.stores.sqlite.connection:SqliteConnection.execute"],
    "Reading the body": ["webapp.inference.endpoints._decode"],
    "Sizing the prompt": ["models.llm.model:LlmModel.cost"],
    "The model, or calling its provider": ["webapp.inference.admitted_call:AdmittedCall.run"],
    "The rest of the view": ["webapp.flask_app:DoorkeepFlask.dispatch_request"],
    "The log": ["server.http1.record_request"],
}
LISTENER = "127.0.0.1", 8000


class Timers:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._open: list[str] = []
        self._thread = threading.get_ident()
        for step, names in STEPS.items():
            for name in names:
                owner, _, attribute = f"doorkeep.{name}".rpartition(".")
                found = resolve_name(owner)
                setattr(found, attribute, self._timed(step, getattr(found, attribute)))

    def _timed(self, step: str, work: Callable[..., Any]) -> Callable[..., Any]:
        seconds = self.seconds

        @wraps(work)
        def timed(*arguments: Any) -> Any:
            if threading.get_ident() != self._thread:
                return work(*arguments)
            self._open.append(step)
            began = time.perf_counter()
            try:
                return work(*arguments)
            finally:
                taken = time.perf_counter() - began
                seconds[self._open.pop()] += taken
                if self._open:
                    seconds[self._open[-1]] -= taken

        return timed


class Replies(asyncio.Transport):
    def __init__(self) -> None:
        super().__init__()
        self.has_ended = asyncio.Event()

    def set_write_buffer_limits(self, high: int | None = None, low: int | None = None) -> None:
        """Nothing is ever buffered."""

    def is_closing(self) -> bool:
        return False

    def pause_reading(self) -> None:
        """A request arrives whole."""

    resume_reading = pause_reading

    def write(self, data: Any) -> None:
        if data.startswith(b"HTTP/") and not data.startswith(b"HTTP/1.1 200"):
            raise SystemExit(f"A request failed: {data.decode()}")
        if data.endswith(b"}"):
            self.has_ended.set()


@click.command(help=__doc__)
@click.option("--requests", "count", type=click.IntRange(1), default=2000, show_default=True)
def main(count: int) -> None:
    folder = harness.scratch("steps")
    bodies, keys, timers = prepare_models(folder)[1], harness.issue_keys(folder), Timers()
    cases = {
        "`/health`": ("/health", b""),
        "S": ("/iris", bodies["S"]),
        "L": ("/digits", bodies["L"]),
        "Short chat": (gateways.CHAT, json.dumps(gateways.short_chat()).encode()),
        "120 kB chat": (gateways.CHAT, json.dumps(history(120_000)).encode()),
    }
    with gateways.instant_provider() as provider, (folder / "server.log").open("w", 1) as log:
        tables = [{"path": f"/{n}", "checkpoint": f"{n}.safetensors"} for n in ("iris", "digits")]
        settings = {"classifier": tables, "llm": [gateways.route(provider, "instant")]}
        app = LoadedApp(make_config(settings, folder), Overrides(), LISTENER[:1])
        app.open().load_models()
        with redirect_stderr(log):
            columns = [
                uvloop.run(measure(app, timers, [request(*case, key) for key in keys], count))
                for case in cases.values()
            ]
        app.service.close()
    rows = [[step, *(f"{each[step] * 1e6:,.0f}" for each in columns)] for step in columns[0]]
    harness.print_table("Microseconds", ["Step", *cases], rows)


def request(path: str, body: bytes, key: str) -> bytes:
    head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: {LISTENER[0]}:{LISTENER[1]}\r\n"
    head += f"Authorization: Bearer {key}\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def measure(
    app: LoadedApp, timers: Timers, requests: Sequence[bytes], count: int
) -> dict[str, float]:
    """Seconds for each step of one request."""
    sockets, environ = socket_watcher(), connection_environ(LISTENER, LISTENER[0], tls=False)
    asyncio.get_running_loop().add_reader(sockets.fileno(), sockets.resume_ready)
    connection = Connection(
        lambda own: Http1Handler(own, environ, lambda: app).run(), lambda _: None, 60
    )
    connection.connection_made(replies := Replies())

    async def send(number: int) -> None:
        for data in islice(cycle(requests), number):
            replies.has_ended.clear()
            connection.data_received(data)
            await replies.has_ended.wait()

    await send(len(requests))
    timers.seconds.clear()
    began = time.perf_counter()
    await send(count)
    total = time.perf_counter() - began
    return {**{step: timers.seconds[step] / count for step in STEPS}, "In all": total / count}


if __name__ == "__main__":
    main()
