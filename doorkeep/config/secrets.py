"""Secret references (`env:`, `file:`, `stored:`) and the instance's stored secrets."""

import os
import re
from pathlib import Path

from doorkeep.errors import ConfigError
from doorkeep.files import expand_home, make_private_folder, written_atomically

MAX_SECRET_CHARACTERS = 16_384

_STORED_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_TOKEN = re.compile(r"[!-~]{32,2048}")


def is_reference(text: str) -> bool:
    return text.startswith(("env:", "file:", "stored:"))


def read_secret(reference: str, instance: str | Path, setting: str) -> str:
    """The secret's value. `setting` says in messages where the reference stands."""
    kind, _, name = reference.partition(":")
    if kind == "env":
        value, fix = os.environ.get(name), f"Set the environment variable {name}."
    elif kind == "stored":
        value = _read_file(StoredSecrets(Path(instance)).path(name), setting)
        fix = f"Store it with: doorkeep secrets set {name}"
    else:
        path = Path(instance, expand_home(name))
        value, fix = _read_file(path, setting), f"Put it in {path}."
    if not (value and value.strip()):
        raise ConfigError(f"{setting}: the secret {reference} is missing or empty. {fix}")
    return _one_line(value, f"{setting}: the secret {reference}")


def read_token(reference: str, instance: str | Path, setting: str) -> str:
    token = read_secret(reference, instance, setting)
    if not _TOKEN.fullmatch(token):
        raise ConfigError(
            f"{setting}: the secret {reference} must be 32 to 2048 visible ASCII characters. "
            "Make one with: openssl rand -hex 32"
        )
    return token


def _read_file(path: Path, setting: str) -> str | None:
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            return file.read(MAX_SECRET_CHARACTERS + 3)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ConfigError(f"{setting}: cannot read {path}: {error.strerror}.") from error


def _one_line(value: str, subject: str) -> str:
    secret = value.strip()
    if not (secret.isprintable() and 1 <= len(secret) <= MAX_SECRET_CHARACTERS):
        raise ConfigError(
            f"{subject} must be one line of UTF-8 text, 1 to {MAX_SECRET_CHARACTERS} characters."
        )
    return secret


class StoredSecrets:
    """One 0600 file for each secret, in the instance's `secrets/` folder."""

    def __init__(self, instance: Path) -> None:
        self._folder = instance / "secrets"

    def path(self, name: str) -> Path:
        if not _STORED_NAME.fullmatch(name):
            raise ConfigError("A secret's name is 1 to 64 letters, digits, '_' and '-'.")
        return self._folder / name

    def names(self) -> list[str]:
        # Not `glob` or `exists`, which take a folder that they may not read for an empty one.
        try:
            paths = list(self._folder.iterdir())
        except FileNotFoundError:
            return []
        return sorted(path.name for path in paths if _STORED_NAME.fullmatch(path.name))

    def set(self, name: str, value: str, *, overwrite: bool) -> None:
        path, secret = self.path(name), _one_line(value, "A secret")
        make_private_folder(self._folder)
        with written_atomically(path, overwrite=overwrite, mode=0o600) as draft:
            draft.write_text(secret, encoding="utf-8")

    def delete(self, name: str) -> None:
        if name not in self.names():
            raise ConfigError(f"No secret is stored as {name}. See: doorkeep secrets list")
        self.path(name).unlink()
