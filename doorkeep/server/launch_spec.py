"""What to serve, as the launcher hands it to the workers."""

import shlex
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from shutil import which

from doorkeep.addresses import url_host
from doorkeep.config.loading import load_access_settings
from doorkeep.config.locations import is_database_file
from doorkeep.config.service import Config
from doorkeep.errors import ConfigError


def owner_command(config: Config) -> str:
    """The start of an `access` command that reaches this service's store from any folder."""
    script = Path(sys.executable).with_name("doorkeep")
    if script.exists():
        program = ["doorkeep" if which("doorkeep") == str(script) else str(script)]
    else:
        program = [sys.executable, "-m", "doorkeep"]
    return shlex.join([*program, "--instance", config.instance, "access", *_db_option(config)])


def _db_option(config: Config) -> list[str]:
    database = config.access.database
    with suppress(ConfigError):
        if load_access_settings(Path(config.instance)).database == database:
            return []
    if is_database_file(database):
        return ["--db", str(config.locate(database))]
    # A URL may hold a password, so it is not repeated.
    return ["--db", "URL" if "://" in database else database]


def describe_service(config: Config, url: str) -> str:
    lines = [f"Serving {config.title} at {url}"]
    if config.server.behind_ingress and config.server.hostnames:
        url = f"https://{url_host(config.server.hostnames[0])}"
    lines += [f"  POST {url}{route.path}" for route in config.routes]
    if config.access.token is None:
        command = owner_command(config)
        lines += [
            f"Developers start at {url}/docs",
            f"See applications:  {command} list",
            f"Approve one:       {command} approve ID",
        ]
    if config.access.allow_anonymous:
        lines.append("Anonymous calls from this machine are allowed.")
    return "\n".join(lines)


@dataclass(frozen=True)
class LaunchSpec:
    # Called at the start, and again for each reload.
    read_config: Callable[[], Config]
    # By route path: models from the owner's Python program, in place of files.
    in_memory: Mapping[str, object] = field(default_factory=dict)
    # The text to print once the service answers at this URL.
    banner: Callable[[Config, str], str] = describe_service
