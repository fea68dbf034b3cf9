"""Rules that span settings: what may be served, and to which network."""

from collections.abc import Iterable

from doorkeep.addresses import parse_address
from doorkeep.config.service import Config
from doorkeep.errors import ConfigError


def check_servable(config: Config, hosts: Iterable[str] | None = None) -> None:
    """`hosts` are the addresses really listened on, where a launcher may have chosen others."""
    if not config.routes:
        *others, last = (f"[[{kind}]]" for kind in config.routes_by_kind)
        raise ConfigError(
            f"No model is configured. Add a {', '.join(others)} or {last} table to "
            f"{config.locate('doorkeep.toml')}, or serve with --model PATH=FILE. "
            "`doorkeep demo` needs neither."
        )
    if config.access.allow_anonymous:
        _check_anonymous(config)
    for host in hosts or [config.server.host]:
        _check_bind(config, host)


def _check_anonymous(config: Config) -> None:
    conflicts = {
        "access.token": config.access.token,
        "server.hostnames": config.server.hostnames,
        "server.trusted_proxies": config.server.trusted_proxies,
    }
    for setting, value in conflicts.items():
        if value:
            raise ConfigError(
                f"access.allow_anonymous is for trying things locally and cannot be combined "
                f"with {setting}. Remove one of them."
            )


def _check_bind(config: Config, host: str) -> None:
    address = parse_address(host)
    if address is not None and address.is_loopback:
        return
    if config.access.allow_anonymous:
        raise ConfigError(
            f"Other machines can reach {host}, so access.allow_anonymous must be off. "
            "Turn it off, or listen on 127.0.0.1."
        )
    if config.server.certificate is None and not config.server.behind_ingress:
        raise ConfigError(
            f"Other machines can reach {host}, so it needs TLS. Set server.certificate and "
            "server.private_key, or listen on 127.0.0.1 behind a proxy. If a proxy on another "
            "machine or container ends TLS, set server.behind_ingress."
        )
    if address is not None and address.is_unspecified and not config.server.hostnames:
        raise ConfigError(
            f"Listening on {host} needs server.hostnames: list the names that callers will use."
        )
