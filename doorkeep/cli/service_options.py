"""The flags that override doorkeep.toml, for `serve`, `check` and `openapi` alike."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from doorkeep.config.instance import find_instance
from doorkeep.config.loading import load_config
from doorkeep.config.locations import database_from_here, from_here
from doorkeep.config.service import Config
from doorkeep.models.tabular.settings import with_tasks
from doorkeep.models.text.settings import route_for_task, takes_target
from doorkeep.terminal import add_options, instance_option

ReadConfig = Callable[[], Config]


def _pairs(_: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[list[str]]:
    pairs = [value.split("=", 1) for value in values]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise click.BadParameter(f"write it as {option.metavar}.")
    return pairs


_OPTIONS = (
    click.option("--host", metavar="ADDRESS", help="Where to listen.  [default: 127.0.0.1]"),
    click.option("--port", type=int, metavar="N", help="0 takes any free one.  [default: 8000]"),
    click.option("--workers", type=int, metavar="N", help="Processes.  [default: 1]"),
    click.option("--allow-anonymous", is_flag=True, help="Let local callers in without a key."),
    click.option("--access-db", metavar="PATH", help="The database of keys and usage."),
    click.option(
        "--model",
        multiple=True,
        metavar="PATH=FILE",
        callback=_pairs,
        help="Serve a classifier or regressor, as in /predict=iris.safetensors.",
    ),
    click.option(
        "--model-dir",
        multiple=True,
        metavar="TASK=DIR",
        callback=_pairs,
        help="Serve a text model at /v1/TASK.",
    ),
    click.option("--target-template", metavar="T", help="The prefix for a task that has a target."),
)


def with_service_options(command: Callable[[ReadConfig], None]) -> Callable[..., None]:
    @wraps(command)
    def run(**options: Any) -> None:
        instance = find_instance(instance_option())
        flags = _as_settings(**options)
        command(lambda: load_config(instance, with_tasks(flags)))

    return add_options(run, _OPTIONS)


def _as_settings(
    allow_anonymous: bool,
    access_db: str | None,
    model: list[list[str]],
    model_dir: list[list[str]],
    target_template: str | None,
    **server: Any,
) -> dict[str, Any]:
    if target_template is not None and not any(takes_target(task) for task, _ in model_dir):
        raise click.UsageError("--target-template goes with --model-dir sensations=DIR.")
    access: dict[str, Any] = {"allow_anonymous": True} if allow_anonymous else {}
    if access_db:
        access["database"] = database_from_here(access_db)
    return {
        "server": {name: value for name, value in server.items() if value is not None},
        "access": access,
        "classifier": [{"path": path, "checkpoint": from_here(file)} for path, file in model],
        "text": [route_for_task(task, folder, target_template) for task, folder in model_dir],
    }
