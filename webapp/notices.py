"""What the service tells its owner: a line for each request, and warnings that do not flood."""

import logging
import sys
import time
from contextlib import suppress
from functools import lru_cache

from doorkeep.webapp.request_state import RequestState

_log = logging.getLogger("doorkeep")

_REPEAT_SECONDS = 60
_METHODS = frozenset({"GET", "POST"})


class WarningLog:
    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}

    def once(self, topic: str, message: str) -> None:
        self._warn(topic, message, float("inf"))

    def throttled(self, topic: str, message: str) -> None:
        self._warn(topic, message, _REPEAT_SECONDS)

    def _warn(self, topic: str, message: str, quiet_seconds: float) -> None:
        now = time.monotonic()
        if now >= self._quiet_until.get(topic, now):
            self._quiet_until[topic] = now + quiet_seconds
            _log.warning("%s", message)


@lru_cache(maxsize=1)
def _timestamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def log_request(request: RequestState, seconds: float) -> None:
    """Written directly: a `logging` record would cost more than the prediction that it reports."""
    method = request.environ["REQUEST_METHOD"]
    line = (
        f"{_timestamp(int(time.time()))} id={request.id} key={request.key_id} "
        f"method={method if method in _METHODS else '-'} route={request.route} "
        f"status={request.status} code={request.error_code or '-'} ms={seconds * 1000:.1f}\n"
    )
    with suppress(OSError):  # a full disk or a closed pipe is no reason to fail a request
        sys.stderr.write(line)
