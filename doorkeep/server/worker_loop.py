"""A worker's life: load, serve, reload when asked, and stop without losing a reply."""

import asyncio
import dataclasses
import gc
import logging
import os
import signal
import sys
from contextlib import suppress

from msgspec.structs import replace

from doorkeep.addresses import join_authority, parse_address
from doorkeep.config.service import Config
from doorkeep.errors import DoorkeepError
from doorkeep.scheduling.sockets import socket_watcher
from doorkeep.server.acceptor import Acceptor
from doorkeep.server.launch_spec import LaunchSpec
from doorkeep.server.loaded_app import LoadedApp
from doorkeep.server.worker import HANDLED_SIGNALS, STOP_SIGNALS, DoorkeepWorker
from doorkeep.webapp.service import Overrides

_log = logging.getLogger("doorkeep")

_HEARTBEAT_SECONDS = 0.25
# Callers wait in the listen queue for this long; a slower start answers them with 503.
_QUIET_START_SECONDS = 2
_STORE_RETRY_SECONDS = 0.5
# How long a thread may keep the interpreter from the loop. The default is 5 ms.
_SWITCH_SECONDS = 0.001


class WorkerLoop:
    _loaded: LoadedApp

    def __init__(self, worker: DoorkeepWorker, spec: LaunchSpec) -> None:
        self._worker = worker
        self._spec = spec
        self._listeners = [listener.sock for listener in worker.sockets]
        self._hosts = [listener.getsockname()[0] for listener in self._listeners]
        self._overrides = Overrides(spec.in_memory, str(worker.shared_state.metrics_folder))
        self._stop = asyncio.Event()
        self._reload = asyncio.Event()

    async def run(self) -> int:
        """The process's exit status."""
        self._listen_for_signals()
        sys.setswitchinterval(_SWITCH_SECONDS)
        sockets = socket_watcher()
        asyncio.get_running_loop().add_reader(sockets.fileno(), sockets.resume_ready)
        acceptor = Acceptor(self._listeners, lambda: self._loaded)
        heartbeat = asyncio.create_task(self._send_heartbeats())
        serving = asyncio.create_task(self._serve(acceptor))
        stopping = asyncio.create_task(self._stop.wait())
        await asyncio.wait([serving, stopping], return_when=asyncio.FIRST_COMPLETED)
        if serving.done():
            return self._report_failure(serving.exception())
        serving.cancel()
        acceptor.close()
        while not acceptor.is_empty:
            await asyncio.sleep(0.01)
        if hasattr(self, "_loaded") and self._loaded.service.ready:
            await asyncio.to_thread(self._loaded.service.close)
        heartbeat.cancel()
        return 0

    def _listen_for_signals(self) -> None:
        loop = asyncio.get_running_loop()
        for number in STOP_SIGNALS:
            loop.add_signal_handler(number, self._stop.set)
        loop.add_signal_handler(signal.SIGHUP, self._reload.set)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)

    async def _send_heartbeats(self) -> None:
        worker = self._worker
        while True:
            worker.notify()
            if not worker.alive or os.getppid() != worker.ppid:
                self._stop.set()
            await asyncio.sleep(_HEARTBEAT_SECONDS)

    async def _serve(self, acceptor: Acceptor) -> None:
        await self._start(acceptor)
        while True:
            await self._await_reload()
            self._reload.clear()
            await self._reload_app()
            acceptor.open()  # a higher limits.connections needs more descriptors

    async def _await_reload(self) -> None:
        """Meanwhile, a replacement worker that found the store down keeps trying it."""
        service = self._loaded.service
        while not (service.has_store or self._reload.is_set()):
            await asyncio.sleep(_STORE_RETRY_SECONDS)
            await asyncio.to_thread(service.try_store)
        await self._reload.wait()

    async def _start(self, acceptor: Acceptor) -> None:
        worker = self._worker
        served = worker.shared_state.served_config()
        config = served or self._spec.read_config()
        self._loaded = await asyncio.to_thread(
            lambda: self._create_app(config).open(store_may_be_down=served is not None)
        )
        loading = asyncio.create_task(asyncio.to_thread(self._loaded.load_models))
        # A replacement stays out of the way: the other workers can give real answers.
        await asyncio.wait([loading], timeout=None if served else _QUIET_START_SECONDS)
        if not loading.done():
            acceptor.open()
        await loading
        # What exists by now lives as long as the process, so collections need not walk it.
        gc.freeze()
        acceptor.open()
        if served is None:
            worker.shared_state.set_served_config(config)
        if worker.age == 1:
            with suppress(OSError):
                print(self._spec.banner(config, self._url()), flush=True)

    def _create_app(self, config: Config) -> LoadedApp:
        """Cores are divided among the workers, and `gunicorn -w` may have changed their number."""
        server = replace(config.server, workers=self._worker.cfg.workers)
        served = self._worker.shared_state.served_config()
        overrides = dataclasses.replace(
            self._overrides, served_database=served.access.database if served else None
        )
        return LoadedApp(replace(config, server=server), overrides, self._hosts)

    async def _reload_app(self) -> None:
        try:
            config = self._spec.read_config()
            _check_only_reloadable_changes(
                self._worker.shared_state.served_config() or config, config
            )
            fresh = await asyncio.to_thread(lambda: self._create_app(config).open().load_models())
        except Exception as error:
            expected = isinstance(error, DoorkeepError)
            _log.error("Reload failed, and nothing changed. %s", error, exc_info=not expected)
            return
        old, self._loaded = self._loaded, fresh
        gc.unfreeze()
        old.retire()
        self._worker.shared_state.set_served_config(config)
        _log.info("Reloaded the configuration and the models.")

    def _report_failure(self, error: BaseException | None) -> int:
        if not isinstance(error, DoorkeepError):
            _log.error("The worker could not start.", exc_info=error)
        self._worker.shared_state.set_failure(str(error) or type(error).__name__)
        return 1

    def _url(self) -> str:
        host, port = self._listeners[0].getsockname()[:2]
        address, hostnames = parse_address(host), self._loaded.config.server.hostnames
        if hostnames and address and not address.is_loopback:
            host = hostnames[0]
        return f"{'https' if self._loaded.tls else 'http'}://{join_authority(host, port)}"


def _check_only_reloadable_changes(old: Config, new: Config) -> None:
    for name in ("host", "port", "workers"):
        if getattr(old.server, name) != getattr(new.server, name):
            raise DoorkeepError(f"A new server.{name} needs a restart.")
