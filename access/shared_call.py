"""Store work that any number of requests may ask for, and that is done only so often."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from doorkeep.scheduling.waiting import in_thread, wait_until_done


class SharedCall:
    def __init__(self, work: Callable[[], object], max_age_seconds: float) -> None:
        self._work = work
        self._max_age_seconds = max_age_seconds
        self._latest: tuple[float, Future[object]] | None = None
        self._lock = threading.Lock()

    def __call__(self) -> None:
        """Wait for a run that began at most `max_age_seconds` ago. Raises whatever it raised."""
        oldest = time.monotonic() - self._max_age_seconds
        while True:
            began, run = self._run_since(oldest)
            wait_until_done(run)
            if began >= oldest:
                run.result()
                return

    def _run_since(self, oldest: float) -> tuple[float, Future[object]]:
        """An older run is returned for as long as it lasts, so that no two overlap."""
        with self._lock:
            if self._latest is None or (self._latest[0] < oldest and self._latest[1].done()):
                self._latest = time.monotonic(), in_thread(self._work)
            return self._latest
