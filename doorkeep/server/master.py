"""gunicorn's master process, and the one set of settings that every launch uses."""

import logging
import os
import signal
import socket
import sys
import time
from typing import Any, NoReturn

from gunicorn.arbiter import Arbiter
from gunicorn.errors import HaltServer

from doorkeep.addresses import join_authority, parse_address
from doorkeep.config.exposure import check_servable
from doorkeep.config.service import Config
from doorkeep.errors import ConfigError, DoorkeepError
from doorkeep.server.shared_state import SharedState
from doorkeep.server.worker import HANDLED_SIGNALS, DoorkeepWorker

# The longest `timeout_ms` that a route can have, and then some: running work may always finish.
_GRACEFUL_SECONDS = 630


class StartFailed(SystemExit):
    """gunicorn lets only `SystemExit` through without a traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(f"Error: {message}")
        self.message = message


def gunicorn_settings(config: Config) -> dict[str, Any]:
    server = config.server
    return {
        "bind": join_authority(str(parse_address(server.host)), server.port),
        "workers": server.workers,
        "worker_class": DoorkeepWorker,
        "graceful_timeout": _GRACEFUL_SECONDS,
        # A model's library can hold the interpreter for many seconds while it loads.
        "timeout": 300,
        "control_socket_disable": True,
        "loglevel": "warning",
        "proc_name": "doorkeep",
        "on_starting": lambda arbiter: Master.adopt(arbiter, config),
    }


class Master(Arbiter):  # type: ignore[misc]
    shared_state: SharedState

    @classmethod
    def adopt(cls, arbiter: Any, config: Config) -> None:
        try:
            _check_launch(arbiter, config)
        except DoorkeepError as error:
            raise StartFailed(str(error)) from None
        # The gunicorn command makes its own Arbiter and has no setting for another class.
        arbiter.__class__ = cls
        arbiter.WORKERS = {}
        arbiter.shared_state = SharedState()
        arbiter.cfg.set(
            "pre_fork", lambda _, worker: setattr(worker, "shared_state", arbiter.shared_state)
        )
        arbiter.cfg.set("child_exit", cls._after_worker_exit)
        arbiter.log.error_log.addFilter(lambda _: not arbiter.shared_state.failure())
        _log_to_stderr()

    def _after_worker_exit(self, worker: DoorkeepWorker) -> None:
        self.shared_state.forget_worker(worker.pid)
        # gunicorn would replace it for ever, and each replacement would die the same way.
        if self.LISTENERS and self.shared_state.served_config() is None:
            self.shared_state.set_failure(
                "A worker died while it loaded the models. If memory ran out, serve fewer or "
                "smaller models, or use fewer workers."
            )
            raise HaltServer("Worker failed to boot.", self.WORKER_BOOT_ERROR)

    def handle_hup(self) -> None:
        """Workers reload in place: no connection is dropped, and a failure changes nothing."""
        self.kill_workers(signal.SIGHUP)

    def handle_int(self) -> None:
        self.handle_term()

    def spawn_worker(self) -> Any:
        master = os.getpid()
        # The child inherits the block, so no signal reaches it before its own handlers do.
        signal.pthread_sigmask(signal.SIG_BLOCK, HANDLED_SIGNALS)
        try:
            return super().spawn_worker()
        except SystemExit as leaving:
            if os.getpid() == master:
                raise
            _exit_worker(leaving.code)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)

    def reap_workers(self) -> None:
        try:
            super().reap_workers()
        except HaltServer:
            if self.LISTENERS:  # otherwise the first worker's failure is already stopping us
                raise

    def halt(self, reason: str | None = None, exit_status: int = 0) -> None:
        try:
            super().halt(reason, exit_status)
        except SystemExit:
            if failure := self.shared_state.failure():
                raise StartFailed(failure) from None
            raise
        finally:
            self.log.error_log.filters.clear()
            self.shared_state.remove()


def _exit_worker(status: object) -> NoReturn:
    """Unwinding would run the `finally` blocks and exit hooks of the owner's script."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status if isinstance(status, int) else 1)


def _check_launch(arbiter: Any, config: Config) -> None:
    if arbiter.worker_class is not DoorkeepWorker:
        raise ConfigError("doorkeep's limits and deadlines need its own worker. Leave out -k.")
    if arbiter.cfg.reuse_port:
        raise ConfigError("doorkeep's workers share one socket. Leave out --reuse-port.")
    if arbiter.cfg.is_ssl:
        raise ConfigError("Set server.certificate and server.private_key in doorkeep.toml instead.")
    if not all(isinstance(each, tuple) and parse_address(each[0]) for each in arbiter.address):
        raise ConfigError("Bind to an IP address or localhost: callers are told apart by theirs.")
    check_servable(config, [host for host, _ in arbiter.address])
    inherits_sockets = "LISTEN_FDS" in os.environ or arbiter.master_pid
    for host, port in () if inherits_sockets else arbiter.address:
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


def _log_to_stderr() -> None:
    logger = logging.getLogger("doorkeep")
    if not logger.hasHandlers():
        formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
        formatter.converter = time.gmtime
        handler = logging.StreamHandler()
        handler.setFormatter(formatter)
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
