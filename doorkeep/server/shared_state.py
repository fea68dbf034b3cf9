"""Where the master and its workers leave each other notes."""

import json
import os
import secrets
import shutil
import tempfile
from pathlib import Path

import msgspec

from doorkeep.config.service import Config, config_type


class SharedState:
    def __init__(self) -> None:
        # Only a name until metrics are on, because `kill -9` leaves a folder behind.
        self.metrics_folder = Path(tempfile.gettempdir(), f"doorkeep-{secrets.token_hex(16)}")
        # Nameless, so that no cleaner of old temporary files can take it from a long-lived service.
        self._config = tempfile.TemporaryFile()  # noqa: SIM115
        self._failure = tempfile.TemporaryFile()  # noqa: SIM115

    def served_config(self) -> Config | None:
        """A replacement for a dead worker serves this, whatever has been edited since."""
        value = _read(self._config.fileno())
        return msgspec.convert(json.loads(value), config_type()) if value else None

    def set_served_config(self, config: Config) -> None:
        # Unlike msgspec, `json` can write a file name that is not UTF-8.
        _write(self._config.fileno(), json.dumps(msgspec.to_builtins(config)).encode())

    def failure(self) -> str:
        return _read(self._failure.fileno()).decode(errors="replace")

    def set_failure(self, message: str) -> None:
        _write(self._failure.fileno(), message.encode(errors="replace"))

    def forget_worker(self, pid: int) -> None:
        """Its counters stay; its share of the gauges goes."""
        if self.metrics_folder.exists():
            from prometheus_client.multiprocess import mark_process_dead

            mark_process_dead(pid, str(self.metrics_folder))  # type: ignore[no-untyped-call]

    def remove(self) -> None:
        self._config.close()
        self._failure.close()
        shutil.rmtree(self.metrics_folder, ignore_errors=True)


def _read(descriptor: int) -> bytes:
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0).partition(b"\0")[0]


def _write(descriptor: int, value: bytes) -> None:
    """One write with its own end mark, so that two workers cannot leave a mixture."""
    os.pwrite(descriptor, value + b"\0", 0)
