"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from doorkeep.errors import DoorkeepError


def expand_home(path: str | os.PathLike[str]) -> Path:
    """As in a shell, `~name` stays as it is if there is no such user. `pathlib` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def make_private_folder(folder: Path) -> Path:
    """Create `folder` and its missing parents, each for the current user alone."""
    try:
        for missing in reversed([p for p in (folder, *folder.parents) if not p.exists()]):
            missing.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise DoorkeepError(f"Cannot create {folder}: {error.strerror}.") from error
    return folder


def check_destination(path: Path, *, overwrite: bool) -> None:
    """Fail before long work, not after it."""
    if path.is_dir():
        raise DoorkeepError(f"{path} is a folder. Give a file name.")
    if path.exists() and not overwrite:
        raise DoorkeepError(f"{path} exists. Choose another name, or add --force to replace it.")
    if not path.parent.is_dir():
        raise DoorkeepError(f"The folder {path.parent} does not exist. Create it first.")


@contextmanager
def written_atomically(path: Path, *, overwrite: bool, mode: int = 0o666) -> Iterator[Path]:
    """Yield an empty draft beside `path`, which takes its name when the block succeeds."""
    check_destination(path, overwrite=overwrite)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        draft.touch(mode=mode, exist_ok=False)
        yield draft
        flush(draft)
        check_destination(path, overwrite=overwrite)
        draft.replace(path)
        flush(path.parent)
    except OSError as error:
        raise DoorkeepError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)


def flush(path: Path) -> None:
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
