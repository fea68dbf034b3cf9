"""How each peer is installed, started and asked.

Each has one worker and one BLAS thread, on loopback, with no authentication, access log or
telemetry, and it returns the probabilities alone.
"""

import json
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from operator import itemgetter
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from benchmarks.harness import Request, Server, free_port, peer_environment, running

_HERE = Path(__file__).resolve().parent
_QUIET = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "DO_NOT_TRACK": "1",
    "BENTOML_DO_NOT_TRACK": "True",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
REQUIREMENTS: Mapping[str, Sequence[str]] = {
    "litserve": ["litserve==0.2.19"],
    "bentoml": ["bentoml==1.4.40", "uvloop", "httptools"],
    "mlserver": ["mlserver==1.7.1", "mlserver-sklearn==1.7.1", "httptools"],
    "mlflow": ["mlflow==3.19.*", "uvloop", "httptools"],
    "mosec": ["mosec==0.9.8", "orjson"],
}


def rows_as_inputs(rows: np.ndarray) -> Any:
    return {"inputs": rows.tolist()}


@dataclass(frozen=True)
class Peer:
    """One way to run a package. `command` takes a folder with pipeline.joblib, and the port."""

    package: str
    command: Callable[[Path, int, Mapping[str, str]], list[str]]
    path: str = "/predict"
    body: Callable[[np.ndarray], Any] = rows_as_inputs
    probabilities: Callable[[Any], Any] = itemgetter("probabilities")
    env: Mapping[str, str] = field(default_factory=dict)
    # What the model needs besides scikit-learn.
    libraries: Sequence[str] = ()

    def install(self) -> Path:
        # The same releases as here, so that it can load our pickle.
        pinned = [f"{name}=={version(name)}" for name in ("scikit-learn", *self.libraries)]
        name = f"{self.package}-tables" if self.libraries else self.package
        return peer_environment(name, [*REQUIREMENTS[self.package], *pinned])

    def request(self, url: str, rows: np.ndarray) -> Request:
        return Request(url + self.path, json.dumps(self.body(rows), separators=(",", ":")).encode())

    @contextmanager
    def serving(self, pipeline: Any, rows: np.ndarray, folder: Path) -> Iterator[Server]:
        joblib.dump(pipeline, folder / "pipeline.joblib")
        env = {
            **_QUIET,
            **self.env,
            "PATH": f"{self.install()}{os.pathsep}{os.environ['PATH']}",
            "BENTOML_HOME": str(folder),
        }
        port = free_port()
        first = self.request(f"http://127.0.0.1:{port}", rows)
        command = self.command(folder, port, env)
        with running(command, port=port, log=folder / "server.log", ready=first, env=env) as server:
            yield server


def _litserve(folder: Path, port: int, env: Mapping[str, str]) -> list[str]:
    return ["python", str(_HERE / "litserve_app.py"), str(port)]


def _bentoml(folder: Path, port: int, env: Mapping[str, str]) -> list[str]:
    (folder / "service.py").write_bytes((_HERE / "bentoml_app.py").read_bytes())
    service = "service:Batching" if "BATCH" in env else "service:Plain"
    return ["bentoml", "serve", service, "--host", "127.0.0.1", "--port", str(port)]


def _mlserver(folder: Path, port: int, env: Mapping[str, str]) -> list[str]:
    settings = {
        "host": "127.0.0.1",
        "http_port": port,
        "grpc_port": free_port(),
        "metrics_endpoint": None,
        "parallel_workers": 0,
        "debug": False,
        "gzip_enabled": False,
    }
    model: dict[str, Any] = {
        "name": "model",
        "implementation": "mlserver_sklearn.SKLearnModel",
        "parameters": {"uri": "pipeline.joblib"},
    }
    if "BATCH" in env:
        model |= {"max_batch_size": int(env["BATCH"]), "max_batch_time": 0.002}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model))
    return ["mlserver", "start", "."]


def _mlflow(folder: Path, port: int, env: Mapping[str, str]) -> list[str]:
    save = ["python", str(_HERE / "mlflow_save.py")]
    subprocess.run(save, cwd=folder, env={**os.environ, **env}, check=True, capture_output=True)
    listen = ["--host", "127.0.0.1", "--port", str(port)]
    return ["mlflow", "models", "serve", "-m", "model", "--env-manager", "local", *listen]


def _mosec(folder: Path, port: int, env: Mapping[str, str]) -> list[str]:
    listen = ["--address", "127.0.0.1", "--port", str(port)]
    return ["python", str(_HERE / "mosec_app.py"), *listen, "--log-level", "warning"]


def _as_tensor(rows: np.ndarray) -> Any:
    tensor = {
        "name": "rows",
        "shape": rows.shape,
        "datatype": "FP64",
        "data": rows.ravel().tolist(),
    }
    return {"inputs": [tensor], "outputs": [{"name": "predict_proba"}]}


def _from_tensor(reply: Any) -> Any:
    return np.reshape(reply["outputs"][0]["data"], reply["outputs"][0]["shape"])


_BENTOML = Peer("bentoml", _bentoml, probabilities=list)
_MLSERVER = Peer("mlserver", _mlserver, "/v2/models/model/infer", _as_tensor, _from_tensor)
_MOSEC = Peer("mosec", _mosec, "/inference")
_MLFLOW = Peer(
    "mlflow",
    _mlflow,
    "/invocations",
    probabilities=itemgetter("predictions"),
    env={"UVICORN_ACCESS_LOG": "false"},
)
_BATCH = {"BATCH": "16"}

PEERS: Mapping[str, Peer] = {
    "litserve": Peer("litserve", _litserve),
    "bentoml": _BENTOML,
    "bentoml-batching": replace(_BENTOML, env=_BATCH),
    "mlserver": _MLSERVER,
    "mlserver-batching": replace(_MLSERVER, env=_BATCH),
    "mlflow": _MLFLOW,
    "mosec": _MOSEC,
    "mosec-batching": replace(_MOSEC, env=_BATCH),
}
