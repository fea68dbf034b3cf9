"""What gunicorn's flags and the machine must allow before anything starts."""

import os
import socket

from gunicorn.arbiter import Arbiter

from doorkeep.addresses import join_authority, parse_address
from doorkeep.config.exposure import check_servable
from doorkeep.config.service import Config
from doorkeep.errors import ConfigError
from doorkeep.server.worker import DoorkeepWorker


def check_launch(arbiter: Arbiter, config: Config) -> None:
    if arbiter.cfg.worker_class is not DoorkeepWorker:
        raise ConfigError("doorkeep's limits and deadlines need its own worker. Leave out -k.")
    if arbiter.cfg.reuse_port:
        raise ConfigError("doorkeep's workers share one socket. Leave out --reuse-port.")
    if arbiter.cfg.is_ssl:
        raise ConfigError("Set server.certificate and server.private_key in doorkeep.toml instead.")
    if not all(isinstance(each, tuple) and parse_address(each[0]) for each in arbiter.cfg.address):
        raise ConfigError("Bind to an IP address or localhost: callers are told apart by theirs.")
    check_servable(config, [host for host, _ in arbiter.cfg.address])
    inherits_sockets = "LISTEN_FDS" in os.environ or arbiter.master_pid
    for host, port in () if inherits_sockets else arbiter.cfg.address:
        _check_port_is_free(host, port)


def _check_port_is_free(host: str, port: int) -> None:
    """gunicorn would try for five seconds and log a dozen lines."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except OSError as error:
        raise ConfigError(
            f"Cannot listen on {join_authority(host, port)}: {error.strerror}. "
            "Choose another port or host."
        ) from error
