"""The `[[classifier]]` and `[[regressor]]` tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta

from doorkeep.config.section import Route, Text
from doorkeep.models.tabular.info import Task

_MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit


class TableRoute(Route, frozen=True, kw_only=True):
    task: ClassVar[Task]
    checkpoint: Text
    max_rows: Annotated[int, Meta(ge=1, le=4096)] = 256


class ClassifierRoute(TableRoute, frozen=True, kw_only=True):
    task = "classifier"


class RegressorRoute(TableRoute, frozen=True, kw_only=True):
    task = "regressor"


def with_tasks(settings: Mapping[str, Any], known: Mapping[str, Task] = {}) -> dict[str, Any]:
    """Move the routes under "classifier" that hold a regressor. `known` has tasks by path."""
    tables: dict[str, list[Any]] = {"classifier": [], "regressor": []}
    for route in settings.get("classifier", ()):
        tables[known.get(route["path"]) or _task_of(route["checkpoint"])].append(route)
    return {**settings, **tables}


def _task_of(checkpoint: str) -> Task:
    """If the file cannot be read, serving it will say why.

    safetensors would import numpy, which the server's master process does without.
    """
    try:
        with Path(checkpoint).open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = msgspec.json.decode(file.read(length) if length < _MAX_HEADER_BYTES else b"")
        task = msgspec.json.decode(header["__metadata__"]["doorkeep"])["model"]["task"]
    except (OSError, LookupError, RecursionError, TypeError, ValueError):
        return "classifier"
    return "regressor" if task == "regressor" else "classifier"
