"""Paths in flags and Python calls start from the current folder, not from the instance."""

import os

from doorkeep.config.secrets import is_reference
from doorkeep.files import expand_home


def from_here(path: str | os.PathLike[str]) -> str:
    return str(expand_home(path).absolute())


def is_database_file(location: str) -> bool:
    return not is_reference(location) and "://" not in location


def database_from_here(location: str) -> str:
    return from_here(location) if is_database_file(location) else location
