"""doorkeep and other gateways to language models, before a provider that answers at once."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from benchmarks import harness
from benchmarks.harness import Request, Server

CHAT = "/v1/chat/completions"
_PORTKEY = "@portkey-ai/gateway@1.15.2"
_LITELLM_LISTS = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)


@dataclass(frozen=True)
class Gateway:
    server: Server
    keys: Sequence[str]
    headers: Mapping[str, str] = field(default_factory=dict)

    def request(self, body: object, path: str = CHAT) -> Request:
        data = json.dumps(body, separators=(",", ":")).encode()
        return Request(
            self.server.url + path, data, self.keys, more_headers=(*self.headers.items(),)
        )


def short_chat(model: str = "instant", *, stream: bool = False) -> dict[str, object]:
    messages = [{"role": "user", "content": "Say twenty words about harbours."}]
    return {"model": model, "messages": messages, "max_tokens": 64, "stream": stream}


@contextmanager
def instant_provider() -> Iterator[Server]:
    port = harness.free_port()
    script = Path(__file__).with_name("instant_provider.py")
    log = harness.scratch("llm/provider") / "server.log"
    with harness.running(
        [sys.executable, script, str(port)], port=port, log=log, ready="/"
    ) as server:
        yield server


def route(provider: Server, model: str) -> dict[str, object]:
    """With a budget of its own, and room for any benchmark."""
    source = {"provider": "openai", "model": model, "base_url": f"{provider.url}/v1"}
    limits = {"daily_tokens": 10**15, "max_prompt_characters": 2_000_000, "concurrency": 4096}
    return {"path": f"/{model}", **source, **limits}


@contextmanager
def doorkeep(provider: Server, **tables: object) -> Iterator[Gateway]:
    """With durable budgets for each key and for the route."""
    instance = harness.scratch("llm/doorkeep")
    routes = [route(provider, model) for model in ("instant", "steady")]
    (instance / "doorkeep.toml").write_bytes(msgspec.toml.encode({**tables, "llm": routes}))
    keys = harness.issue_keys(instance)
    with harness.doorkeep_server(instance) as server:
        yield Gateway(server, keys)


@contextmanager
def portkey(provider: Server) -> Iterator[Gateway]:
    """It keeps no keys, budgets or log."""
    packages = harness.WORK / "portkey"
    script = packages / "node_modules/@portkey-ai/gateway/build/start-server.js"
    if not shutil.which("npm"):
        raise SystemExit("Portkey's gateway needs Node.js and npm. Install them, or use --only.")
    if not script.exists():
        options = ["--ignore-scripts", "--no-audit", "--no-fund", f"--prefix={packages}"]
        subprocess.run(["npm", "install", *options, _PORTKEY], check=True, stdout=sys.stderr)
    port, log = harness.free_port(), harness.scratch("llm/portkey") / "server.log"
    loopback = Path(__file__).with_name("peers") / "loopback.cjs"
    command: harness.Command = ["node", "-r", loopback, script, "--headless", f"--port={port}"]
    headers = {"x-portkey-provider": "openai", "x-portkey-custom-host": f"{provider.url}/v1"}
    env = {"NODE_ENV": "production"}
    with harness.running(command, port=port, log=log, ready="/", env=env) as server:
        yield Gateway(server, ["unused"], headers)


@contextmanager
def litellm(provider: Server) -> Iterator[Gateway]:
    """With one worker, a master key and no database."""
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
        yield Gateway(server, [key])
