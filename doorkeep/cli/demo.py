import subprocess
import sys
from contextlib import closing
from pathlib import Path

import click

from doorkeep.access.keys import decisions
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.stores.opening import open_store
from doorkeep.config.instance import find_instance
from doorkeep.config.loading import make_config
from doorkeep.config.service import Config
from doorkeep.errors import DoorkeepError
from doorkeep.files import make_private_folder
from doorkeep.server.foreground import serve
from doorkeep.server.launch_spec import LaunchSpec, describe_service
from doorkeep.terminal import instance_option

_CHECKPOINT = "iris.safetensors"


@click.command("demo")
@click.option("--port", type=int, default=8000, show_default=True, metavar="N")
def command(port: int) -> None:
    """Train Iris, issue a key, and serve it at /predict.

    Everything goes into the instance's demo/ folder.
    """
    folder = find_instance(instance_option()) / "demo"
    settings = {
        "title": "doorkeep demo",
        "server": {"port": port},
        "classifier": [{"path": "/predict", "checkpoint": _CHECKPOINT}],
    }
    config = make_config(settings, folder)
    _train_once(make_private_folder(folder) / _CHECKPOINT)
    serve(LaunchSpec(lambda: config, banner=_banner))


def _train_once(checkpoint: Path) -> None:
    if checkpoint.exists():
        return
    click.echo("Training a classifier on Iris...")
    # In a process of its own, so that the server never carries scikit-learn.
    train = [sys.executable, "-P", "-m", "doorkeep", "train", "iris", "--out", str(checkpoint)]
    result = subprocess.run(train, capture_output=True, text=True, check=False)
    if result.returncode:
        raise DoorkeepError(result.stderr.strip().removeprefix("Error: "))


def _banner(config: Config, url: str) -> str:
    """The key is issued only now, so that a start that fails leaves none behind."""
    store = open_store(config.access.database, Path(config.instance), create=False, wait_seconds=5)
    with closing(store):
        _, key = decisions.issue(store, config.access, Applicant("Demo"), {"rpm": 60})
    return (
        f"{describe_service(config, url)}\n\nTry it from another terminal:\n\n"
        f"curl {url}/predict -H 'Authorization: Bearer {key}' "
        "-H 'Content-Type: application/json' -d '{\"inputs\": [[6.7, 3.0, 5.2, 2.3]]}'\n"
    )
