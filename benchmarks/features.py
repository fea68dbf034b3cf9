"""The classifier route away from the side-by-side workloads, and the command line's start-up.

Run as `python -m benchmarks.features`. Each case has one connection, with 50 keys in turn.
"""

import json
import socket
import ssl
import subprocess
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import click
import numpy as np
import pandas as pd
import trustme
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import harness
from benchmarks.harness import Request, Server
from doorkeep.models.tabular.checkpoint import save_model
from doorkeep.models.tabular.importing import from_sklearn

WIDTHS = (4, 64, 784)
RANDOM = np.random.default_rng(0)


@click.command(help=__doc__)
@click.option("--seconds", type=click.IntRange(1, 60), default=2, show_default=True)
def main(seconds: int) -> None:
    instance = harness.scratch("features")
    routes = "".join(fit_route(instance, width) for width in WIDTHS)
    keys = harness.issue_keys(instance)
    rows, stalls = [], []
    for tls in (False, True):
        with serving(instance, routes, tls=tls) as server:
            for name, request, status in cases(server.url, keys, tls=tls):
                if (got := request.send().status_code) != status:
                    raise SystemExit(f"{name}: status {got}, not {status}")
                load = harness.run_load(request, connections=1, seconds=seconds)
                size = f"{len(request.body or b'') / 1000:,.1f}"
                rows.append([name, size, f"{load.rate:,.0f}", f"{load.median_ms:.2f}"])
            times = beside_stallers(Request(f"{server.url}/w4", body(4, 1), keys, authority(tls)))
            stalls.append(["TLS" if tls else "Plain", f"{median(times):.1f}", f"{max(times):.1f}"])
    harness.print_table("Requests", ["Case", "Body, kB", "Per second", "Median, ms"], rows)
    harness.print_table("A new caller beside 200 stallers, ms", ["", "Median", "Worst"], stalls)
    commands = (["--help"], ["serve", "--help"], ["train", "--help"], ["access", "list"], ["check"])
    rows = [[f"`{' '.join(each)}`", f"{command_ms(instance, each):.0f}"] for each in commands]
    harness.print_table("Commands", ["Command", "ms"], rows)


def names(width: int) -> list[str]:
    return [f"feature_{index}" for index in range(width)]


def fit_route(instance: Path, width: int) -> str:
    """Barely fitted, since only the sizes matter here."""
    table = pd.DataFrame(RANDOM.normal(size=(200, width)), columns=names(width))
    network = MLPClassifier((8,) if width == 4 else (128, 64), max_iter=5, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        fitted = make_pipeline(StandardScaler(), network).fit(
            table, np.arange(200) % min(width, 10)
        )
    save_model(from_sklearn(fitted), instance / f"w{width}.safetensors")
    route = f'path = "/w{width}"\ncheckpoint = "w{width}.safetensors"\nmax_rows = 4096'
    return f"[[classifier]]\n{route}\n"


def authority(tls: bool) -> Path | None:
    return harness.WORK / "features/authority.pem" if tls else None


@contextmanager
def serving(instance: Path, routes: str, *, tls: bool) -> Iterator[Server]:
    settings = ""
    if trusted := authority(tls):
        issuer = trustme.CA()
        issuer.cert_pem.write_to_path(str(trusted))
        issuer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            str(instance / "tls.pem")
        )
        (instance / "tls.pem").chmod(0o600)
        settings = '[server]\ncertificate = "tls.pem"\nprivate_key = "tls.pem"\n'
    (instance / "doorkeep.toml").write_text(settings + routes)
    with harness.doorkeep_server(instance, authority=trusted) as server:
        yield server


def body(width: int, count: int, *, digits: int = 17, order: str = "") -> bytes:
    rows = RANDOM.normal(size=(count, width)).round(digits).tolist()
    inputs = [dict(zip(names(width), row, strict=True)) for row in rows] if order else rows
    return json.dumps({"inputs": inputs}, sort_keys=order == "sorted").encode()


