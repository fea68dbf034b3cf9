"""The instance folder: configuration, database, stored secrets and caches."""

import os
import sysconfig
from pathlib import Path

import click

from doorkeep.errors import ConfigError
from doorkeep.files import expand_home

CONFIG_FILE = "doorkeep.toml"


def find_instance(given: str | os.PathLike[str] | None = None) -> Path:
    """Nothing is created here: whatever first writes to the folder does that."""
    named = expand_home(given or os.environ.get("DOORKEEP_INSTANCE") or "instance")
    folder = Path(os.path.realpath(named))
    # Bytes that are not UTF-8 become surrogates, which the models' libraries refuse in a path.
    if any("\udc80" <= character <= "\udcff" for character in str(folder)):
        raise ConfigError(
            f"The path of the instance folder, {click.format_filename(folder)}, is not UTF-8. "
            "Rename it, or choose another with --instance or DOORKEEP_INSTANCE."
        )
    packages = Path(sysconfig.get_path("purelib")).resolve()
    if folder.is_relative_to(packages) or {"site-packages", "dist-packages"} & set(folder.parts):
        raise ConfigError(
            f"The instance folder {folder} is among installed packages, where an upgrade could "
            "delete it. Choose another with --instance or DOORKEEP_INSTANCE."
        )
    # Unlike `pathlib`, these leave a folder that is out of reach to whatever opens a file in it.
    if os.path.exists(folder) and not os.path.isdir(folder):  # noqa: PTH110, PTH112
        raise ConfigError(f"The instance folder {folder} is a file. Choose a folder.")
    return folder
