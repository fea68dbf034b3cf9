"""doorkeep against Portkey's gateway and the LiteLLM proxy, before a provider that answers at once.

doorkeep has 50 keys, used in turn, and durable budgets; the others have neither. A second table has
the time that doorkeep adds to an agent's long request, in each format.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import product
from statistics import median, quantiles

import click

from benchmarks import gateways, harness
from benchmarks.conversations import agent_requests, history
from benchmarks.gateways import CHAT, Gateway, short_chat
from benchmarks.harness import Load, Request, Server
from benchmarks.instant_provider import WORDS

GATEWAYS = {
    "doorkeep": gateways.doorkeep,
    "portkey": gateways.portkey,
    "litellm": gateways.litellm,
}
BODIES = {"short": short_chat(), "120 kB": history(120_000), "streamed": short_chat(stream=True)}
CELLS = list(product(BODIES, (1, 16)))
# Its streams end in a 500 on Node.js 20.
LEFT_OUT = ("portkey", "streamed")
# Tokens in the request, and how often it is sent.
LONG_REQUESTS = {40_000: 500, 400_000: 100}


@click.command(help=__doc__)
@click.option("--only", multiple=True, type=click.Choice(list(GATEWAYS)), help="Repeatable.")
@click.option("--rounds", type=click.IntRange(1, 99), default=5, show_default=True)
@click.option("--seconds", type=click.IntRange(1, 50), default=1, show_default=True)
def main(only: Sequence[str], rounds: int, seconds: int) -> None:
    with gateways.instant_provider() as provider, ExitStack() as stack:
        running = {name: stack.enter_context(GATEWAYS[name](provider)) for name in only or GATEWAYS}
        compare(running, rounds, seconds)
        if "doorkeep" in running:
            time_long_requests(running["doorkeep"], provider)


def check(request: Request) -> None:
    reply = request.send()
    reply.raise_for_status()
    if "json" in reply.headers["Content-Type"]:
        text = reply.json()["choices"][0]["message"]["content"]
    else:
        chunks = [json.loads(line[6:]) for line in reply.iter_lines() if line[:7] == b"data: {"]
        text = "".join(
            c["delta"].get("content") or "" for chunk in chunks for c in chunk["choices"]
        )
    if text != "".join(WORDS):
        raise SystemExit(f"Wrong answer from {request.url}: {text!r}")


def compare(running: Mapping[str, Gateway], rounds: int, seconds: int) -> None:
    runs = defaultdict(list)
    for gateway in running.values():
        # Long enough for Node.js to compile its hot paths.
        harness.run_load(gateway.request(short_chat()), connections=16, seconds=4)
    for turn, (body, connections) in product(range(rounds), CELLS):
        for name, gateway in list(running.items())[:: -1 if turn % 2 else 1]:
            if (name, body) == LEFT_OUT:
                continue
            request = gateway.request(BODIES[body])
            load = harness.run_load(request, connections=connections, seconds=seconds)
            # This also waits out the requests that wrk left behind.
            check(request)
            runs[name, (body, connections)].append(load)
            harness.note(f"Round {turn + 1}, {body} ({connections}), {name}: {load.rate:.0f}/s")
    report(running, {entry: harness.sound(each) for entry, each in runs.items()})


def report(
    running: Mapping[str, Gateway], loads: Mapping[tuple[str, tuple[str, int]], Load]
) -> None:
    rows = []
    for name, gateway in running.items():
        cells = [loads[name, cell].summary if (name, cell) in loads else "" for cell in CELLS]
        server = gateway.server
        rows.append([name, *cells, f"{server.memory_mb():.0f}", f"{server.start_seconds:.1f}"])
    for name in sorted(running.keys() - {"doorkeep"}) if "doorkeep" in running else ():
        ratios = [
            f"{loads['doorkeep', c].rate / loads[name, c].rate:.2f}" if (name, c) in loads else ""
            for c in CELLS
        ]
        rows.append([f"doorkeep to {name}", *ratios, "", ""])
    header = ["Server", *(f"{body} ({n})" for body, n in CELLS), "RSS MB", "Start s"]
    harness.print_table("Requests a second (median / p99 ms), by connections", header, rows)


def time_long_requests(gateway: Gateway, provider: Server) -> None:
    rows = []
    for tokens, count in LONG_REQUESTS.items():
        bodies = agent_requests(tokens)
        direct = Gateway(provider, ["unused"])
        without = median(harness.time_each(direct.request(bodies[CHAT]), count))
        for path, body in bodies.items():
            added = [ms - without for ms in harness.time_each(gateway.request(body, path), count)]
            middle, p99 = median(added), quantiles(added, n=100, method="inclusive")[-1]
            rows.append([path, f"{tokens:,}", f"{middle:.2f}", f"{p99:.2f}", f"{p99 / middle:.1f}"])
    header = ["Path", "Tokens", "Median", "p99", "Ratio"]
    harness.print_table("Milliseconds added to a request with 20 tools", header, rows)


if __name__ == "__main__":
    main()