def tensor_call(
    url: str, keys: Sequence[str], width: int, count: int, *, is_binary: bool
) -> Request:
    """For the Open Inference Protocol, with both outputs in the same encoding as the rows."""
    rows, path = RANDOM.normal(size=(count, width)), f"{url}/v2/models/w{width}/infer"
    tensor = {"name": "rows", "shape": rows.shape, "datatype": "FP64"}
    if not is_binary:
        flat = {"inputs": [{**tensor, "data": rows.ravel().tolist()}]}
        return Request(path, json.dumps(flat).encode(), keys)
    inputs = [{**tensor, "parameters": {"binary_data_size": rows.nbytes}}]
    head = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    length = ("Inference-Header-Content-Length", str(len(head)))
    return Request(path, head + rows.tobytes(), keys, more_headers=(length,))


def cases(url: str, keys: Sequence[str], *, tls: bool) -> Iterator[tuple[str, Request, int]]:
    def call(width: int, count: int, *, digits: int = 17, order: str = "") -> Request:
        content = body(width, count, digits=digits, order=order)
        return Request(f"{url}/w{width}", content, keys, authority(tls))

    over, small = (", TLS" if tls else ""), call(4, 1)
    yield f"1 row of 4{over}", small, 200
    yield f"1 row of 4, new connection{over}", replace(small, keep_alive=False), 200
    yield f"256 rows of 64{over}", call(64, 256), 200
    if tls:
        return
    yield "256 rows of 64, 2 decimals", call(64, 256, digits=2), 200
    yield "256 rows of 64, named", call(64, 256, order="fitted"), 200
    yield "1,562 rows of 64, 2 decimals", call(64, 1562, digits=2), 200
    yield "4,096 rows of 4", call(4, 4096), 200
    yield "1 row of 784", call(784, 1), 200
    yield "127 rows of 784, 2 decimals", call(784, 127, digits=2), 200
    yield "32 rows of 784, named in another order", call(784, 32, order="sorted"), 200
    yield "OIP, 1 row of 4", tensor_call(url, keys, 4, 1, is_binary=False), 200
    yield "OIP, 256 rows of 64", tensor_call(url, keys, 64, 256, is_binary=False), 200
    yield "OIP, 256 rows of 64, binary", tensor_call(url, keys, 64, 256, is_binary=True), 200
    yield "OIP, 1,562 rows of 64, binary", tensor_call(url, keys, 64, 1562, is_binary=True), 200
    yield "Refused: invalid body", replace(small, body=b'{"inputs": [[1, 2, null, 4]]}'), 400
    yield "Refused: unknown key", replace(small, key="dk_wrong"), 401
    yield "`/health`", Request(f"{url}/health"), 200
    yield "`/openapi.json`", Request(f"{url}/openapi.json", key=keys), 200


def beside_stallers(request: Request) -> list[float]:
    """Milliseconds for whole calls, connecting included, while 200 clients stall in five ways."""
    target = urlsplit(request.url)
    head = f"POST {target.path} HTTP/1.1\r\nHost: {target.netloc}\r\n"
    head += f"Authorization: Bearer {request.keys[0]}\r\nContent-Type: application/json\r\n"
    big = body(4, 4096).decode()
    whole = f"Content-Length: {len(big)}\r\n\r\n{big}"
    stalls = (None, head, head + whole[:99], head + whole, f"{head}Connection: close\r\n{whole}")
    context = ssl.create_default_context(cafile=request.authority)
    with ExitStack() as stack:
        for stall in stalls * 40:
            address = ("127.0.0.1", target.port or 0)
            client = socket.create_connection(address, 10, ("127.0.0.2", 0))
            if stall and request.authority:
                client = context.wrap_socket(client, server_hostname="127.0.0.1")
            stack.enter_context(client).sendall((stall or "").encode())
        time.sleep(0.5)  # the 80 whole requests are real work, not stalling
        return [1000 * request.send().elapsed.total_seconds() for _ in range(200)]


def command_ms(instance: Path, arguments: list[str]) -> float:
    times = []
    for _ in range(7):
        began = time.perf_counter()
        command: harness.Command = [harness.DOORKEEP, "--instance", instance, *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(1000 * (time.perf_counter() - began))
    return median(times)


if __name__ == "__main__":
    main()
