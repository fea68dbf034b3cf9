"""What the benchmarks share: servers on loopback, load from wrk, and tables."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import psutil
import requests
from click.testing import CliRunner

from doorkeep.cli import main as doorkeep_command

WORK = Path(__file__).resolve().parent / ".work"
DOORKEEP = Path(sys.executable).with_name("doorkeep")
# Calls of one key would share more work than those of a real service do.
KEYS = 50

Command = list[str | Path]

_START_SECONDS = 180
_RAISED_LIMITS = ("--rpm", "100000000", "--daily", "2000000000", "--tokens", "1000000000000")


@dataclass(frozen=True)
class Request:
    """A POST of JSON, or a GET if there is no body."""

    url: str
    body: bytes | None = None
    # Or several, which repeated requests use in turn.
    key: str | Sequence[str] = ()
    # For HTTPS: the certificate to trust.
    authority: Path | None = None
    keep_alive: bool = True
    more_headers: tuple[tuple[str, str], ...] = ()
    # Under load, these take turns with `body`.
    other_bodies: Sequence[bytes] = ()

    @property
    def method(self) -> str:
        return "GET" if self.body is None else "POST"

    @property
    def keys(self) -> Sequence[str]:
        return [self.key] if isinstance(self.key, str) else self.key

    @property
    def headers(self) -> dict[str, str]:
        closing = {} if self.keep_alive else {"Connection": "close"}
        credential = {"Authorization": f"Bearer {self.keys[0]}"} if self.key else {}
        return {**credential, **closing, **dict(self.more_headers)}

    def send(self, timeout: float = 60) -> requests.Response:
        headers = {"Content-Type": "application/json", **self.headers}
        with requests.Session() as session:
            session.trust_env = False
            session.verify = str(self.authority) if self.authority else True
            return session.request(
                self.method, self.url, data=self.body, headers=headers, timeout=timeout
            )


@dataclass(frozen=True)
class Load:
    """One run. `failures` counts error statuses, timeouts and broken connections."""

    rate: float
    median_ms: float
    p99_ms: float
    requests: int
    failures: int

    @property
    def summary(self) -> str:
        return f"{self.rate:,.0f} ({self.median_ms:.2f} / {self.p99_ms:.2f})"


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    start_seconds: float

    def memory_mb(self) -> float:
        """Resident memory, summed over the server's processes."""
        return sum(process.memory_info().rss for process in _family(self.pid)) / 2**20

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in _family(self.pid))


def note(text: str) -> None:
    """Progress goes to stderr, so that stdout is the report alone."""
    print(text, file=sys.stderr, flush=True)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def scratch(name: str) -> Path:
    """An empty folder under benchmarks/.work. It stays afterwards, for its logs."""
    folder = WORK / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def located(model: str) -> str:
    """A folder's whole path, or a Hugging Face name as it is."""
    return str(Path(model).resolve()) if Path(model).exists() else model


def peer_environment(name: str, requirements: Sequence[str]) -> Path:
    """The bin folder of a virtualenv with these packages, installed on first use."""
    folder = WORK / f"venv-{name}"
    receipt, wanted = folder / "requirements.txt", "\n".join(requirements)
    if not receipt.exists() or receipt.read_text() != wanted:
        note(f"Installing {' '.join(requirements)}")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        # pip gives up on MLServer's requirements.
        uv: Command = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", folder]
        subprocess.run([*uv, *requirements], check=True, stdout=sys.stderr)
        receipt.write_text(wanted)
    return folder / "bin"


def issue_key(instance: Path, name: str = "benchmark") -> str:
    """A key whose limits are counted like any other's, and too high to be reached."""
    return str(json.loads(_as_owner(instance, "issue", name, *_RAISED_LIMITS, "--json"))["api_key"])


def issue_members(instance: Path, group: str, count: int, *options: str) -> list[str]:
    """Keys that take the same high limits from a new group, which also gets `options`."""
    _as_owner(instance, "group", "set", group, *_RAISED_LIMITS, *options)
    issue = partial(_as_owner, instance, "issue", "benchmark", "--group", group, "--json")
    return [json.loads(issue())["api_key"] for _ in range(count)]


def _as_owner(instance: Path, *arguments: str) -> str:
    # In this process, since starting one for each of many keys would take longer than the run.
    done = CliRunner().invoke(doorkeep_command, ["--instance", str(instance), "access", *arguments])
    if done.exit_code:
        raise SystemExit(done.output)
    return done.stdout


