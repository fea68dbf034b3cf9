"""From TOML, flags or the builder's calls to a validated `Config`."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from doorkeep.config.instance import CONFIG_FILE
from doorkeep.config.service import Access, Config, config_type
from doorkeep.errors import ConfigError
from doorkeep.registry import KINDS
from doorkeep.validation import explain, unknown_field

Settings = Mapping[str, Any]


def make_config(settings: Settings, instance: Path, source: str = "") -> Config:
    """The one validation that every way of configuring the service goes through."""
    prefix = f"{source}: " if source else ""
    if "instance" in settings:
        raise ConfigError(f"{prefix}instance is chosen with --instance or DOORKEEP_INSTANCE.")
    try:
        return msgspec.convert({**settings, "instance": str(instance)}, config_type())
    except msgspec.ValidationError as error:
        sentence = explain(error, config_type(), "the top level", settings).replace(
            "only instance, ", "only "
        )
        if name := unknown_field(error):
            sentence = sentence.replace("an unknown field", f"the unknown key {name!r}")
        # The cause would quote the value, which may be a misplaced secret.
        raise ConfigError(f"{prefix}{sentence.replace('an object', 'a table')}.") from None


def overlay(settings: Settings, changes: Settings) -> dict[str, Any]:
    """`settings` with `changes` laid over them, table by table."""
    merged = dict(settings)
    for name, value in changes.items():
        current = settings.get(name)
        both_tables = isinstance(current, Mapping) and isinstance(value, Mapping)
        merged[name] = {**settings[name], **value} if both_tables else value
    return merged


def read_settings(instance: Path) -> dict[str, Any]:
    path = instance / CONFIG_FILE
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.") from error


def load_config(instance: Path, flags: Settings | None = None) -> Config:
    """The instance's TOML, if it has one, with the command line's settings on top."""
    settings = read_settings(instance)
    config = make_config(settings, instance, str(instance / CONFIG_FILE))
    if not flags:
        return config
    routes = {kind: _with_flag_routes(settings, flags, kind) for kind in KINDS}
    return make_config(overlay(settings, {**flags, **routes}), instance, "Command line")


def _with_flag_routes(settings: Settings, flags: Settings, kind: str) -> list[Settings]:
    """A flag that names a configured path changes that route and keeps its other settings."""
    configured = {route["path"]: route for route in settings.get(kind, ())}
    flagged = [{**configured.pop(route["path"], {}), **route} for route in flags.get(kind, ())]
    return [*configured.values(), *flagged]


def load_access_settings(instance: Path) -> Access:
    return _load_only("access", instance).access


def load_currency(instance: Path) -> str:
    return _load_only("currency", instance).currency


def load_title(instance: Path) -> str:
    return _load_only("title", instance).title


def _load_only(name: str, instance: Path) -> Config:
    """So that a mistake elsewhere never keeps the owner from revoking a key."""
    settings = {key: value for key, value in read_settings(instance).items() if key == name}
    return make_config(settings, instance, str(instance / CONFIG_FILE))
