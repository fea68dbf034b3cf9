"""What the service tells its owner: a line for each request, and warnings that do not flood."""

import logging
import sys
import time
from contextlib import suppress
from functools import lru_cache

from doorkeep.webapp.visit import Visit

_log = logging.getLogger("doorkeep")

_REPEAT_SECONDS = 60
_METHODS = frozenset({"GET", "POST"})


class Notices:
    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}

    def once(self, topic: str, message: str) -> None:
        self._warn(topic, message, float("inf"))

    def now_and_then(self, topic: str, message: str) -> None:
        self._warn(topic, message, _REPEAT_SECONDS)

    def _warn(self, topic: str, message: str, quiet_seconds: float) -> None:
        now = time.monotonic()
        if now >= self._quiet_until.get(topic, now):
            self._quiet_until[topic] = now + quiet_seconds
            _log.warning("%s", message)


@lru_cache(maxsize=1)
def _timestamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def log_request(visit: Visit, seconds: float) -> None:
    """Written directly: a `logging` record would cost more than the prediction that it reports."""
    method = visit.environ["REQUEST_METHOD"]
    line = (
        f"{_timestamp(int(time.time()))} id={visit.id} key={visit.key_id} "
        f"method={method if method in _METHODS else '-'} route={visit.route} "
        f"status={visit.status} code={visit.error_code or '-'} ms={seconds * 1000:.1f}\n"
    )
    with suppress(OSError):  # a full disk or a closed pipe is no reason to fail a request
        sys.stderr.write(line)