def issue_keys(instance: Path, count: int = KEYS) -> list[str]:
    return [issue_key(instance, f"benchmark {number}") for number in range(count)]


@contextmanager
def running(
    command: Sequence[str | Path],
    *,
    port: int,
    log: Path,
    ready: Request | str,
    env: Mapping[str, str] | None = None,
    authority: Path | None = None,
) -> Iterator[Server]:
    """Run a server in its log's folder. It has started when `ready`, or that path, gets a 200."""
    url = f"{'https' if authority else 'http'}://127.0.0.1:{port}"
    began = time.perf_counter()
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=log.parent,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        probe = Request(url + ready, authority=authority) if isinstance(ready, str) else ready
        while not _answers(probe):
            if process.poll() is not None or time.perf_counter() - began > _START_SECONDS:
                raise SystemExit(f"The server did not start. See {log}")
            time.sleep(0.05)
        yield Server(url, process.pid, time.perf_counter() - began)
    finally:
        _stop(process)


@contextmanager
def doorkeep_server(instance: Path, *flags: str, authority: Path | None = None) -> Iterator[Server]:
    """`doorkeep serve` with these flags and the instance's settings, logging to a file."""
    port = free_port()
    command: Command = [DOORKEEP, "--instance", instance, "serve", "--port", str(port), *flags]
    log = instance / "server.log"
    with running(command, port=port, log=log, ready="/ready", authority=authority) as server:
        yield server


def run_load(request: Request, *, connections: int, seconds: int) -> Load:
    if not shutil.which("wrk"):
        raise SystemExit(
            "The load comes from wrk. Install it: apt install wrk, or brew install wrk"
        )
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=60s"]
    command += [f"--header={name}: {value}" for name, value in request.headers.items()]
    command += [f"--script={Path(__file__).with_name('wrk.lua')}", request.url]
    bodies = [] if request.body is None else [request.body, *request.other_bodies]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(number)) for number in range(len(bodies))]
        for file, body in zip(files, bodies, strict=True):
            file.write_bytes(body)
        command += ["--", str(len(files)), *map(str, files), *request.keys]
        done = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=seconds + 30)
    return Load(**json.loads(done.stdout.splitlines()[-1]))


def time_each(request: Request, count: int, pause_seconds: float = 0) -> list[float]:
    """Milliseconds, on one connection. wrk's percentiles count a single pause many times."""
    keys = islice(cycle(request.keys or [""]), count)
    return time_in_turn([replace(request, key=key or ()) for key in keys], pause_seconds)


def time_in_turn(calls: Sequence[Request], pause_seconds: float = 0) -> list[float]:
    times = []
    with closing(HTTPConnection(urlsplit(calls[0].url).netloc, timeout=60)) as connection:
        for request in calls:
            headers = {"Content-Type": "application/json", **request.headers}
            began = time.perf_counter()
            connection.request(request.method, request.url, request.body, headers)
            (reply := connection.getresponse()).read()
            times.append((time.perf_counter() - began) * 1000)
            if reply.status != 200:
                raise SystemExit(f"{request.url} answered {reply.status}")
            time.sleep(pause_seconds)
    return times


def sound(rounds: Sequence[Load]) -> Load:
    """`typical`, where no request may have failed."""
    if (load := typical(rounds)).failures:
        raise SystemExit(f"{load.failures} requests failed; see the logs in {WORK}")
    return load


def typical(rounds: Sequence[Load]) -> Load:
    """The median of each figure over the rounds, and the totals of the counts."""
    return Load(
        rate=median(load.rate for load in rounds),
        median_ms=median(load.median_ms for load in rounds),
        p99_ms=median(load.p99_ms for load in rounds),
        requests=sum(load.requests for load in rounds),
        failures=sum(load.failures for load in rounds),
    )


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, with every column but the first aligned to the right."""
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    print(f"\n### {title}\n")
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), flush=True)


def _answers(probe: Request) -> bool:
    try:
        return probe.send(timeout=5).status_code == 200
    except requests.RequestException:
        return False


def _family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def _stop(process: subprocess.Popen[bytes]) -> None:
    family = _family(process.pid) if process.poll() is None else []
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        process.wait(10)
    # Some servers leave workers behind, in process groups of their own.
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
