"""doorkeep against the LiteLLM proxy, both in front of a provider that answers at once.

doorkeep checks a key and keeps durable budgets for the key and the route. LiteLLM has one worker,
a master key and no database. A second table shows what eight slow completions cost other callers.
"""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from itertools import product

import click

from benchmarks import harness
from benchmarks.classifiers import fit
from benchmarks.harness import Load, Request, Server
from benchmarks.instant_provider import WORDS
from doorkeep.models.tabular.checkpoint import save_model
from doorkeep.models.tabular.importing import from_sklearn

CHAT = "/v1/chat/completions"
CELLS = list(product(("plain", "streamed"), (1, 16)))
SLOW_CALLS = 8
_LITELLM_LISTS = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)

Keyed = tuple[Server, str]


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(["doorkeep", "litellm"]))
@click.option("--rounds", type=click.IntRange(1, 99), default=3, show_default=True)
@click.option("--seconds", type=click.IntRange(1, 50), default=5, show_default=True)
def main(only: str | None, rounds: int, seconds: int) -> None:
    starters = {"doorkeep": doorkeep, "litellm": litellm}
    with instant_provider() as provider:
        with ExitStack() as stack:
            servers = {
                name: stack.enter_context(start(provider))
                for name, start in starters.items()
                if only in (None, name)
            }
            compare(servers, rounds, seconds)
        if only != "litellm":
            measure_neighbours(provider, rounds, seconds)


@contextmanager
def instant_provider() -> Iterator[Server]:
    port = harness.free_port()
    command: harness.Command = [
        sys.executable,
        harness.WORK.with_name("instant_provider.py"),
        str(port),
    ]
    log = harness.scratch("llm/provider") / "server.log"
    with harness.running(command, port=port, log=log, ready="/waiting") as server:
        yield server


@contextmanager
def doorkeep(provider: Server, *flags: str) -> Iterator[Keyed]:
    instance = harness.scratch("llm/doorkeep")
    routes = [
        f'[[llm]]\npath = "/{model}"\nprovider = "openai"\nmodel = "{model}"\n'
        f'base_url = "{provider.url}/v1"\ndaily_tokens = {10**12}\n'
        for model in ("instant", "slow")
    ]
    (instance / "doorkeep.toml").write_text("".join(routes))
    key = harness.issue_key(instance)
    with harness.doorkeep_server(instance, *flags) as server:
        yield server, key


@contextmanager
def litellm(provider: Server) -> Iterator[Keyed]:
    programs = harness.peer_environment("litellm", ["litellm[proxy]==1.108.*"])
    folder, port, key = harness.scratch("llm/litellm"), harness.free_port(), "sk-benchmark"
    route = {"model": "openai/instant", "api_base": f"{provider.url}/v1", "api_key": "unused"}
    settings = {
        "model_list": [{"model_name": "instant", "litellm_params": route}],
        "general_settings": {"master_key": key},
        "litellm_settings": {"telemetry": False},
    }
    (folder / "config.yaml").write_text(json.dumps(settings))
    command: harness.Command = [
        programs / "litellm",
        "--config=config.yaml",
        "--host=127.0.0.1",
        f"--port={port}",
    ]
    env = {
        # Otherwise it fetches these lists from the internet.
        **{f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_LISTS},
        "LITELLM_MODE": "PRODUCTION",
        "LITELLM_LOG": "ERROR",
    }
    log = folder / "server.log"
    with harness.running(
        command, port=port, log=log, ready="/health/liveliness", env=env
    ) as server:
        yield server, key


def chat(keyed: Keyed, mode: str, model: str = "instant") -> Request:
    messages = [{"role": "user", "content": "Say twenty words about harbours."}]
    body = {"model": model, "messages": messages, "max_tokens": 64, "stream": mode == "streamed"}
    return Request(keyed[0].url + CHAT, json.dumps(body).encode(), keyed[1])


