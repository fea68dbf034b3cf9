"""gunicorn's master process, and the one set of settings that every launch uses."""

import atexit
import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any, NoReturn

from gunicorn.arbiter import Arbiter
from gunicorn.errors import HaltServer

from doorkeep.addresses import join_authority, parse_address
from doorkeep.config.service import Config
from doorkeep.errors import DoorkeepError
from doorkeep.server.launch_checks import check_launch
from doorkeep.server.output_relay import OutputRelay, relay_standard_streams
from doorkeep.server.shared_state import SharedState
from doorkeep.server.worker import HANDLED_SIGNALS, STOP_SIGNALS, DoorkeepWorker

# The longest `timeout_ms` that a route can have, and then some: running work may always finish.
_GRACEFUL_SECONDS = 630


class StartFailed(SystemExit):
    """gunicorn lets only `SystemExit` through without a traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(f"Error: {message}")
        self.message = message


def gunicorn_settings(config: Config) -> dict[str, Any]:
    server, hooks = config.server, _MasterHooks(config)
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
        "on_starting": hooks.on_starting,
        "when_ready": hooks.when_ready,
        "pre_fork": hooks.pre_fork,
        "post_fork": hooks.post_fork,
        "worker_exit": hooks.worker_exit,
        "child_exit": hooks.child_exit,
        "pre_exec": hooks.pre_exec,
        "on_exit": hooks.on_exit,
    }


class _MasterHooks:
    """gunicorn's server hooks, under the names that its manual gives them."""

    _shared_state: SharedState

    def __init__(self, config: Config) -> None:
        self._config = config
        self._workers: set[DoorkeepWorker] = set()
        self._relays: list[OutputRelay] = []
        self._is_forking = False
        self._is_stopping = False

    def on_starting(self, arbiter: Arbiter) -> None:
        try:
            check_launch(arbiter, self._config)
        except DoorkeepError as error:
            raise StartFailed(str(error)) from None
        self._shared_state = SharedState()
        # Until `when_ready`, gunicorn's own handlers would get them. Threads inherit the block.
        signal.pthread_sigmask(signal.SIG_BLOCK, HANDLED_SIGNALS)
        self._relays = relay_standard_streams()
        atexit.register(self._close_relays)
        os.register_at_fork(after_in_parent=self._after_fork)
        logging.getLogger("gunicorn.error").addFilter(self._has_not_failed)
        _log_to_stderr()

    def when_ready(self, arbiter: Arbiter) -> None:
        gunicorns_handler = signal.getsignal(signal.SIGTERM)
        assert callable(gunicorns_handler)
        for number in STOP_SIGNALS:
            signal.signal(number, partial(self._stop, gunicorns_handler))
        signal.signal(signal.SIGHUP, self._reload_workers)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)

    def pre_fork(self, arbiter: Arbiter, worker: DoorkeepWorker) -> None:
        worker.shared_state = self._shared_state
        self._workers.add(worker)
        # The child inherits the block, so no signal reaches it before its own handlers do.
        signal.pthread_sigmask(signal.SIG_BLOCK, HANDLED_SIGNALS)
        self._is_forking = True

    def post_fork(self, arbiter: Arbiter, worker: DoorkeepWorker) -> None:
        self._is_forking = False
        for relay in self._relays:
            relay.after_fork()

    def worker_exit(self, arbiter: Arbiter, worker: DoorkeepWorker) -> None:
        if worker.pid != os.getpid():  # the master found that it was gone
            self._workers.discard(worker)
            return
        status = getattr(sys.exception(), "code", None)
        # gunicorn halts for each worker with such a status, and the second time with a traceback.
        if status in (Arbiter.WORKER_BOOT_ERROR, Arbiter.APP_LOAD_ERROR):
            self._shared_state.set_failure("gunicorn could not load the app, as it says above.")
            status = 1
        _exit_worker(status)

    def child_exit(self, arbiter: Arbiter, worker: DoorkeepWorker) -> None:
        state = self._shared_state
        self._workers.discard(worker)
        state.forget_worker(worker.pid)
        if self._is_stopping:
            return
        if state.served_config() is None and not state.failure():
            state.set_failure(
                "A worker died while it loaded the models. If memory ran out, serve fewer or "
                "smaller models, or use fewer workers."
            )
        # gunicorn would replace it for ever, and each replacement would die the same way.
        if state.failure():
            self._is_stopping = True
            raise HaltServer("Worker failed to boot.", Arbiter.WORKER_BOOT_ERROR)

    def pre_exec(self, arbiter: Arbiter) -> None:
        """The new master that SIGUSR2 starts outlives this one."""
        for relay in self._relays:
            relay.step_aside()

    def on_exit(self, arbiter: Arbiter) -> None:
        self._is_stopping = True
        # gunicorn does not wait for those it killed, and a second `serve()` would count them.
        while arbiter.WORKERS:
            arbiter.reap_workers()
            time.sleep(0.01)
        failure = self._shared_state.failure()
        logging.getLogger("gunicorn.error").removeFilter(self._has_not_failed)
        self._shared_state.remove()
        if failure:  # the relays stay, to carry its message
            raise StartFailed(failure) from None
        self._close_relays()

    def _stop(
        self, gunicorns_handler: Callable[..., object], number: int, frame: FrameType | None
    ) -> None:
        """The first Ctrl+C stops as gently as SIGTERM does."""
        is_gentle = number == signal.SIGINT and not self._is_stopping
        self._is_stopping = True
        gunicorns_handler(signal.SIGTERM if is_gentle else number, frame)

    def _reload_workers(self, *_: object) -> None:
        """Workers reload in place: no connection is dropped, and a failure changes nothing."""
        for worker in list(self._workers):
            if isinstance(worker.pid, int):  # it has none until the fork returns
                with suppress(ProcessLookupError):
                    os.kill(worker.pid, signal.SIGHUP)

    def _after_fork(self) -> None:
        if self._is_forking:
            self._is_forking = False
            signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)

    def _has_not_failed(self, _: logging.LogRecord) -> bool:
        """Our one message says more than gunicorn's account of the failure."""
        return not self._shared_state.failure()

    def _close_relays(self) -> None:
        while self._relays:
            self._relays.pop().close()


def _exit_worker(status: object) -> NoReturn:
    """Unwinding would run the `finally` blocks and exit hooks of the owner's script."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status if isinstance(status, int) else 1)


def _log_to_stderr() -> None:
    logger = logging.getLogger("doorkeep")
    if not logger.hasHandlers():
        formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
        formatter.converter = time.gmtime
        handler = logging.StreamHandler()
        handler.setFormatter(formatter)
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
