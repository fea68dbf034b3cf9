"""The instance folder: configuration, database, stored secrets and caches."""

import os
import sysconfig
from pathlib import Path

from doorkeep.errors import ConfigError

CONFIG_FILE = "doorkeep.toml"


def find_instance(given: str | os.PathLike[str] | None = None) -> Path:
    """Nothing is created here: whatever first writes to the folder does that."""
    folder = Path(given or os.environ.get("DOORKEEP_INSTANCE") or "instance").expanduser().resolve()
    packages = Path(sysconfig.get_path("purelib")).resolve()
    if folder.is_relative_to(packages) or {"site-packages", "dist-packages"} & set(folder.parts):
        raise ConfigError(
            f"The instance folder {folder} is among installed packages, where an upgrade could "
            "delete it. Choose another with --instance or DOORKEEP_INSTANCE."
        )
    if folder.exists() and not folder.is_dir():
        raise ConfigError(f"The instance folder {folder} is a file. Choose a folder.")
    return folder
