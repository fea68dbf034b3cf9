"""Empty files in the instance folder, one for each store that it has had."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path


def is_marked(instance: Path, store_name: str) -> bool:
    return os.path.exists(_marker(instance, store_name))  # noqa: PTH110


def mark(instance: Path, store_name: str) -> None:
    # An instance folder may be read-only, or not exist, when the store is somewhere else.
    with suppress(OSError):
        _marker(instance, store_name).touch(mode=0o600, exist_ok=False)


def _marker(instance: Path, store_name: str) -> Path:
    # Relative, so that the marker holds when the whole folder is moved.
    name = store_name.removeprefix(f"{instance}{os.sep}")
    return instance / f"store-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}.marker"