def check(keyed: Keyed, mode: str) -> None:
    reply = chat(keyed, mode).send()
    reply.raise_for_status()
    if mode == "plain":
        text = reply.json()["choices"][0]["message"]["content"]
    else:
        chunks = [json.loads(line[6:]) for line in reply.iter_lines() if line[:7] == b"data: {"]
        text = "".join(
            c["delta"].get("content") or "" for chunk in chunks for c in chunk["choices"]
        )
    if text != "".join(WORDS):
        raise SystemExit(f"Wrong answer from {keyed[0].url}: {text!r}")


def compare(servers: Mapping[str, Keyed], rounds: int, seconds: int) -> None:
    loads = defaultdict(list)
    for keyed in servers.values():
        harness.run_load(chat(keyed, "plain"), connections=16, seconds=1)
    for turn, (mode, connections) in product(range(rounds), CELLS):
        for name, keyed in list(servers.items())[:: -1 if turn % 2 else 1]:
            load = harness.run_load(chat(keyed, mode), connections=connections, seconds=seconds)
            # This also waits out the requests that wrk left behind.
            check(keyed, mode)
            loads[name, mode, connections].append(load)
            harness.note(f"Round {turn + 1}, {mode} ({connections}), {name}: {load.rate:.0f}/s")
    rows, figures = [], {}
    for name, (server, _) in servers.items():
        cells = [sound(loads[name, *cell]) for cell in CELLS]
        figures[name] = [*(load.rate for load in cells), server.memory_mb(), server.start_seconds]
        rows.append([name, *map(summary, cells), *(f"{x:.1f}" for x in figures[name][-2:])])
    if len(servers) == 2:
        pairs = zip(figures["doorkeep"], figures["litellm"], strict=True)
        rows.append(["ratio", *(f"{ours / theirs:.2f}" for ours, theirs in pairs)])
    header = ["Server", *(f"{mode} ({n})" for mode, n in CELLS), "RSS MB", "Start s"]
    harness.print_table("Requests a second (median / p99 ms), by connections", header, rows)


def measure_neighbours(provider: Server, rounds: int, seconds: int) -> None:
    pipeline, data = fit("iris")
    checkpoint = harness.scratch("llm/iris") / "iris.safetensors"
    save_model(from_sklearn(pipeline), checkpoint)
    loads = defaultdict(list)
    with doorkeep(provider, "--model", f"/predict={checkpoint}") as (server, key):
        row = json.dumps({"inputs": data[:1].tolist()}).encode()
        requests = {
            "/predict": Request(f"{server.url}/predict", row, key),
            "/health": Request(f"{server.url}/health"),
        }
        for _, slow in product(range(rounds), (0, SLOW_CALLS)):
            with in_flight(slow, chat((server, key), "plain", "slow"), provider):
                for path, request in requests.items():
                    loads[path, slow].append(
                        harness.run_load(request, connections=1, seconds=seconds)
                    )
    rows = []
    for path in requests:
        idle, busy = sound(loads[path, 0]), sound(loads[path, SLOW_CALLS])
        rows.append([path, summary(idle), summary(busy), f"{busy.rate / idle.rate:.2f}"])
    header = ["Route", "Alone", f"Beside {SLOW_CALLS} slow completions", "Ratio"]
    harness.print_table("Other callers of doorkeep, one connection", header, rows)


@contextmanager
def in_flight(count: int, request: Request, provider: Server) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(count):
            connection = HTTPConnection(request.url.split("/")[2])
            stack.callback(connection.close)
            headers = {"Content-Type": "application/json", **request.headers}
            connection.request("POST", CHAT, request.body, headers)
        time.sleep(0.5)
        yield
        if Request(f"{provider.url}/waiting").send().json() != count:
            raise SystemExit(f"The provider was not holding {count} completions throughout")


def sound(rounds: Sequence[Load]) -> Load:
    if (load := harness.typical(rounds)).failures:
        raise SystemExit(f"{load.failures} requests failed; see the logs in {harness.WORK / 'llm'}")
    return load


def summary(load: Load) -> str:
    return f"{load.rate:,.0f} ({load.median_ms:.2f} / {load.p99_ms:.2f})"


if __name__ == "__main__":
    main()
